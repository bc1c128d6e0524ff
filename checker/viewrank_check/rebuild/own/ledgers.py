"""The saved ledgers of a user's cohort against the rebuilt joins and features (J7, J8, E6)."""

from typing import Any

from ...audit import Audit
from ...custody.tables import SavedTable
from ...findings import Code
from ...reading.cells import Texts
from ...spec.plan import Plan
from ..cohort import LEDGERS
from .joins import Match, statistics
from .population import Trail
from .resolved import Feature, spelling

JOINS, FEATURES, INPUTS = (LEDGERS + name for name in ("joins.json", "features.json", "inputs.parquet"))
PAIR_LAYOUT = {
    "designation": "string",
    "row": "int64",
    "counterpart": "string?",
    "longitude": "double?",
    "latitude": "double?",
    "separation_arcsec": "double?",
    "used": "bool",
}


def ledger_paths(plan: Plan) -> list[str]:
    return [JOINS, FEATURES, INPUTS, *map(_pairs_path, plan.joins)]


def check_own_ledgers(audit: Audit, plan: Plan, trail: Trail, designations: Texts) -> None:
    for name, match in trail.matches.items():
        _check_pairs(audit, name, match, designations)
    _check_counts(audit, plan, trail.matches)
    _check_formulas(audit, trail.resolved.features)
    _check_inputs(audit, trail, designations)


def _pairs_path(join: str) -> str:
    return f"{LEDGERS}join_{join}.parquet"


def _check_pairs(audit: Audit, name: str, match: Match, designations: Texts) -> None:
    table, names = SavedTable(audit, _pairs_path(name), layout=PAIR_LAYOUT), designations[match.parent]
    if table.has_rows(Code.JOIN, names, "J7"):
        limits = audit.study.tolerances
        tolerances = {"longitude": limits.feature, "latitude": limits.feature, "separation_arcsec": limits.separation}
        columns = {"row": match.row, **match.ledger, "used": match.used}
        table.compare(audit.at(Code.JOIN, table.path, clause="J7"), names, columns, tolerances)


def _check_counts(audit: Audit, plan: Plan, matches: dict[str, Match]) -> None:
    def record(name: str) -> dict[str, Any]:
        by_position = plan.joins[name].key is None
        kind = {"name": name, "by": "position" if by_position else "key", "for_label": name in plan.label_joins}
        return kind | statistics(matches[name], by_position)

    expected = {"format_version": 1, "joins": list(map(record, plan.joins))}
    site = audit.at(Code.JOIN, JOINS, clause="J8")
    site.match("the ledger", audit.folder.json(JOINS), expected, audit.study.tolerances.separation)


def _check_formulas(audit: Audit, features: list[Feature]) -> None:
    def record(feature: Feature) -> dict[str, Any]:
        entry, inputs = feature.recipe.entry, list(map(spelling, feature.inputs))
        value = entry.value or inputs[0]
        return {
            "name": feature.name,
            "value": value,
            "transform": entry.transform,
            "where": entry.where,
            "inputs": inputs,
        }

    site, saved = audit.at(Code.LEDGER, FEATURES, clause="E6"), audit.folder.json(FEATURES)
    units = saved.pop("units", None)  # for display: only its shape is checked
    if not isinstance(units, dict) or not all(isinstance(unit, str) for unit in units.values()):
        site.report("units must map spellings to texts", units)
    site.match("the ledger", saved, {"format_version": 1, "features": list(map(record, features))})


def _check_inputs(audit: Audit, trail: Trail, designations: Texts) -> None:
    derived = [feature for feature in trail.resolved.features if feature.has_inputs_saved]
    columns = {f"input_{spelling(column)}": column for feature in derived for column in feature.inputs}
    layout = {name: "string?" if column.as_text else "double?" for name, column in columns.items()}
    table = SavedTable(audit, INPUTS, layout={"designation": "string"} | layout)
    if not table.has_rows(Code.LEDGER, designations, "E6"):
        return
    site = audit.at(Code.LEDGER, INPUTS, clause="E6")
    for name, column in columns.items():
        reading = trail.readings[column]
        table.compare(site, designations, {name: reading.cells() if column.as_text else reading.values})
