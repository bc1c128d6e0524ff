"""A catalogue of plain parts: its columns, its rows, and what must not be left in it (I3, I4, I6; F4 to F7, F10)."""

import gzip
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..custody.folder import DAMAGE
from ..errors import InputError, is_out_of_memory
from ..spec.columns import CatalogueColumns, Column, Columns
from .cells import Cells, is_list, vector_sizes
from .entries import is_parquet, partition
from .header import Header
from .plain import csv_source, npz_source, parquet_source
from .source import Source
from .units import conversion_of, equinox_of, spelt_as

MOST_HOURS, MOST_RADIANS = 24, 6.3  # of either sign
PARQUET_COLUMNS = 32  # read in one pass


@dataclass(frozen=True)
class InputTable:
    parts: list[Path]
    layout: CatalogueColumns
    rules: Columns
    entry: Path | None = None  # in DATA, unless only a copy of it is at hand

    @cached_property
    def header(self) -> Header:
        return self._open(self.parts[0])[1]

    def find(self, name: str) -> str | None:
        """The stripped name of the column that a name finds in the first part."""
        places = [] if self.header.is_pattern(name) else self.header.places(name, Column(optional=True))
        return self.header.names[places[0]] if places else None

    def matching(self, pattern: str) -> list[str]:
        return [self.header.names[place] for place in self.header.places(pattern, Column())]

    def passes(self, names: Iterable[str]) -> list[list[str]]:
        """The distinct names, in the groups in which they are best read. Parquet buffers each column that is open."""
        distinct = list(dict.fromkeys(names))
        step = PARQUET_COLUMNS if all(map(is_parquet, self.parts)) else max(1, len(distinct))
        return [distinct[start : start + step] for start in range(0, len(distinct), step)]

    def vector_sizes(self, names: Iterable[str]) -> dict[str, int | None]:
        """`vector_size` of many columns. One block shows which of them are lists, and only those are read further."""
        sizes: dict[str, int | None] = {}
        for group in self.passes(names):
            first = next(filter(len, self.blocks(group)), None)
            for name in group:
                sizes[name] = self.vector_size(name) if first and is_list(first.columns[name].type) else None
        return sizes

    def vector_size(self, name: str) -> int | None:
        """None for a column that is not a vector."""
        is_vector = False
        for block in self.blocks([name]):
            if len(block) and not is_vector and not is_list(block.columns[name].type):
                return None
            if len(block):
                is_vector, sizes = True, vector_sizes(block.columns[name], f"{block.file}: {name}")
                if sizes.any():
                    return int(sizes[sizes > 0][0])
        if is_vector:
            raise InputError("F10", f"the vector {name} is null or empty in every row")
        return None

    def blocks(self, names: Iterable[str] | None = None) -> Iterator[Cells]:
        """The rows in order. An empty block comes first, so that a table without rows is no special case."""
        columns = {name: self.layout.columns.get(name, Column()) for name in names or self.layout.columns}
        yield self._cells("", dict.fromkeys(columns, pa.nulls(0)), 1, 0)
        first_row = 1
        for part in self.parts:
            source, header = self._open(part)
            found = {name: places[0] for name, column in columns.items() if (places := header.places(name, column))}
            with reading(part, self.rules):
                for block in source.read(list(found.values())):
                    absent = dict.fromkeys(columns, pa.nulls(len(block[0])))
                    yield self._cells(
                        part.name, absent | dict(zip(found, block, strict=True)), first_row, len(block[0])
                    )
                    first_row += len(block[0])

    def _cells(self, file: str, columns: dict[str, pa.Array], first_row: int, count: int) -> Cells:
        return Cells(file, columns, np.arange(first_row, first_row + count), self.rules, self.layout.missing_values)

    def _open(self, part: Path) -> tuple[Source, Header]:
        source = open_plain(part, self.rules)
        return source, Header(part.name, source.names, self.rules.version)

    def check_headers(self) -> None:
        """Every part has the wanted columns, and each pattern finds the same names in all (F7)."""
        patterns = list(filter(self.header.is_pattern, self.layout.columns))
        for part in self.parts:
            header = self._open(part)[1]
            header.wanted(self.layout.columns)
            for pattern in patterns:
                if {header.names[place] for place in header.matching(pattern)} != set(self.matching(pattern)):
                    raise InputError("F7", f"{pattern} finds other columns in {part.name} than in the first part")

    def refuse_unconverted(self, frozen: bool) -> None:
        """What only the importer could have read rightly (F5)."""
        keys = self.layout.keys
        for part in self.parts:
            source, header = self._open(part)
            wanted = header.wanted(self.layout.columns)
            for place, column in wanted.items():
                has_unit = column.axis or (frozen and column.kind == "number")
                unit = conversion_of(source.fields[place].unit, column, keys, self.rules) if has_unit else None
                is_masked = column.kind != "unread" and header.mask_of(place) is not None
                if is_masked or (unit and unit.changes):
                    raise InputError("F5", f"{part.name}: {header.names[place]} has a mask, or a unit to convert")
            if equinox := equinox_of(source, wanted, keys, self.rules):
                raise InputError("F5", f"{part.name} has positions at the equinox {equinox}")

    def refuse_doubtful_angles(self) -> None:
        """An RA that could be in hours, or a longitude that could be in radians (F6)."""
        if self.entry and partition(self.parts[0], self.entry):
            return
        keys = self.layout.keys
        for name, unit, most in (
            (self.layout.on_axis("ra"), keys.ra_unit, MOST_HOURS),
            (self.layout.on_axis("glon"), keys.longitude_unit, MOST_RADIANS),
        ):
            if name and not unit and self._all_within(name, most) and not self._has_unit(name):
                raise InputError("F6", f"{name} is from -{most} to {most} in every row, and has no unit")

    def _all_within(self, name: str, most: float) -> bool:
        count = 0
        for block in self.blocks([name]):
            values = block.numbers(name)
            if (np.abs(values) > most).any():
                return False
            count += int(np.count_nonzero(~np.isnan(values)))
        return count >= self.rules.doubt_min_rows

    def _has_unit(self, name: str) -> bool:
        units = (source.fields[header.named(name)[0]].unit for source, header in map(self._open, self.parts))
        return not all(spelt_as(unit, self.rules, "unstated") for unit in units)


@contextmanager
def reading(part: Path, rules: Columns) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        if is_out_of_memory(error):
            raise
        raise InputError("F4" if rules.version > 1 else "I3", f"{part.name} cannot be read: {error}") from error


def open_plain(part: Path, rules: Columns) -> Source:
    name = part.name.lower()

    def opener() -> IO[bytes]:
        return cast(IO[bytes], gzip.open(part)) if name.endswith(".gz") else part.open("rb")

    with reading(part, rules):
        if name.endswith((".csv", ".csv.gz")):
            return csv_source(opener, rules)
        if is_parquet(part) if rules.version > 1 else name.endswith(".parquet"):
            return parquet_source(opener, rules)
        if name.endswith(".npz") and rules.version > 1:
            return npz_source(opener, rules)
        raise ValueError("it is in no plain format, so a run can only have read an imported copy")


def gather(blocks: Iterable[Cells], convert: Callable[[Cells], dict[str, NDArray[Any]]]) -> dict[str, NDArray[Any]]:
    """Convert each block to named arrays, and join them end to end.

    They grow in place. Small pieces kept between the blocks would stop the blocks' memory from being used again.
    """
    gathered: dict[str, NDArray[Any]] = {}
    for cells in blocks:
        for name, piece in convert(cells).items():
            whole = gathered.setdefault(name, np.empty((0, *piece.shape[1:]), piece.dtype))
            start = len(whole)
            whole.resize((start + len(piece), *piece.shape[1:]), refcheck=False)
            np.copyto(whole[start:], piece, casting="safe")
    return gathered
