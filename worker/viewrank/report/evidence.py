"""What lies behind the rows, whatever the kind of study: each feature's formula, and each join's pairs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from viewrank.arrays import Flags, Floats
from viewrank.cohort.records import FeatureFormula, Features
from viewrank.report.results import Columns, Results
from viewrank.spec.table_study import Feature

LEDGERS = "comparison/ledgers"
# The frozen study's rules (A8, A9): a formula over the names in `of`, and its unit if that is not the first column's.
_RULES = {
    "none": ("{0}", None),
    "positive": ("{0}", None),
    "difference": ("{0} - {1}", ""),
    "wise_magnitude": ("{0}mpro", "mag"),
    "wise_colour": ("{0}mpro - {1}mpro", "mag"),
    "line_strength": ("asinh({1} / {2})", ""),
}
_LIGHT_CURVES = {
    "mean": ("weighted mean of the W2 visits", "mag"),
    "scatter": ("ln(1 + reduced chi-squared of the W2 visits)", ""),
    "range": ("faintest W2 visit - brightest", "mag"),
    "slope": ("weighted slope of the W2 visits", "mag / yr"),
}


@dataclass(frozen=True)
class Formula:
    name: str
    view: str
    text: str
    unit: str
    where: str | None = None
    inputs: tuple[str, ...] = ()
    misnamed: bool = False  # its name alone could pass for the column that it transforms

    @property
    def label(self) -> str:
        """What to write beside a value, so that no logarithm passes for the measurement."""
        return self.text if self.misnamed else f"{self.name} [{self.unit}]" if self.unit else self.name


def feature_ledger(results: Results) -> Features | None:
    return results.optional(f"{LEDGERS}/features.json", Features)


def formulas(results: Results) -> dict[str, Formula]:
    """By the feature's name, in order."""
    views = {feature.name: view.name for view in results.protocol.views for feature in view.features}
    if ledger := feature_ledger(results):
        return {entry.name: _written(entry, views[entry.name], ledger.units) for entry in ledger.features}
    layouts = () if results.table else results.spec.columns.catalogues.values()
    units = {name: column.unit or "" for layout in layouts for name, column in layout.columns.items()}
    return {own.name: _by_rule(own, views[own.name], units) for own in results.protocol.features}


def _written(entry: FeatureFormula, view: str, units: Mapping[str, str]) -> Formula:
    text, unit = _transformed(entry.value, entry.transform, units.get(entry.value, ""))
    columns = {spelling.replace("`", "").lower() for spelling in entry.inputs}
    misnamed = entry.name.lower() in columns and text.replace("`", "").lower() != entry.name.lower()
    return Formula(entry.name, view, text, unit, entry.where, tuple(entry.inputs), misnamed)


def _by_rule(feature: Feature, view: str, units: Mapping[str, str]) -> Formula:
    column = feature.of[1 if feature.rule == "line_width" else 0]
    if feature.rule == "light_curve":
        return Formula(feature.name, view, *_LIGHT_CURVES[column])
    if feature.rule in _RULES:
        pattern, unit = _RULES[feature.rule]
        return Formula(feature.name, view, pattern.format(*feature.of), units.get(column, "") if unit is None else unit)
    text, unit = _transformed(column, "ln" if feature.rule == "line_width" else feature.rule, units.get(column, ""))
    return Formula(feature.name, view, text, unit, misnamed=True)


def _transformed(value: str, transform: str, unit: str) -> tuple[str, str]:
    """
    >>> _transformed("mass", "log10", "solMass"), _transformed("mass", "none", "solMass")
    (('log10(mass / solMass)', ''), ('mass', 'solMass'))
    """
    if transform == "none":
        return value, unit
    divisor = unit and (f" / {unit}" if unit.isalpha() else f" / [{unit}]")
    return f"{transform}({value}{divisor})", ""


@dataclass(frozen=True)
class JoinPairs:
    name: str
    radius_arcsec: float | None  # None for a join by key
    designation: NDArray[Any]
    counterpart: NDArray[Any]  # None where the catalogue names none
    row: NDArray[Any]
    separation: Floats
    used: Flags

    @cached_property
    def used_by(self) -> dict[str, int]:
        """Each matched object's first used pair."""
        pairs = np.flatnonzero(self.used)[::-1]
        return dict(zip(self.designation[pairs].tolist(), pairs.tolist(), strict=True))

    def named(self, pair: int) -> str:
        return self.counterpart[pair] or f"row {self.row[pair]}"


def joins(results: Results) -> Iterator[JoinPairs]:
    def ledger(name: str) -> Columns:
        return Columns(results.folder, f"{LEDGERS}/{name}.parquet")

    for name, join in results.joins.items():
        pairs = ledger(f"join_{name}")
        columns = ("designation", "counterpart", "row", "separation_arcsec", "used")
        yield JoinPairs(name, join.radius_arcsec, *(pairs[column] for column in columns))
    if results.comparison.study.source == "catalogues":
        rules, parents, edges = results.protocol.catalogues, ledger("parents"), ledger("molecular_edges")
        own_row = dict(zip(parents["designation"], parents["malt90_row"], strict=True))
        used = np.array([own_row.get(name, np.nan) for name in edges["designation"]]) == edges["malt90_row"]
        for name, radius, pairs, chosen, rows in (
            ("malt90", rules.molecular.radius_arcsec, edges, used, edges["is_parent"]),
            ("allwise", rules.anchor.radius_arcsec, anchors := ledger("anchors"), anchors["chosen"], slice(None)),
        ):
            columns = ("designation", f"{name}_id", f"{name}_row", "separation_arcsec", "")
            yield JoinPairs(name, radius, *((pairs[column] if column else chosen)[rows] for column in columns))


def views_present(results: Results) -> dict[str, Flags]:
    """Which rows have some feature of each view."""
    features = Columns(results.folder, "comparison/features.parquet")
    return {
        view.name: features.any_of([f"mask_{own.name}" for own in view.features]) for view in results.protocol.views
    }
