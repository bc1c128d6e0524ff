"""Reads each parent's cells from the rows that it uses in one catalogue, in one pass (J2)."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from viewrank.arrays import Flags, Floats, Ints
from viewrank.io.cells import Rows, concatenated
from viewrank.spec.table_study import Form, Value, plain_form

Pick = Callable[[Ints, Sequence[str]], Iterable[Rows]]  # as Catalogue.pick
_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Words:
    """A column of text, as its distinct cells and which of them each parent has."""

    texts: pa.Array
    which: Ints  # -1 where there is none
    ambiguous: Flags

    @cached_property
    def forms(self) -> list[Form]:
        return list(map(plain_form, self.texts.to_pylist()))

    def having(self, test: Callable[[Form], bool]) -> Flags:
        return np.array([*map(test, self.forms), False])[self.which]

    def among(self, values: Iterable[Value]) -> Flags:
        listed = set(map(plain_form, values))
        return self.having(listed.__contains__) if listed else np.zeros(len(self.which), bool)

    def present(self, missing_values: Iterable[Value]) -> Flags:
        return (self.which >= 0) & ~self.among(missing_values)

    def column(self) -> pa.Array:
        return self.texts.take(pa.array(self.which, mask=self.which < 0))


@dataclass(frozen=True)
class Numbers:
    """Where a column's numbers go: parents by elements. It starts as NaN and False."""

    column: str
    elements: slice
    values: Floats
    ambiguous: Flags


class Lookup:
    """The rows of one catalogue that each parent uses. Rows that share a position must agree on a cell."""

    def __init__(self, parents: int, parent: Ints, numbered: Ints, pick: Pick) -> None:
        order = np.argsort(numbered, kind="stable")
        self._parents, self._parent, self._pick = parents, parent[order], pick
        self._wanted, self._which = np.unique(numbered[order], return_inverse=True)
        self._is_twin = (np.diff(parent, prepend=-1) == 0)[order]  # of a row that comes earlier

    def read(self, numbers: Sequence[Numbers], texts: Sequence[str], *, as_keys: bool = False) -> list[Words]:
        """One pass through the catalogue, which fills `numbers` in place and returns the columns `texts`."""
        pieces: list[list[pa.Array]] = [[] for _ in texts]
        for rows in _in_bulk(self._pick(self._wanted, [*(target.column for target in numbers), *texts])):
            self._fill(numbers, rows)
            for column, own in zip(texts, pieces, strict=True):
                own.append(rows.keys(column) if as_keys else rows.text(column))
        for target in numbers if self._is_twin.any() else ():
            target.values[target.ambiguous] = np.nan
        return [self._words(concatenated(own)) for own in pieces]

    def _fill(self, numbers: Sequence[Numbers], rows: Rows) -> None:
        start = np.searchsorted(self._wanted, rows.numbered[0])
        pairs = slice(*np.searchsorted(self._which, [start, start + len(rows)]))
        parent, row, is_twin = self._parent[pairs], self._which[pairs] - start, self._is_twin[pairs]
        first, twin, twin_row = parent[~is_twin], parent[is_twin], row[is_twin]
        first_row = slice(None) if len(first) == len(rows) == len(row) else row[~is_twin]
        for target in numbers:
            cells = rows.matrix(target.column, ())[:, target.elements]
            for into, element in zip(target.values.T, cells[first_row].T, strict=True):
                into[first] = element
            if len(twin):
                own, other = target.values[twin], cells[twin_row]
                np.logical_or.at(target.ambiguous, twin, (own != other) & ~(np.isnan(own) & np.isnan(other)))

    def _words(self, cells: pa.Array) -> Words:
        encoded = pc.dictionary_encode(cells)
        code = encoded.indices.fill_null(-1).to_numpy()[self._which]
        which, ambiguous = np.full(self._parents, -1), np.zeros(self._parents, bool)
        which[self._parent[~self._is_twin]] = code[~self._is_twin]
        ambiguous[self._parent[which[self._parent] != code]] = True
        return Words(encoded.dictionary, np.where(ambiguous, -1, which), ambiguous)


def _in_bulk(picked: Iterable[Rows]) -> Iterator[Rows]:
    """Joins small batches, which wide files and sparse matches give, since each column of a batch has a fixed cost."""
    held: list[Rows] = []
    for rows in filter(len, picked):
        if held and (rows.file is not held[0].file or sum(map(len, held)) + len(rows) > _ROWS_AT_ONCE):
            yield _joined(held)
            held = []
        held.append(rows)
    if held:
        yield _joined(held)


def _joined(batches: Sequence[Rows]) -> Rows:
    if len(batches) == 1:
        return batches[0]
    numbered = np.concatenate([rows.numbered for rows in batches])
    return replace(batches[0], numbered=numbered, cells=pa.concat_batches([rows.cells for rows in batches]))
