"""A user's features: their values, what each read, and the refusal of useless or filled ones (E5, E6, L7, L8)."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby

import numpy as np
import pyarrow as pa

from viewrank.arrays import Codes, Flags, Floats, quartiles
from viewrank.cohort.catalogues import Catalogues, Parents
from viewrank.cohort.expressions import Cells
from viewrank.cohort.fill_values import both_ways, in_rows, suspect_numbers, toml
from viewrank.cohort.joins import Match
from viewrank.cohort.lookup import Numbers
from viewrank.cohort.records import FeatureFormula, Features
from viewrank.cohort.source import Measured, Measurements
from viewrank.errors import InputError
from viewrank.records import FORMAT_VERSION
from viewrank.spec.cohort_plan import Formula
from viewrank.spec.expressions import Reference, joins_read, references

_MOST_LISTED = 10
_WHY_MISSING = {
    "absent": ("no counterpart, an empty cell or one of `missing_values`", "Check the column and `missing_values`"),
    "censored": ("the logarithm of what is not positive", "If the column is a logarithm already, take no other"),
    "failed_quality": ("it fails its `where`, or its result is not finite", "Check the condition and the formula"),
    "ambiguous": ("rows at one position disagree", "Keep one row for each position in that catalogue"),
}


def measure(
    catalogues: Catalogues,
    parents: Parents,
    found: Mapping[str, Match],
    examine: Callable[[Formula, Measured, Cells], None] = lambda *_: None,
) -> Measurements:
    """Every feature of these parents. `examine` sees each with the cells that it read."""
    formulas = catalogues.plan.formulas
    features = np.full((len(parents), len(formulas)), np.nan, order="F")  # most work goes down a column
    reasons = np.zeros_like(features, np.int8)  # until a column is measured: whether each cell is ambiguous
    trees = [tree for own in formulas for tree in (None if _in_place(own) else own.value, own.where)]
    cells = catalogues.cells(parents, found, trees, list(_targets(formulas, features, reasons)))
    for formula, values, codes in zip(formulas, features.T, reasons.T, strict=True):
        own = cells.under(formula.missing_values)
        if column := _in_place(formula):
            own = replace(own, numbers=own.numbers | {column: (values, codes.astype(bool))})
        measured = own.feature(formula.value, formula.entry.transform, formula.where)
        examine(formula, measured, own)
        values[:], codes[:] = measured.values, measured.reasons
    ledger = _inputs_ledger(parents.ids, formulas, cells)
    return Measurements(features, reasons, {"inputs": ledger}, {"features": _record(catalogues)})


class Examiner:
    """Looks at each feature in turn, so that one refusal can name every fill value."""

    def __init__(self, catalogues: Catalogues) -> None:
        self._catalogues = catalogues
        self._filled: dict[Reference, tuple[Formula, dict[float, int]]] = {}
        self._useless: list[str] = []
        self._spreads: dict[object, list[tuple[float, str]]] = {}  # a vector's elements stand or fall together

    def __call__(self, formula: Formula, measured: Measured, cells: Cells) -> None:
        if not all(join in self._catalogues for join in joins_read(formula.value, formula.where)):
            return
        observed = ~np.isnan(measured.values)
        if not observed.any():
            self._useless.append(_why_missing(formula, measured))
        elif not self._catalogues.plan.is_scores(formula):
            for column, suspects in filled_columns(cells, formula.inputs, observed, formula.real_values):
                self._filled.setdefault(column, (formula, suspects))
            spreads = self._spreads.setdefault(_vector_of(formula) or formula.name, [])
            if not spreads or max(spreads)[0] < self._catalogues.spec.protocol.scaling.min_spread:
                low, _, high = quartiles(measured.values)
                spreads.append((high - low, formula.name))

    def refuse_fill_values(self) -> None:
        if self._filled:
            raise InputError(self._fill_message())

    def finish(self) -> None:
        self.refuse_fill_values()
        if self._useless:
            raise InputError("\n".join(self._useless[:_MOST_LISTED]))
        floor = self._catalogues.spec.protocol.scaling.min_spread
        for spread, name in map(max, self._spreads.values()):
            if 0 < spread < floor:  # it would be left unscaled, and count for nothing
                raise InputError(
                    f"feature `{name}`: its interquartile range is {spread:.3g}, under the {floor:g} that scaling "
                    'needs. Give it `transform = "log10"` in the spec, or multiply it up in a `value`.'
                )

    def _fill_message(self) -> str:
        listed = list(self._filled.items())
        lines = [
            f"{self._catalogues[column.join]}, column `{column.column}` has {in_rows(suspects)}, like a fill value."
            for column, (_, suspects) in listed[:_MOST_LISTED]
        ] + [f"So do {len(listed) - _MOST_LISTED} more columns."] * (len(listed) > _MOST_LISTED)
        formula, suspects = listed[0][1]
        entry = formula.entry
        alike = sum(own.keys() == suspects.keys() for _, own in self._filled.values())
        # 0 and -1 are measurements in many a column, so they are left to one feature unless several have them.
        for_all = (
            entry.missing_values is None and entry.real_values is None and (alike > 1 or not {0, -1} & {*suspects})
        )
        keys = {key: getattr(entry, key) for key in ("name", "column", "value") if getattr(entry, key)}
        written = "".join(f"{key} = {toml(text)}, " for key, text in keys.items())
        place, form = (
            ("under [table]", "KEY_values = LIST")
            if for_all
            else (
                f"in the entry of `{formula.name}`, with any other keys that it has",
                f"{{ {written}KEY_values = LIST }}",
            )
        )
        about = f"Take `{listed[0][0].column}` first. " * (alike < len(listed))
        return "\n".join(
            [*lines, about + both_ways(place, form, suspects, formula.missing_values, formula.real_values)]
        )


def filled_columns(
    cells: Cells, columns: Sequence[Reference], rows: Flags, real_values: Sequence[bool | float | str]
) -> Iterator[tuple[Reference, dict[float, int]]]:
    """The columns that have suspect numbers in these rows (L8)."""
    for column in columns:
        if not column.as_text:
            values = cells.number(column).values
            if suspects := suspect_numbers(values[rows & ~np.isnan(values)], real_values):
                yield column, suspects


def _vector_of(formula: Formula) -> Reference | None:
    """The vector, if this feature is one of all its elements."""
    if formula.entry.column and isinstance(formula.value, Reference) and formula.value.index is not None:
        return replace(formula.value, index=None)
    return None


def _in_place(formula: Formula) -> Reference | None:
    """The column, if it can be read straight into the matrix of features, since no ledger needs a copy of it."""
    plain = formula.where is None and formula.entry.transform == "none"
    return formula.value if isinstance(formula.value, Reference) and (plain or _vector_of(formula)) else None


def _targets(formulas: Sequence[Formula], features: Floats, reasons: Codes) -> Iterator[tuple[str | None, Numbers]]:
    """A vector's elements lie side by side, and are read as one."""
    for _, run in groupby(enumerate(formulas), lambda own: (own[1].view, own[1].entry, _vector_of(own[1]) or own[0])):
        (start, formula), *rest = run
        if column := _in_place(formula):
            into, elements = (slice(first, first + 1 + len(rest)) for first in (start, column.index or 0))
            yield column.join, Numbers(column.column, elements, features[:, into], reasons[:, into].view(bool))


def _why_missing(formula: Formula, measured: Measured) -> str:
    counts = {reason: int(np.sum(measured.reasons == getattr(measured.codes, reason))) for reason in _WHY_MISSING}
    causes = "; ".join(f"{_WHY_MISSING[reason][0]} in {rows:,}" for reason, rows in counts.items() if rows)
    remedy = _WHY_MISSING[[reason for reason, rows in counts.items() if rows][-1]][1]
    return (
        f"feature `{formula.name}` of view `{formula.view}` is missing in every row: {causes}. {remedy}, or remove it."
    )


def _inputs_ledger(ids: pa.Array, formulas: Sequence[Formula], cells: Cells) -> pa.Table:
    ledger = {"designation": ids}
    for column in references(*(tree for own in formulas if not _in_place(own) for tree in (own.value, own.where))):
        ledger[f"input_{column.spelling}"] = (
            cells.words[column].column() if column.as_text else pa.array(cells.numbers[column][0], from_pandas=True)
        )
    return pa.table(ledger)


def _record(catalogues: Catalogues) -> Features:
    formulas = catalogues.plan.formulas
    features = [
        FeatureFormula(own.name, own.entry.value or spellings[0], own.entry.transform, own.entry.where, spellings)
        for own in formulas
        for spellings in [[column.spelling for column in own.inputs]]
    ]
    unit_of = cache(lambda join, column: catalogues[join].unit_of(column) if not join or join in catalogues else None)
    read = (column for own in formulas for column in own.inputs)
    units = {column.spelling: unit for column in read if (unit := unit_of(column.join, column.column))}
    return Features(FORMAT_VERSION, features, units)
