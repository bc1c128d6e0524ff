"""The value of an expression for every parent, with the reason where it has none (E3 to E5)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...reading.cells import Bools, Cells, Floats, is_missing
from ...spec.expressions import Column, Comparison, Matched, Node, Number, Operation, Text
from ...spec.study import Study
from ...spec.values import Value, plain_forms
from .readings import Reading

Reasons = NDArray[np.int8]
UNARY: dict[str, Callable[[Floats], Any]] = {
    "+": np.positive,
    "-": np.negative,
    "log10": np.log10,
    "ln": np.log,
    "asinh": np.arcsinh,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "not": np.logical_not,
}
# `float_power` is C's `pow`; `power` takes short cuts of its own.
BINARY = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "**": np.float_power}
COMPARE: dict[str, Callable[[Floats, Floats], Bools]] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}


@dataclass(frozen=True)
class Result:
    values: Floats  # NaN where it is missing
    reasons: Reasons

    @property
    def missing(self) -> Bools:
        return np.isnan(self.values)


@dataclass(frozen=True)
class Evidence:
    """All that an expression can see."""

    study: Study
    parents: int
    readings: Mapping[Column, Reading]
    matched: Mapping[str, Bools]  # by join


class Evaluator:
    """Expressions under one list of `missing_values`."""

    def __init__(self, evidence: Evidence, missing_values: Sequence[Value]) -> None:
        self.evidence = evidence
        self.codes = evidence.study.protocol.reasons
        self.missing_numbers = [float(value) for value in missing_values if not isinstance(value, str | bool)]
        self.missing_forms = plain_forms(missing_values)

    def feature(self, value: Node, where: Node | None) -> Result:
        """E5."""
        result = self(value)
        if where is None:
            return result
        condition = self(where)
        return self._derive(result.values, [result, condition], {"failed_quality": condition.values == 0})

    def __call__(self, node: Node) -> Result:
        match node:
            case Number(value):
                return self._derive(np.full(self.evidence.parents, value))
            case Matched(join):
                return self._derive(self.evidence.matched[join])
            case Column():
                return self._cell(node)
            case Comparison(
                ("==" | "!=" as sign,), (Column() as column, Text(text)) | (Text(text), Column() as column)
            ):
                equal = self.evidence.readings[column].matches(plain_forms([text]))
                return self._derive(equal if sign == "==" else ~equal, [self(column)])
            case Comparison(signs, operands):
                sides = [self(operand) for operand in operands]
                holds = [COMPARE[sign](sides[at].values, sides[at + 1].values) for at, sign in enumerate(signs)]
                return self._derive(np.all(holds, axis=0), sides)
            case Operation("missing", (operand,)):
                return self._derive(self._is_missing(operand))
            case Operation("and" | "or" as keyword, operands):
                return self._run(operands, settled_by=keyword == "or")
            case Operation(operator, (operand,)):
                argument = self(operand)
                censored = {"censored": argument.values <= 0} if operator in ("log10", "ln") else {}
                return self._derive(UNARY[operator](argument.values), [argument], censored)
            case Operation(operator, (left, right)):
                sides = [self(left), self(right)]
                return self._derive(BINARY[operator](sides[0].values, sides[1].values), sides)
        raise AssertionError(f"the parser does not let {node} stand alone")

    def _cell(self, column: Column) -> Result:
        """E3. The value of a text means nothing, beyond being there."""
        reading = self.evidence.readings[column]
        if column.as_text or column.as_key:
            listed = reading.matches(self.missing_forms)
        else:
            listed = is_missing(reading.values, self.missing_numbers)
        ambiguous = np.zeros(self.evidence.parents, dtype=bool)
        ambiguous[reading.ambiguous] = True
        return self._derive(reading.values, [], {"ambiguous": ambiguous, "absent": np.isnan(reading.values) | listed})

    def _is_missing(self, operand: Node) -> Bools:
        missing = self(operand).missing
        if isinstance(operand, Column) and operand.as_text:
            reading = self.evidence.readings[operand]
            texts = {operand.name: pa.array(reading.texts, pa.string())}
            cells = Cells(operand.catalogue, texts, np.arange(len(reading.texts)), self.evidence.study.columns, [])
            missing |= reading.spread(cells.no_number(operand.name))
        return missing

    def _run(self, operands: Sequence[Node], settled_by: bool) -> Result:
        """One operand that is 1 makes an `or`, and one that is 0 an `and`. Only a presence test outweighs a gap."""
        results = [self(operand) for operand in operands]
        settles = np.array([result.values == settled_by for result in results])
        plain = self._derive(settles.any(axis=0) == settled_by, results)
        settled = settles[[_is_presence_test(operand) for operand in operands]].any(axis=0)
        reasons = np.where(settled, self.codes["observed"], plain.reasons).astype(np.int8)
        return Result(np.where(settled, settled_by, plain.values), reasons)

    def _derive(
        self, values: NDArray[Any], operands: Sequence[Result] = (), objections: Mapping[str, Bools] | None = None
    ) -> Result:
        """E4. The reason is the first that applies: a missing operand's, an objection, a result that is not finite."""
        cases: list[tuple[Bools, Reasons | int]] = [(operand.missing, operand.reasons) for operand in operands]
        cases += [(applies, self.codes[reason]) for reason, applies in (objections or {}).items()]
        cases.append((~np.isfinite(values), self.codes["failed_quality"]))
        applying, codes = zip(*cases, strict=True)
        reasons = np.select(applying, [np.asarray(code, np.int8) for code in codes], np.int8(self.codes["observed"]))
        return Result(np.where(reasons == self.codes["observed"], values, np.nan), reasons)


def _is_presence_test(node: Node) -> bool:
    if isinstance(node, Operation):
        return node.operator == "missing" or (node.operator == "not" and _is_presence_test(node.operands[0]))
    return isinstance(node, Matched)
