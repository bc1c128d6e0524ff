"""Reads each parent's cells, and evaluates expressions on them with a reason for every gap (J2, E3 to E5)."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from viewrank.arrays import Flags, Floats, Ints
from viewrank.cohort.source import Measured
from viewrank.io.cells import Rows, concatenated, missing_spellings
from viewrank.spec.expressions import Expression, Matched, Operation, Reference, is_presence_test
from viewrank.spec.protocol import Reasons
from viewrank.spec.table_study import Form, Value, plain_form

Pick = Callable[[Ints, Sequence[str]], Iterable[Rows]]  # as Catalogue.pick
_ROWS_AT_ONCE = 2048
_NOT_FINITE = re.compile(r"[+-]?(inf|infinity|nan(\([0-9a-z_]*\))?)")
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "**": np.power},
    **{"plus": np.positive, "minus": np.negative, "abs": np.abs, "sqrt": np.sqrt},
    **{"log10": np.log10, "ln": np.log, "asinh": np.arcsinh},
    **{"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal, "==": np.equal, "!=": np.not_equal},
    "not": np.logical_not,
    "or": lambda *values: np.any(values, axis=0),
    **dict.fromkeys(("and", "chain"), lambda *values: np.all(values, axis=0)),
}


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
            target.values[first] = cells[first_row]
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


@dataclass(frozen=True)
class Cells:
    """The columns that some expressions read, for every parent, as the files have them."""

    size: int
    codes: Reasons
    placeholders: Collection[str]
    matched: dict[str, Flags]
    numbers: dict[Reference, tuple[Floats, Flags]] = field(default_factory=dict)  # each with where it is ambiguous
    words: dict[Reference, Words] = field(default_factory=dict)
    missing_values: Sequence[Value] = ()

    def under(self, missing_values: Sequence[Value]) -> "Cells":
        return replace(self, missing_values=missing_values)

    def number(self, column: Reference) -> Measured:
        values, ambiguous = self.numbers[column]
        listed = [value for value in self.missing_values if not isinstance(value, str | bool)]
        filled = np.isin(values, missing_spellings(listed))
        return self._measured(np.where(filled, np.nan, values) if filled.any() else values, ambiguous)

    def evaluate(self, tree: Expression) -> Measured:
        match tree:
            case Reference():
                return self.number(tree)
            case Matched(join):
                return self._known(self.matched[join])
            case Operation("missing", (Reference(as_text=True) as column,)):
                words = self.words[column]
                blank = words.having(lambda form: form in self.placeholders or bool(_NOT_FINITE.fullmatch(str(form))))
                return self._known(blank | ~words.present(self.missing_values))
            case Operation("missing", (operand,)):
                return self._known(np.isnan(self.evaluate(operand).values))
            case Operation(operator, (Reference() as column, str(text))):
                words = self.words[column]
                truth = words.among([text]) == (operator == "==")
                return self._measured(np.where(words.present(self.missing_values), truth, np.nan), words.ambiguous)
            case Operation():
                return self._operation(tree)
        return Measured.of(np.full(self.size, tree), self.codes)

    def feature(self, value: Expression, transform: str, where: Expression | None) -> Measured:
        measured = self.evaluate(value if transform == "none" else Operation(transform, (value,)))
        if where is None:
            return measured
        passed = self.evaluate(where)
        return measured.needing(passed).unless(passed.values == 0, self.codes.failed_quality)

    def _operation(self, tree: Operation) -> Measured:
        first, *others = operands = list(map(self.evaluate, tree.operands))
        result = first.needing(*others)
        if tree.operator in ("log10", "ln"):
            result = result.unless(first.values <= 0, self.codes.censored)
        result = result.apply(lambda _: _FUNCTIONS[tree.operator](*(operand.values for operand in operands)))
        if tree.operator in ("and", "or"):
            decisive = float(tree.operator == "or")
            for test in _presence_tests(tree, operands):
                settled = test.values == decisive
                result.values[settled], result.reasons[settled] = decisive, self.codes.observed
        return result

    def _known(self, truth: Flags) -> Measured:
        return Measured.of(truth.astype(float), self.codes)

    def _measured(self, values: Floats, ambiguous: Flags) -> Measured:
        measured = Measured.of(values, self.codes)
        measured.reasons[ambiguous] = self.codes.ambiguous
        return measured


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


def _presence_tests(tree: Operation, operands: Sequence[Measured]) -> Iterator[Measured]:
    return (measured for own, measured in zip(tree.operands, operands, strict=True) if is_presence_test(own))
