"""Evaluates expressions on the parents' cells, with a reason for every gap (E3 to E5)."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from viewrank.arrays import Flags, Floats
from viewrank.cohort.lookup import Words
from viewrank.cohort.source import Measured
from viewrank.io.cells import missing_spellings
from viewrank.spec.expressions import Expression, Matched, Operation, Reference, is_presence_test
from viewrank.spec.protocol import Reasons
from viewrank.spec.table_study import Value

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
class Cells:
    """The columns that some expressions read, for every parent, as the files have them."""

    size: int
    codes: Reasons
    placeholders: Collection[str]
    matched: dict[str, Flags]
    numbers: dict[Reference, tuple[Floats, Flags]] = field(default_factory=dict)  # each with where it is ambiguous
    words: dict[Reference, Words] = field(default_factory=dict)
    missing_values: Sequence[Value] = ()

    def under(self, missing_values: Sequence[Value]) -> Cells:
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


def _presence_tests(tree: Operation, operands: Sequence[Measured]) -> Iterator[Measured]:
    return (measured for own, measured in zip(tree.operands, operands, strict=True) if is_presence_test(own))
