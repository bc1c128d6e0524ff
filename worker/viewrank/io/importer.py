"""Writes the imported copy: one CSV file for each part, and `import.json`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
from msgspec.structs import replace

from viewrank import __version__
from viewrank.cohort.inputs import IMPORT_RECORD
from viewrank.cohort.selection import Selection
from viewrank.io.columns import plain_batches
from viewrank.io.files import InputFile, files_in, hash_files, require_unchanged, whole_folder, write_json
from viewrank.io.formats import is_gzipped
from viewrank.io.joining import Lookup
from viewrank.io.planning import KEY, Reading, plan_readings
from viewrank.io.record import FileRead, Import
from viewrank.io.writer import csv_rows
from viewrank.progress import progress
from viewrank.records import FORMAT_VERSION


def import_files(selection: Selection, originals: list[InputFile], folder: Path) -> Import:
    with whole_folder(folder) as unfinished:
        files = []
        for name, parts in plan_readings(selection).items():
            for number, reading in enumerate(parts, 1):
                copy = f"{name}.csv" if len(parts) == 1 else f"{name}/{number:0{len(str(len(parts)))}}.csv"
                (unfinished / copy).parent.mkdir(exist_ok=True)
                with (unfinished / copy).open("wb") as sink:
                    files += _copy_part(reading, sink, copy, selection)
        require_unchanged(originals, selection.originals())
        record = Import(FORMAT_VERSION, __version__, originals, hash_files(files_in(unfinished)), files)
        write_json(unfinished / IMPORT_RECORD, record)
    return record


def _copy_part(reading: Reading, sink: BinaryIO, copy: str, selection: Selection) -> list[FileRead]:
    main = _description(reading, copy, selection)
    titles = [*(column.name for column in main.columns), main.place_column]
    if reading.joined:
        lookup, second = Lookup(reading.joined), replace(_description(reading.joined, copy, selection), joined_on=KEY)
        titles += [*lookup.titles, second.place_column]
    _write_rows(sink, [pa.array([title]) for title in titles])
    rows = 0
    for batch in plain_batches(reading.table, reading.wanted):
        joined = lookup.cells_for(batch.columns[reading.index_of(KEY)]) if reading.joined else []
        _write_rows(sink, [*batch.columns, pa.array(batch.places, pa.int64()), *joined])
        rows += len(batch.places)
        progress(f"importing {main.path}: {rows:,} rows")
    files = [_counted(main, rows, reading.table.set_aside)]
    return [*files, _counted(second, *lookup.counts())] if reading.joined else files


def _description(reading: Reading, copy: str, selection: Selection) -> FileRead:
    table = reading.table
    return FileRead(
        path=selection.name_of(table.path),
        copy=copy,
        joined_on=None,
        format=table.format,
        gzip=is_gzipped(table.path),
        separator=table.separator,
        header_line=table.header_line,
        decimal_comma=table.decimal_comma,
        counted_in=table.counted_in,
        columns=[own.record for own in reading.wanted],
        rows=0,
        set_aside={},
    )


def _counted(file: FileRead, rows: int, set_aside: Counter[str]) -> FileRead:
    return replace(file, rows=rows, set_aside=dict(sorted(set_aside.items())))


def _write_rows(sink: BinaryIO, columns: Sequence[pa.Array]) -> None:
    sink.write(csv_rows(pa.record_batch(list(columns), names=[""] * len(columns))))
