"""The rebuilt cohort against the saved one: rows, ledgers, splits, features and labels."""

from dataclasses import replace

import numpy as np

from ..audit import Audit
from ..custody.inputs import Inputs, check_untouched, refusing_bad_inputs
from ..custody.records import REGISTRATION, SPLITS, AnyRegistration, RegistrationV2
from ..custody.tables import SavedTable
from ..errors import Halt
from ..findings import Code
from ..spec.loosened import loosened
from ..spec.plan import Plan
from .cohort import LEDGERS, Cohort, Ledgers
from .from_arrays import from_arrays
from .from_catalogues import from_catalogues
from .from_saved import SavedCohort, from_saved, registered_views
from .from_table import from_table
from .own.ledgers import check_own_ledgers, ledger_paths
from .own.population import from_own
from .own.resolved import bypass_features, resolve_plan

SCREENS = f"{LEDGERS}screens.json"
LEDGER_CODES = {
    "molecular_edges": Code.MOLECULAR_MATCH,
    "anchors": Code.ANCHOR,
    "visits": Code.LIGHT_CURVE,
    "parents": Code.LEDGER,
}


def check_cohort(audit: Audit, inputs: Inputs, registered: AnyRegistration) -> tuple[Cohort, SavedTable]:
    """Return the cohort that the models are checked on, and the comparison's table of sources."""
    with refusing_bad_inputs(audit):
        if plan := audit.study.plan:
            assert isinstance(registered, RegistrationV2)
            cohort, saved = _format_2_population(audit, plan, inputs, registered)
        else:
            cohort, saved = _format_1_population(audit, inputs, registered)
    audit.loosened = loosened(audit.study, cohort.blocks)
    _check_splits(audit, cohort, saved)
    cohort = _check_features(audit, cohort, saved.features)
    _check_labels(audit, cohort, saved, inputs.source)
    return cohort, saved.sources


def _format_2_population(
    audit: Audit, plan: Plan, inputs: Inputs, registered: RegistrationV2
) -> tuple[Cohort, SavedCohort]:
    """The features' names, then the rows, then the ledgers."""
    resolved = None if audit.request.without_inputs else resolve_plan(plan, inputs.tables)
    views = resolved.views if resolved else registered_views(audit, plan, registered.views)
    audit.study = audit.study.with_features(views, bypass_features(plan, views))
    site = audit.at(Code.REGISTRATION, REGISTRATION, clause="K7")
    if not (
        site.match("views", registered.views, views)
        and site.match("features", registered.features, audit.study.features)
    ):
        raise Halt
    saved = SavedCohort(audit)
    if resolved:
        cohort, trail = from_own(inputs.tables, plan, resolved, audit.study, audit.guard)
    else:
        cohort, trail = from_saved(audit, saved, inputs.source), None
    check_untouched(audit, inputs)
    _check_rows(audit, cohort, saved, registered)
    if trail:
        check_own_ledgers(audit, plan, trail, cohort.designations)
    else:
        _pass_over_ledgers(audit, ledger_paths(plan))
    return cohort, saved


def _format_1_population(audit: Audit, inputs: Inputs, registered: AnyRegistration) -> tuple[Cohort, SavedCohort]:
    saved = SavedCohort(audit)
    cohort, ledgers = _rebuild(audit, inputs, saved)
    check_untouched(audit, inputs)
    _check_rows(audit, cohort, saved, registered)
    if ledgers:
        _check_ledgers(audit, ledgers)
    elif inputs.source == "catalogues":
        _pass_over_ledgers(audit, [SCREENS, *(f"{LEDGERS}{name}.parquet" for name in LEDGER_CODES)])
    return cohort, saved


def _rebuild(audit: Audit, inputs: Inputs, saved: SavedCohort) -> tuple[Cohort, Ledgers | None]:
    study = audit.study
    if audit.request.without_inputs:
        return from_saved(audit, saved, inputs.source), None
    if study.single_table:
        return from_table(inputs.parts["table"], study.single_table, study), None
    if inputs.source == "arrays":
        return from_arrays(inputs.parts, study), None
    return from_catalogues(inputs.parts, study)


def _check_rows(audit: Audit, cohort: Cohort, saved: SavedCohort, registered: AnyRegistration) -> None:
    study, designations = audit.study, cohort.designations
    audit.simulated = study.columns.is_simulated(designations, study.protocol.simulated_prefix)
    saved.require_rows(designations)
    tolerances = dict.fromkeys(cohort.positions, study.tolerances.feature)
    site = audit.at(Code.POPULATION, saved.positions.path, clause=saved.rows_clause)
    saved.positions.compare(site, designations, cohort.positions, tolerances, relative=study.format == 2)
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


def _pass_over_ledgers(audit: Audit, paths: list[str]) -> None:
    """Without the inputs, the ledgers can only be seen to be there."""
    for path in paths:
        audit.folder.account_for(path)
    audit.unconfirmed.append(LEDGERS)


def _check_splits(audit: Audit, cohort: Cohort, saved: SavedCohort) -> None:
    names, found, expected = cohort.designations, saved.splits, cohort.splits
    of_tiles, of_folds, of_buffers = ("U6", "U6", "U7") if audit.study.plan else ("C1", "C2", "C3")
    site = audit.at(Code.SPLIT, SPLITS)
    site.under(Code.SPLIT, of_tiles).agree("tile", found.tile, expected.tile, names=names)
    site.agree("group", np.append(names, [""])[found.group], names[expected.group], names=names)
    site.under(Code.SPLIT, of_folds).agree("fold", found.fold, expected.fold, names=names)
    for fold in range(audit.study.protocol.splits.folds):
        buffer = audit.at(Code.SPLIT, SPLITS, fold, of_buffers)
        buffer.agree(f"train_{fold}", found.trains[:, fold], expected.trains[:, fold], names=names)
    saved.sources.compare(audit.at(Code.SPLIT, saved.sources.path), names, cohort.identity_columns())


def _check_features(audit: Audit, cohort: Cohort, table: SavedTable) -> Cohort:
    """Return the cohort with each saved feature that agrees in place of its own.

    Ties and medians turn on a feature's last bit, which is not the same on every machine.
    """
    study = audit.study
    site = audit.at(Code.FEATURE, table.path, clause="E5" if study.plan else "T3" if study.single_table else None)
    features, names = np.require(cohort.features, requirements=("F", "W")), cohort.designations
    tolerance, relative = study.tolerances.feature, study.format == 2
    for index, name in enumerate(study.features):
        found, expected = table[name], features[:, index]
        if site.agree(name, found, expected, tolerance, names=names, nullable=True, relative=relative):
            features[:, index] = found
        table.compare(site, names, {f"mask_{name}": ~np.isnan(expected), f"reason_{name}": cohort.reasons[:, index]})
    return replace(cohort, features=features)


def _check_labels(audit: Audit, cohort: Cohort, saved: SavedCohort, source: str) -> None:
    plan, clause = audit.study.plan, {"table": "T4", "arrays": "P1"}.get(source)
    if plan:
        clause = "L3" if plan.label.column else "L4"
    for table, column in (
        (saved.positions, {"can_have_label": cohort.can_have_label}),
        (saved.sources, {"label": cohort.labels}),
    ):
        table.compare(audit.at(Code.LABEL, table.path, clause=clause), cohort.designations, column)
