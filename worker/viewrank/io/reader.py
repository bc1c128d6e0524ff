"""Streams a catalogue's plain files in batches, so that memory does not grow with them (F4, F6, F7)."""

import csv
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from viewrank.arrays import Ints, count
from viewrank.errors import InputError
from viewrank.io import formats
from viewrank.io.cells import CLEAN_BY_IMPORT, Gathered, Opened, Rows, is_list, is_numeric
from viewrank.io.dialect import rows_of
from viewrank.io.formats import Endless, explained, heed_comment, plain_format, text_lines
from viewrank.io.layout import Axis, Conventions, Header, Layout, find_columns
from viewrank.io.notation import is_unstated
from viewrank.io.parts import Part

if TYPE_CHECKING:
    from viewrank.io.raw import RawTable

_BLOCK_BYTES = 2**20
_FAULTS = (pa.ArrowException, OSError, csv.Error)
# A quote opens a cell only at the cell's start. The cell runs to its closing quote, or to the end of the block.
_QUOTED_CELL = re.compile(rb'"(?<![^,\n]")[^"]*(?:""[^"]*)*(?:"|\Z)')
# The range within which a longitude may not be in degrees, the key that settles it, and the other units.
DOUBTS: dict[Axis, tuple[float, float, str, str]] = {
    "ra": (-24, 24, "ra_unit", '"hourangle" or "rad"'),
    "glon": (-6.3, 6.3, "longitude_unit", '"rad"'),
}


class MixedUnits(InputError):
    def __init__(self, column: str, unit: str, path: Path, other_unit: str, other_path: Path) -> None:
        super().__init__(
            f"column `{column}` is in {unit} in {path}, but in {other_unit} in {other_path}. "
            "Give every part the same unit."
        )


@dataclass(frozen=True)
class Catalogue:
    """The parts of one table, and the columns that it must have."""

    parts: Sequence[Part]
    layout: Layout
    conventions: Conventions
    _sizes: dict[str, int | None] = field(default_factory=dict, init=False, compare=False)
    _units: dict[str, tuple[str, Path]] = field(default_factory=dict, init=False, compare=False)
    _settled: set[str] = field(default_factory=set, init=False, compare=False)

    def __str__(self) -> str:
        sources = [part.source() for part in self.parts]
        return os.path.commonpath(sources) if len(set(sources)) > 1 else str(sources[0])

    @cached_property
    def header(self) -> list[str]:
        return [name.strip() for name in read_header(self.parts[0].path)]

    def titles(self, name: str) -> list[str]:
        """The names in the header that one of the layout's names or patterns finds."""
        return [self.header[at] for at in self._found.get(name, [])]

    def size_of(self, name: str) -> int | None:
        """The elements of a vector column; None for a scalar."""
        if name not in self._sizes:
            self._sizes[name] = self._first_size(name) if name in self._vectors else None
        return self._sizes[name]

    def unit_of(self, name: str) -> str | None:
        """What the first part's file, or its original, says."""
        part = self.parts[0]
        at = self._first_positions[name]
        if part.origins:
            return part.origins[0].units.get(self.header[at])
        unit = self._first.units[at] if self._first else ""
        return None if is_unstated(unit) else unit

    def stream(self, names: Sequence[str] | None = None) -> Iterator[Rows]:
        """Only the columns in `names` are read, though the header must have them all."""
        if names is None:
            names = [name for name, column in self.layout.columns.items() if column.kind != "unread"]
        if self.parts and self.layout.by_user and not (self.parts[0].converted or self.parts[0].cell):
            for axis in DOUBTS:
                if (name := self.layout.name_of(axis)) in set(names) - self._settled:
                    self.require_degrees(axis)
                    self._settled.add(name)
        yield from self._stream(names)
        pa.default_memory_pool().release_unused()  # the batches that were kept pin the gaps between them

    def gather(self, numbered: Ints, names: Sequence[str] | None = None) -> Gathered:
        """The rows with these numbers, in this order."""
        wanted, order = np.unique(numbered, return_inverse=True)
        return Gathered(list(self.pick(wanted, names)), order)

    def pick(self, wanted: Ints, names: Sequence[str] | None = None) -> Iterator[Rows]:
        """Streams the rows with these ascending numbers."""
        return picked(self.stream(names), wanted)

    def place(self, *numbered: int) -> str:
        """Where rows are in the user's own files."""
        if not self.parts[0].origins:
            return f"data row{'s' * (len(numbered) > 1)} {' and '.join(f'{number:,}' for number in numbered)}"
        places = {}
        for rows in self._stream(list(self._found)[:1]):
            part = rows.file.part
            for number in np.intersect1d(rows.numbered, numbered).tolist():
                within = f" of {part.source().name}" * (len(self.parts) > 1)
                places[number] = part.place(number - rows.file.rows_before) + within
        return " and ".join(places[number] for number in numbered)

    def require_degrees(self, axis: Axis) -> None:
        """Refuses a longitude that could as well be in hours or radians, unless someone has said what it is in."""
        low, high, key, others = DOUBTS[axis]
        name, seen = self.layout.name_of(axis), 0
        if name is None or self.layout.unit_given(axis):
            return
        for rows in self._stream([name]):
            values = rows.numbers(name)
            if ((values < low) | (values > high)).any():
                return
            seen += count(~np.isnan(values))
        if seen < self.conventions.doubt_min_rows:
            return
        for part in self.parts:
            if (table := _stored(part.path)) and not is_unstated(table.units[self._positions(part, table.names)[name]]):
                return
        raise InputError(
            f"{self}, column `{name}`: every value is from {low} to {high}, so it may not be in degrees. "
            f'Say which under {self.layout.section}: `{key} = "deg"`, or {others}.'
        )

    @cached_property
    def _found(self) -> dict[str, list[int]]:
        return find_columns(self.header, self.layout, self.parts[0].source())

    @cached_property
    def _members(self) -> dict[str, list[str]]:
        header = Header(self.header)
        return {name: self.titles(name) for name in self.layout.columns if header.is_pattern(name)}

    @cached_property
    def _first(self) -> RawTable | None:
        return _stored(self.parts[0].path)

    @cached_property
    def _first_positions(self) -> dict[str, int]:
        return self._positions(self.parts[0], self.header)

    @cached_property
    def _vectors(self) -> set[str]:
        vectors = self._first.vectors if self._first else ()
        return {name for name, at in self._first_positions.items() if at in vectors}

    def _positions(self, part: Part, header: Sequence[str]) -> dict[str, int]:
        """By the layout's names, and by the titles that its patterns find."""
        positions = {}
        for name, found in find_columns(header, self.layout, part.source()).items():
            if name not in self._members:
                positions[name] = found[0]
                continue
            matched = {header[at].strip(): at for at in found}
            if odd := sorted(matched.keys() ^ set(self._members[name])):
                raise InputError(
                    f"{part.source()}: `{name}` finds other columns here than in {self.parts[0].source()}, such as "
                    f"`{odd[0]}`. Give every part the same columns."
                )
            positions |= matched
        return positions

    def _stream(self, names: Sequence[str]) -> Iterator[Rows]:
        done = 0
        for part in self.parts:
            with explained(part.path, *_FAULTS):
                table = _stored(part.path)
                header = table.names if table else read_header(part.path)
                positions = self._positions(part, header)
                titles = {name: header[at].strip() for name, at in positions.items()}
                file = Opened(part, done, titles, self.size_of, self.layout, self.conventions)
                expanded = (own for name in names for own in self._members.get(name, [name]))
                wanted = {name: positions[name] for name in expanded if name in positions}
                batches: Iterator[list[pa.Array]]
                if table:
                    self._require_same_units(table, positions)
                    table.require_equal_lengths(positions[name] for name in self._read if name in positions)
                    batches = (batch.columns for batch in table.batches(list(wanted.values())))
                else:
                    batches = _csv_batches(part.path, len(header), list(wanted.values()))
                for columns in batches:
                    cells = pa.record_batch(columns, names=list(wanted))
                    if len(cells):
                        yield Rows(file, np.arange(done + 1, done + len(cells) + 1), cells)
                    done += len(cells)

    def _require_same_units(self, table: RawTable, positions: dict[str, int]) -> None:
        for name, at in positions.items():
            column, unit = self.layout.columns.get(name), table.units[at]
            if is_unstated(unit) or not self.layout.by_user or (column and column.unit):
                continue
            first, path = self._units.setdefault(name, (unit, table.path))
            if first != unit:
                raise MixedUnits(name, first, path, unit, table.path)

    @cached_property
    def _read(self) -> list[str]:
        read = (name for name, column in self.layout.columns.items() if column.kind != "unread")
        return [own for name in read for own in self._members.get(name, [name])]

    def _first_size(self, name: str) -> int:
        for rows in self._stream([name]):
            cells = rows.cells[name]
            if not is_list(cells.type) or not is_numeric(cells.type.value_type):
                break
            if (lengths := np.trim_zeros(pc.list_value_length(cells).fill_null(0).to_numpy())).size:
                return int(lengths[0])
        raise InputError(f"{self}, column `{name}`: its lists do not hold numbers. Name another column.")


def picked(batches: Iterable[Rows], wanted: Ints) -> Iterator[Rows]:
    for rows in batches:
        here = slice(*np.searchsorted(wanted, [rows.numbered[0], rows.numbered[-1] + 1]))
        yield rows if here.stop - here.start == len(rows) else rows.take(wanted[here] - rows.numbered[0])


def read_header(path: Path) -> list[str]:
    if table := _stored(path):
        return table.names
    with explained(path, csv.Error):
        header = next(csv.reader(text_lines(path)), None)
    if header is None:
        raise InputError(f"{path}: the file is empty. To declare a view absent, give it a header and no rows.")
    return header


def _stored(path: Path) -> RawTable | None:
    """None for CSV, which so never waits for the other readers to load."""
    if plain_format(path) == "delimited":
        return None

    from viewrank.io.readers.stored import open_plain

    return open_plain(path)


def _csv_batches(path: Path, width: int, positions: list[int]) -> Iterator[list[pa.Array]]:
    keys = [str(at) for at in positions]  # positions, since other columns' names may repeat
    options = arrow_csv.ConvertOptions(
        include_columns=sorted(set(keys)),
        column_types=dict.fromkeys(keys, pa.binary()),
        null_values=[""],
        strings_can_be_null=True,
    )
    names = [str(at) for at in range(width)]
    for number, block in enumerate(_whole_rows(path, width)):
        reading = arrow_csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=names)
        try:
            table = arrow_csv.read_csv(pa.BufferReader(block), reading, None, options)
        except pa.ArrowInvalid as error:
            raise _faulty_line(path, width) or error from None
        for batch in table.slice(1 if number == 0 else 0).to_batches():
            yield [batch[key] for key in keys]


def _whole_rows(path: Path, width: int) -> Iterator[memoryview]:
    """Blocks that end where a row ends. Arrow's own stream reads dozens of blocks ahead."""
    compression = "gzip" if path.suffix.lower() == ".gz" else None
    with pa.input_stream(pa.OSFile(os.fsencode(path)), compression=compression) as stream:
        rest, idle, before = b"", 0, b""
        while fresh := stream.read(_BLOCK_BYTES):
            idle = idle + max(len(fresh), formats.IDLE_LINE * fresh.count(b"\n")) if _is_blank(fresh) else 0
            if idle > formats.MOST_IDLE:
                raise Endless(path, "an endless run of lines with no data")
            block = rest + fresh
            if b"#" in block and b"\n#" in before + _QUOTED_CELL.sub(b'""', block):
                raise _faulty_line(path, width) or InputError(f"{path}: a line starts with #. Delete it.")
            end = _end_of_last_row(block)
            rest = block[end:]
            if end:
                before = b"\n"
                yield memoryview(block)[:end]
            if len(rest) > formats.LONGEST_LINE:
                break
        last = rest + b"\n"
        if len(rest) > formats.LONGEST_LINE or _end_of_last_row(last) < len(last):
            start = rest[:60].decode(errors="replace")
            raise InputError(f"{path}: the row that starts {start!r} never ends. Close its quote, or remove the quote.")
        if rest.strip():
            yield memoryview(last)


def _is_blank(block: bytes) -> bool:
    return not block[:4096].strip(formats.NO_DATA.encode()) and not block.strip(formats.NO_DATA.encode())


def _end_of_last_row(block: bytes) -> int:
    end = block.rfind(b"\n") + 1
    quoted = [cell.span() for cell in _QUOTED_CELL.finditer(block)] if b'"' in block else []
    for start, stop in reversed(quoted):
        if start < end <= stop:  # that line break is part of a cell
            end = block.rfind(b"\n", 0, start) + 1
    return end


def _faulty_line(path: Path, width: int) -> InputError | None:
    rows = rows_of(path, text_lines(path), ",")
    next(rows, None)
    for row in rows:
        if row.comment or not "".join(row.cells).strip():
            heed_comment(path, row.comment, below_header=True)
            if row.comment or len(row.cells) != width:
                return InputError(f"{path}, line {row.line:,}: a blank or comment line. Delete it, {CLEAN_BY_IMPORT}")
        elif len(row.cells) != width:
            is_cut = len(row.cells) < width and next(rows, None) is None
            remedy = "The file seems to be cut off there; download or save it again."
            return InputError(
                f"{path}, line {row.line:,}: {len(row.cells)} cells, but the header has {width}. "
                + (remedy if is_cut else "Mend that line: a cell that holds a comma needs quotes.")
            )
    return None
