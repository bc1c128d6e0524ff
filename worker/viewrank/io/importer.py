"""Writes the imported copy: one plain file for each part, and `import.json`."""

from collections import Counter, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from viewrank import __version__
from viewrank.errors import InputError
from viewrank.io.conversion import Wanted, open_table, plain_batches, wanted_columns
from viewrank.io.copies import IMPORT_RECORD, FileRead, Import, Selection
from viewrank.io.files import InputFile, files_in, hash_files, require_unchanged, whole_folder, write_json
from viewrank.io.formats import SeveralTables, is_gzipped
from viewrank.io.layout import Layout, locate_columns
from viewrank.io.notation import agrees
from viewrank.io.raw import RawTable, csv_rows
from viewrank.progress import progress
from viewrank.records import FORMAT_VERSION

_QUICK_TO_READ_BYTES = 2**24
_MOST_PROBLEMS = 8


@dataclass(frozen=True)
class Reading:
    table: RawTable
    wanted: list[Wanted]
    positions: dict[str, int]  # by the layout's names
    lookup: "Lookup | None" = None

    def index_of(self, name: str) -> int:
        return [own.position for own in self.wanted].index(self.positions[name])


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
    if lookup := reading.lookup:
        second = replace(_description(lookup.reading, copy, selection), joined_on=lookup.key)
        titles += [*lookup.titles, second.place_column]
    _write_rows(sink, [pa.array([title]) for title in titles])
    rows = 0
    for batch in plain_batches(reading.table, reading.wanted):
        joined = lookup.cells_for(batch.columns[reading.index_of(lookup.key)]) if lookup else []
        _write_rows(sink, [*batch.columns, pa.array(batch.places, pa.int64()), *joined])
        rows += len(batch.places)
        progress(f"importing {main.path}: {rows:,} rows")
    files = [_counted(main, rows, reading.table.set_aside)]
    return [*files, _counted(second, *lookup.counts())] if lookup else files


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


def plan_readings(selection: Selection) -> dict[str, list[Reading]]:
    readings: dict[str, list[Reading]] = {name: [] for name in selection.parts}
    problems = []
    for name, parts in selection.parts.items():
        for part in parts:
            try:
                readings[name].append(_plan(part, name, selection))
            except InputError as error:
                problems.append(str(error))
    if problems:
        more = [f"and {len(problems) - _MOST_PROBLEMS:,} more files"] * (len(problems) > _MOST_PROBLEMS)
        raise InputError("\n".join(problems[:_MOST_PROBLEMS] + more))
    for name, own in readings.items():
        _require_one_unit(own, selection.layouts[name])
    return readings


def _plan(path: Path, name: str, selection: Selection) -> Reading:
    layout = selection.layouts[name]
    table = open_table(path, layout)
    if (other := selection.lookalikes.get(name)) and other.title.search(table.catalogue):
        raise InputError(
            f"{path}: this is {other.description} ({table.catalogue}), whose columns have the same names "
            f"but other values. Download {other.right_one}."
        )
    if (supplement := selection.supplements.get(name)) and (lacking := _lacking(table, layout)):
        second = open_table(supplement.path, layout)
        if moved := lacking - _lacking(second, layout):
            lookup = Lookup(_reading(second, _only(layout, moved | {supplement.key})), supplement.key)
            return _reading(table, _only(layout, layout.columns.keys() - moved), lookup)
    return _reading(table, layout)


def _lacking(table: RawTable, layout: Layout) -> set[str]:
    optional = {name: replace(column, optional=True) for name, column in layout.columns.items()}
    return optional.keys() - locate_columns(table.names, replace(layout, columns=optional), table.path).keys()


def _only(layout: Layout, names: set[str]) -> Layout:
    return replace(layout, columns={name: column for name, column in layout.columns.items() if name in names})


def _reading(table: RawTable, layout: Layout, lookup: "Lookup | None" = None) -> Reading:
    try:
        positions = locate_columns(table.names, layout, table.path)
    except InputError as missing:
        raise _several_tables(table) or missing from None
    return Reading(table, wanted_columns(table, layout, positions), positions, lookup)


def _several_tables(table: RawTable) -> SeveralTables | None:
    """Columns may be missing only because they belong to a later table, which is then the true cause."""
    if table.format != "parquet" and table.path.stat().st_size < _QUICK_TO_READ_BYTES:
        with suppress(InputError):
            try:
                deque(table.batches([]), maxlen=0)
            except SeveralTables as error:
                return error
    return None


def _require_one_unit(parts: list[Reading], layout: Layout) -> None:
    """A user's feature has no unit to be converted to, so its parts must agree."""
    for name in (name for name, column in layout.columns.items() if layout.by_user and not column.unit):
        stated = {part.table.units[part.positions[name]].strip(): part.table.path for part in parts}
        units = [unit for unit in stated if not agrees(unit, None)]
        if len(units) > 1:
            raise InputError(
                f"column `{name}` is in {units[0]} in {stated[units[0]]}, but in {units[1]} in {stated[units[1]]}. "
                "Give every part the same unit."
            )


class Lookup:
    """A supplement, held in memory. A row that it lacks gets empty cells."""

    def __init__(self, reading: Reading, key: str) -> None:
        self.reading, self.key = reading, key
        batches = list(plain_batches(reading.table, reading.wanted))
        columns = [
            pa.chunked_array([batch.columns[at] for batch in batches], pa.string()).combine_chunks()
            for at in range(len(reading.wanted))
        ]
        places = [place for batch in batches for place in batch.places]
        keys = columns.pop(reading.index_of(key))
        self._columns = [*columns, pa.array(places, pa.int64()).cast(pa.string())]
        self._table, self._row_of = reading.table, _rows_by_key(reading, key, keys.to_pylist(), places)
        self._matched: set[int] = set()
        self.titles = [own.record.name for own in reading.wanted if own.position != reading.positions[key]]

    def cells_for(self, keys: pa.Array) -> list[pa.Array]:
        """The columns of `titles`, and then each row's place in the second file."""
        rows = pa.array(map(self._row_of.get, keys.to_pylist()), pa.int64())
        self._matched.update(pc.drop_null(rows).to_pylist())
        return [column.take(rows) for column in self._columns]

    def counts(self) -> tuple[int, Counter[str]]:
        """The rows that were joined, and those set aside."""
        rows = len(self._columns[0])
        if rows and not self._matched:
            raise InputError(
                f"{self._table.path}: none of its {rows:,} {self.key}s is in the catalogue beside it. "
                "Check that both files spell them alike."
            )
        return len(self._matched), self._table.set_aside + Counter(unmatched=rows - len(self._matched))


def _rows_by_key(reading: Reading, column: str, keys: list[str | None], places: list[int]) -> dict[str, int]:
    row_of: dict[str, int] = {}
    for row, key in enumerate(keys):
        if key and row_of.setdefault(key, row) != row:
            raise InputError(
                f"{reading.table.path}, column `{column}`: {key!r} is a duplicate, in {reading.table.counted_in}s "
                f"{places[row_of[key]]:,} and {places[row]:,}. Remove the repeated rows."
            )
    return row_of
