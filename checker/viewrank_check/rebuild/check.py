"""The rebuilt cohort against the saved one: rows, ledgers, splits, features and labels."""

from dataclasses import replace

import numpy as np

from ..audit import Audit
from ..custody.inputs import Inputs, check_untouched, refusing_bad_inputs
from ..custody.records import REGISTRATION, SPLITS, Registration
from ..custody.tables import SavedTable
from ..findings import Code
from .cohort import Cohort, Ledgers
from .from_arrays import from_arrays
from .from_catalogues import from_catalogues
from .from_saved import SavedCohort, from_saved
from .from_table import from_table

LEDGERS = "comparison/ledgers/"
SCREENS = f"{LEDGERS}screens.json"
LEDGER_CODES = {
    "molecular_edges": Code.MOLECULAR_MATCH,
    "anchors": Code.ANCHOR,
    "visits": Code.LIGHT_CURVE,
    "parents": Code.LEDGER,
}


def check_cohort(audit: Audit, inputs: Inputs, registered: Registration) -> tuple[Cohort, SavedTable]:
    """Return the cohort that the models are checked on, and the comparison's table of sources."""
    saved = SavedCohort(audit)
    with refusing_bad_inputs(audit):
        cohort, ledgers = _rebuild(audit, inputs, saved)
    check_untouched(audit, inputs)
    _check_population(audit, cohort, saved, registered)
    if ledgers:
        _check_ledgers(audit, ledgers)
    elif inputs.source == "catalogues":
        _pass_over_ledgers(audit)
    _check_splits(audit, cohort, saved)
    cohort = _check_features(audit, cohort, saved.features)
    for table, column in (
        (saved.positions, {"can_have_label": cohort.can_have_label}),
        (saved.sources, {"label": cohort.labels}),
    ):
        clause = {"table": "T4", "arrays": "P1"}.get(inputs.source)
        table.compare(audit.at(Code.LABEL, table.path, clause=clause), cohort.designations, column)
    return cohort, saved.sources


def _rebuild(audit: Audit, inputs: Inputs, saved: SavedCohort) -> tuple[Cohort, Ledgers | None]:
    study = audit.study
    if audit.request.without_inputs:
        return from_saved(audit, saved, inputs.source), None
    if study.single_table:
        return from_table(inputs.parts["table"], study.single_table, study), None
    if inputs.source == "arrays":
        return from_arrays(inputs.parts, study), None
    return from_catalogues(inputs.parts, study)


def _check_population(audit: Audit, cohort: Cohort, saved: SavedCohort, registered: Registration) -> None:
    designations, prefix = cohort.designations, audit.study.protocol.simulated_prefix
    audit.simulated = any(designation.startswith(prefix) for designation in designations)
    saved.require_rows(designations)
    tolerances = dict.fromkeys(cohort.positions, audit.study.tolerances.feature)
    saved.positions.compare(audit.at(Code.POPULATION, saved.positions.path), designations, cohort.positions, tolerances)
    site = audit.at(Code.REGISTRATION, REGISTRATION)
    site.match("requested", registered.requested, len(designations))
    site.match("simulated", registered.simulated, audit.simulated)


def _check_ledgers(audit: Audit, ledgers: Ledgers) -> None:
    limits = audit.study.tolerances
    tolerances = dict.fromkeys(("ra", "dec", "magnitude", "variance"), limits.feature)
    tolerances |= {"separation_arcsec": limits.separation, "mjd": limits.visit_time, "span_days": limits.visit_time}
    for name, code in LEDGER_CODES.items():
        table, columns = SavedTable(audit, f"{LEDGERS}{name}.parquet"), dict(ledgers.tables[name])
        designations = columns.pop("designation")
        if table.has_rows(code, designations):
            table.compare(audit.at(code, table.path), designations, columns, tolerances)
    screens = {"format_version": audit.study.artifacts["version"]} | ledgers.screens
    audit.at(Code.LEDGER, SCREENS, clause="A12").match("screens", audit.folder.json(SCREENS), screens)


def _pass_over_ledgers(audit: Audit) -> None:
    """Without the inputs, the ledgers can only be seen to be there."""
    for path in (SCREENS, *(f"{LEDGERS}{name}.parquet" for name in LEDGER_CODES)):
        audit.folder.account_for(path)
    audit.unconfirmed.append(LEDGERS)


def _check_splits(audit: Audit, cohort: Cohort, saved: SavedCohort) -> None:
    names, found, expected = cohort.designations, saved.splits, cohort.splits
    site = audit.at(Code.SPLIT, SPLITS)
    site.under(Code.SPLIT, "C1").agree("tile", found.tile, expected.tile, names=names)
    site.agree("group", np.append(names, [""])[found.group], names[expected.group], names=names)
    site.agree("fold", found.fold, expected.fold, names=names)
    for fold in range(audit.study.protocol.splits.folds):
        buffer = audit.at(Code.SPLIT, SPLITS, fold, "C3")
        buffer.agree(f"train_{fold}", found.trains[:, fold], expected.trains[:, fold], names=names)
    saved.sources.compare(audit.at(Code.SPLIT, saved.sources.path), names, cohort.identity_columns())


def _check_features(audit: Audit, cohort: Cohort, table: SavedTable) -> Cohort:
    """Return the cohort with each saved feature that agrees in place of its own.

    Ties and medians turn on a feature's last bit, which is not the same on every machine.
    """
    site = audit.at(Code.FEATURE, table.path, clause="T3" if audit.study.single_table else None)
    features, names = cohort.features.copy(order="F"), cohort.designations
    for index, name in enumerate(audit.study.features):
        found, expected = table[name], cohort.features[:, index]
        if site.agree(name, found, expected, audit.study.tolerances.feature, names=names, nullable=True):
            features[:, index] = found
        table.compare(site, names, {f"mask_{name}": ~np.isnan(expected), f"reason_{name}": cohort.reasons[:, index]})
    return replace(cohort, features=features)
