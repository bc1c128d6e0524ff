"""Each parent's cell in the columns that a study reads. Only the rows that are used are converted (J2, E3)."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from ...reading.cells import Bools, Cells, Floats, Ints, Texts
from ...reading.files import InputTable
from ...spec.expressions import Column
from ...spec.values import Form, plain_form


@dataclass(frozen=True)
class Reading:
    """One column, before any `missing_values`. A cell that is null, absent or ambiguous is NaN."""

    values: Floats  # numbers; or for a column read as text or keys, places in `texts`
    ambiguous: Ints  # the parents whose used rows disagree
    texts: list[str] = field(default_factory=list)  # the distinct ones

    @property
    def places(self) -> Ints:
        """Each parent's place in `texts`, or -1."""
        return np.nan_to_num(self.values, nan=-1).astype(np.int64)

    def cells(self) -> Texts:
        cells: Texts = np.array([*self.texts, None], dtype=object)[self.places]
        return cells

    def spread(self, holds: Bools) -> Bools:
        """What holds of each distinct text, for each parent. Nothing holds of a null."""
        by_parent: Bools = np.append(holds, False)[self.places]
        return by_parent

    def matches(self, forms: set[Form]) -> Bools:
        """L2."""
        return self.spread(np.array([bool(forms) and plain_form(text) in forms for text in self.texts], dtype=bool))

    def forms(self) -> tuple[list[Form], Ints]:
        """The distinct plain forms, and each parent's place among them or -1."""
        distinct: dict[Form, int] = {}
        places = [distinct.setdefault(plain_form(text), len(distinct)) for text in self.texts]
        return list(distinct), np.array([*places, -1])[self.places]


def read_cells(
    file: InputTable, columns: list[Column], parents: int, parent: Ints, row: Ints, homes: Mapping[Column, Floats]
) -> dict[Column, Reading]:
    """`parent` and `row` are the pairs that are used, in order of parent. A column that has a home is read into it."""
    rows, place = np.unique(row, return_inverse=True)
    is_first = np.diff(parent, prepend=-1) > 0
    firsts, first_places = parent[is_first], place[is_first]
    others, other_places = parent[~is_first], place[~is_first]
    readings = {}
    for names in map(set, file.passes(column.name for column in columns)):
        together = [column for column in columns if column.name in names]
        converted = _Converted(file, together, rows, homes if len(rows) <= parents else {})
        for column in together:
            by_row, texts = converted.pop(column)
            of_firsts, other = by_row.take(first_places), by_row.take(other_places)
            values = homes[column] if column in homes else np.empty(parents)
            values.fill(np.nan)
            values[firsts] = of_firsts
            first = values[others]
            ambiguous = np.unique(others[(first != other) & ~(np.isnan(first) & np.isnan(other))])
            values[ambiguous] = np.nan
            readings[column] = Reading(values, ambiguous, texts)
    return readings


class _Converted:
    """Some columns in some rows of a file, from one pass over it."""

    def __init__(self, file: InputTable, columns: list[Column], rows: Ints, homes: Mapping[Column, Floats]) -> None:
        self.texts: dict[Column, list[pa.Array]] = {column: [] for column in columns if column.as_text or column.as_key}
        self.numbers = {
            column: homes[column][: len(rows)] if column in homes else np.empty(len(rows))
            for column in columns
            if column not in self.texts
        }
        self.sizes = file.vector_sizes(column.name for column in columns if column.index is not None)
        for places, cells in _pick(file.blocks(list(dict.fromkeys(column.name for column in columns))), rows):
            self._convert(places, cells)

    def _convert(self, places: slice, cells: Cells) -> None:
        vectors = {name: cells.vectors(name, size) for name, size in self.sizes.items() if size is not None}
        for column, numbers in self.numbers.items():
            name = column.name
            numbers[places] = cells.numbers(name) if column.index is None else vectors[name][:, column.index]
        for column, pieces in self.texts.items():
            pieces.append((cells.keys if column.as_key else cells.text)(column.name).cast(pa.large_string()))

    def pop(self, column: Column) -> tuple[Floats, list[str]]:
        if column in self.numbers:
            return self.numbers.pop(column), []
        encoded = pa.concat_arrays(self.texts.pop(column)).dictionary_encode()
        return encoded.indices.cast(pa.float64()).to_numpy(zero_copy_only=False), encoded.dictionary.to_pylist()


def _pick(blocks: Iterator[Cells], rows: Ints) -> Iterator[tuple[slice, Cells]]:
    """Of each block, the cells of those `rows` that it holds, and their places among `rows`."""
    for block in filter(len, blocks):
        places = slice(*np.searchsorted(rows, [block.rows[0], block.rows[-1] + 1]))
        if len(rows[places]) == len(block):
            yield places, block
        elif len(rows[places]):
            yield places, block.take(rows[places] - block.rows[0])
