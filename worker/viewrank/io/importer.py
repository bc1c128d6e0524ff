"""Writes the imported copy: one plain file for each part, and `import.json` (F13).

Every file is opened and its columns are found before any row is copied, so that one error names all that is wrong.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace
from pyarrow.parquet import ParquetWriter

from viewrank import __version__
from viewrank.errors import InputError
from viewrank.io.cells import concatenated
from viewrank.io.conversion import Wanted, open_table, plain_batches, plain_fields, wanted_columns
from viewrank.io.copies import IMPORT_RECORD, IMPORT_VERSION, FileRead, Import, Selection
from viewrank.io.files import InputFile, files_in, hash_files, require_unchanged, whole_folder, write_json
from viewrank.io.formats import compression_of
from viewrank.io.layout import Header, Layout, find_columns
from viewrank.io.parts import Part, name_within
from viewrank.io.raw import RawTable, csv_rows
from viewrank.io.reader import DOUBTS, Catalogue, MixedUnits
from viewrank.progress import progress

_MOST_PROBLEMS = 8


@dataclass(frozen=True)
class Reading:
    """How one file is to be read."""

    table: RawTable
    number: int | None  # among the file's tables
    wanted: list[Wanted]
    found: dict[str, list[int]]  # by the layout's names
    equinox: str | None
    held: HeldSupplement | None

    def index_of(self, name: str) -> int:
        return [own.position for own in self.wanted].index(self.found[name][0])


def import_files(selection: Selection, originals: list[InputFile], folder: Path) -> Import:
    with whole_folder(folder) as unfinished:
        files = []
        for name, readings in _plan_readings(selection).items():
            files += _copy_catalogue(name, readings, unfinished, selection)
        require_unchanged(originals, selection.originals())
        record = Import(IMPORT_VERSION, __version__, originals, hash_files(files_in(unfinished)), files)
        write_json(unfinished / IMPORT_RECORD, record)
    return record


def _plan_readings(selection: Selection) -> dict[str, list[Reading]]:
    readings: dict[str, list[Reading]] = {name: [] for name in selection.parts}
    problems = []
    for name, parts in selection.parts.items():
        for part in parts:
            try:
                readings[name].append(_plan(part.path, name, selection))
            except InputError as error:
                problems.append(str(error))
    if problems:
        more = [f"and {len(problems) - _MOST_PROBLEMS:,} more files"] * (len(problems) > _MOST_PROBLEMS)
        raise InputError("\n".join(problems[:_MOST_PROBLEMS] + more))
    for name, own in readings.items():
        if selection.layouts[name].by_user:
            _require_one_unit(own)
    return readings


def _plan(path: Path, name: str, selection: Selection) -> Reading:
    layout, no_values = selection.layouts[name], selection.conventions.no_values
    table, number = open_table(path, layout, no_values)
    if (other := selection.lookalikes.get(name)) and other.title.search(table.catalogue):
        raise InputError(
            f"{path}: this is {other.description} ({table.catalogue}), whose columns have the same names "
            f"but other values. Download {other.right_one}."
        )
    if (supplement := selection.supplements.get(name)) and (lacking := set(Header(table.names).lacks(layout))):
        second = open_table(supplement.path, layout, no_values)
        if moved := lacking.difference(Header(second[0].names).lacks(layout)):
            held = HeldSupplement(_reading(*second, _only(layout, moved | {supplement.key})), supplement.key)
            return _reading(table, number, _only(layout, layout.columns.keys() - moved), held)
    return _reading(table, number, layout)


def _only(layout: Layout, names: set[str]) -> Layout:
    return replace(layout, columns={name: column for name, column in layout.columns.items() if name in names})


def _reading(table: RawTable, number: int | None, layout: Layout, held: HeldSupplement | None = None) -> Reading:
    found, ra = find_columns(table.names, layout, table.path), layout.name_of("ra")
    equinox = table.equinox(found[ra][0], layout) if ra and layout.name_of("dec") else None
    return Reading(table, number, wanted_columns(table, layout, found), found, equinox, held)


def _require_one_unit(parts: list[Reading]) -> None:
    """A user's feature has no unit to be converted to, so its parts must agree."""
    first: dict[str, tuple[str, Path]] = {}
    for part in parts:
        for column in (own.record for own in part.wanted if not own.column.unit):
            if column.unit:
                unit, path = first.setdefault(column.name.lower(), (column.unit, part.table.path))
                if unit != column.unit and path != part.table.path:
                    raise MixedUnits(column.name, unit, path, column.unit, part.table.path)


def _copy_catalogue(name: str, readings: list[Reading], folder: Path, selection: Selection) -> list[FileRead]:
    files, parts = [], []
    for number, reading in enumerate(readings, 1):
        has_vectors = any(field.type != pa.string() for field in plain_fields(reading.table, reading.wanted))
        copy = name if len(readings) == 1 else f"{name}/{number:0{len(str(len(readings)))}}"
        copy += ".parquet" if has_vectors else ".csv"
        own = _copy_part(reading, folder, copy, name, selection.root)
        parts.append(Part(folder / copy, origins=tuple(file.origin(selection.root) for file in own)))
        files += own
    layout = selection.layouts[name]
    if layout.by_user and not selection.parts[name][0].cell:
        stated = {own.column.axis for reading in readings for own in reading.wanted if own.record.unit}
        for axis in DOUBTS.keys() - stated:
            Catalogue(parts, layout, selection.conventions).require_degrees(axis)
    return files


def _copy_part(reading: Reading, folder: Path, copy: str, catalogue: str, root: Path) -> list[FileRead]:
    main = _description(reading, copy, catalogue, root)
    fields = [*plain_fields(reading.table, reading.wanted), pa.field(main.place_column, pa.int64())]
    if held := reading.held:
        second = replace(_description(held.reading, copy, catalogue, root), joined_on=held.key)
        fields += [pa.field(title, pa.string()) for title in (*held.titles, second.place_column)]
    rows = 0
    with _writer(folder / copy, pa.schema(fields)) as write:
        for batch in plain_batches(reading.table, reading.wanted, reading.equinox):
            joined = held.cells_for(batch.columns[reading.index_of(held.key)]) if held else []
            write([*batch.columns, pa.array(batch.places, pa.int64()), *joined])
            rows += len(batch.places)
            progress(f"importing {main.path}: {rows:,} rows")
    files = [_counted(main, rows, reading.table.set_aside)]
    return [*files, _counted(second, *held.counts())] if held else files


@contextmanager
def _writer(path: Path, schema: pa.Schema) -> Iterator[Callable[[Sequence[pa.Array]], object]]:
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as sink:
        if path.suffix == ".csv":
            sink.write(csv_rows(pa.record_batch([[name] for name in schema.names], names=schema.names)))
            yield lambda columns: sink.write(csv_rows(pa.record_batch(columns, schema=schema)))
        else:
            with ParquetWriter(sink, schema, use_dictionary=False, write_statistics=False) as parquet:
                yield lambda columns: parquet.write_batch(pa.record_batch(columns, schema=schema))


def _description(reading: Reading, copy: str, catalogue: str, root: Path) -> FileRead:
    table = reading.table
    return FileRead(
        catalogue=catalogue,
        path=name_within(root, table.path),
        copy=copy,
        joined_on=None,
        format=table.format,
        gzip=compression_of(table.path) == "gzip",
        separator=table.separator,
        header_line=table.header_line,
        decimal_comma=table.decimal_comma,
        counted_in=table.counted_in,
        columns=[own.record for own in reading.wanted],
        rows=0,
        set_aside={},
        table=reading.number,
        units_line=table.units_line,
        row_names=table.row_names,
        equinox=reading.equinox,
    )


def _counted(file: FileRead, rows: int, set_aside: Counter[str]) -> FileRead:
    return replace(file, rows=rows, set_aside=dict(sorted(set_aside.items())))


class HeldSupplement:
    """A supplement, held in memory. A row that it lacks gets empty cells."""

    def __init__(self, reading: Reading, key: str) -> None:
        self.reading, self.key = reading, key
        batches = list(plain_batches(reading.table, reading.wanted, reading.equinox))
        columns = [concatenated([batch.columns[at] for batch in batches]) for at in range(len(reading.wanted))]
        places = [place for batch in batches for place in batch.places]
        keys = columns.pop(reading.index_of(key))
        self._columns = [*columns, pa.array(places, pa.int64()).cast(pa.string())]
        self._table, self._row_of = reading.table, _rows_by_key(reading, key, keys.to_pylist(), places)
        self._matched: set[int] = set()
        self.titles = [own.record.name for own in reading.wanted if own.position != reading.found[key][0]]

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
