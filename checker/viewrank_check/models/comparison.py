"""The comparison's models and scores, fold by fold."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from ..audit import Audit
from ..custody.archives import SavedArrays, saved_arrays
from ..custody.tables import SavedTable
from ..errors import Halt
from ..findings import Code
from ..reading.cells import Bools, Floats
from ..rebuild.cohort import NEGATIVE, POSITIVE, Cohort, Labels, count
from ..site import Site
from ..spec.methods import Method
from ..spec.protocol import Gates
from ..spec.study import Study
from .completion import completion_bytes, fit_scaling
from .fold import Fit, Fold, Groundwork, design_width
from .kernel import kernel_bytes
from .logistic import LogisticLoss

COORDINATES = "comparison/coordinates.parquet"


@dataclass(frozen=True)
class ValidFold:
    """What the ablation needs of a fold."""

    groundwork: Groundwork
    fits: dict[str, Fit]


@dataclass(frozen=True)
class Fitted:
    valid: dict[int, ValidFold]
    invalid: dict[int, str]  # the reason for each other fold
    scored: Bools
    saved_scores: Floats  # rows by the comparison's methods


def has_enough_labels(labels: Labels, gates: Gates) -> bool:
    positives, negatives = count(labels == POSITIVE), count(labels == NEGATIVE)
    return positives >= gates.min_training_positives and negatives >= gates.min_training_negatives


def check_models(audit: Audit, cohort: Cohort, sources: SavedTable) -> Fitted:
    study, folds = audit.study, range(audit.study.protocol.splits.folds)
    _expect_memory(audit, cohort)
    reasons = {number: _why_invalid(audit, cohort, number) for number in folds}
    invalid = {number: reason for number, reason in reasons.items() if reason}
    scored = ~np.isin(cohort.splits.fold, list(invalid))
    scores = saved_scores(audit, sources, cohort, study.comparison_methods, scored)
    coordinates = _saved_coordinates(audit, cohort, scored)
    valid = {}
    for number in (number for number in folds if number not in invalid):
        valid[number] = _check_fold(audit, cohort, number, coordinates)
        site = audit.at(Code.SCORE, sources.path, number)
        _check_scores(site, study, valid[number].fits, scores[cohort.held_out(number)])
        if not audit.has_ablation:  # nothing else needs them, and they grow with the rows
            valid[number].fits.clear()
    return Fitted(valid, invalid, scored, scores)


def _check_scores(site: Site, study: Study, fits: dict[str, Fit], held_out: Floats) -> None:
    """The saved scores of a fold's held-out rows, which are the last rows of each fit."""
    for method, column in zip(study.comparison_methods, held_out.T, strict=True):
        whole, what = fits[method.name], f"score_{method.name}"
        fit = whole.of(slice(len(whole.names) - len(column), None))
        fit.check_scores(site, what, column, study)
        fit.check_ties(site, what, column)


def _expect_memory(audit: Audit, cohort: Cohort) -> None:
    """Refuse now if the largest kernel, design or completion cannot be held. They are held one at a time."""
    study, folds = audit.study, range(audit.study.protocol.splits.folds)
    most = max(len(cohort.references(number)) for number in folds)
    if study.format > 1:
        most = min(most, study.own.landmarks.past)
    audit.guard.expect(kernel_bytes(most), f"a kernel over {most:,} references")
    rows = max(len(cohort.references(number)) + len(cohort.held_out(number)) for number in folds)
    columns = max(map(design_width, study.comparison_methods))
    audit.guard.expect(rows * columns * cohort.features.itemsize, f"a design of {rows:,} rows and {columns:,} columns")
    rows = max(count(cohort.splits.trains[:, number]) for number in folds)
    columns = max(len(method.latent) for method in study.comparison_methods)
    audit.guard.expect(completion_bytes(rows, columns), f"a completion of {rows:,} rows and {columns:,} features")


def note_tied_directions(audit: Audit, fitted: Fitted) -> None:
    """V12, once every completion has been run."""
    tied = [
        str(number)
        for number, fold in fitted.valid.items()
        if any(decomposition.splits_a_tie for decomposition in fold.groundwork.decompositions.values())
    ]
    if tied:
        audit.limits.append(
            f"In {'fold' if len(tied) == 1 else 'folds'} {', '.join(tied)}, singular values tie at the rank of a "
            "completion. The protocol does not say which directions to keep, so another linear algebra library may "
            "give other scores."
        )


def _model_path(number: int) -> str:
    return f"comparison/models/fold_{number}.npz"


def _why_invalid(audit: Audit, cohort: Cohort, number: int) -> str | None:
    site, has_model = audit.at(Code.FOLD, _model_path(number), number), _model_path(number) in audit.folder.sizes
    if not has_enough_labels(cohort.labels[cohort.references(number)], audit.study.protocol.gates):
        if has_model:
            raise site.halt("the fold has too few labels to be valid, yet it was fitted")
        return "too_few_labels"
    if has_model:
        return None
    if not _solver_fails(audit, cohort, number):
        raise site.halt("the fold has enough labels and its solver converges, yet it has no model")
    return "solver_failed"


def _solver_fails(audit: Audit, cohort: Cohort, number: int) -> bool:
    """A claim of `solver_failed` is tested, since it could be used to throw away an unwelcome fold."""
    protocol = audit.study.protocol
    scaling = fit_scaling(cohort.features, cohort.splits.trains[:, number], protocol.scaling)
    fold = Fold(audit, cohort, number, Groundwork(*scaling))
    logistic = [method for method in audit.study.comparison_methods if method.ranker == "logistic"]
    designs = [fold.design(method, np.empty(0, np.int64))[0] for method in logistic]
    return any(LogisticLoss(rows, fold.labels, protocol.logistic).defeats_the_workers_solver() for rows in designs)


def saved_scores(audit: Audit, sources: SavedTable, cohort: Cohort, methods: list[Method], scored: Bools) -> Floats:
    """A table's scores, as rows by methods. They must be null in the invalid folds, and only there."""
    scores = sources.stack([f"score_{method.name}" for method in methods])
    site = audit.at(Code.SCORE, sources.path, clause="C3")
    for method, column in zip(methods, scores.T, strict=True):
        site.agree(f"having a score_{method.name}", ~np.isnan(column), scored, names=cohort.designations)
    return scores


def _check_fold(audit: Audit, cohort: Cohort, number: int, coordinates: dict[str, Floats]) -> ValidFold:
    methods = audit.study.comparison_methods
    with saved_arrays(audit, _model_path(number), number) as saved:
        saved.compare(Code.FOLD, "references", cohort.references(number), dtype="int64")
        fold = Fold(audit, cohort, number, _check_scaling(audit, cohort, number, saved))
        fold.complete(methods)
        _check_encodings(audit, fold, saved, coordinates)  # first, since the designs are made from them
        fits = {method.name: fold.check_method(method, saved) for method in methods}
    return ValidFold(fold.groundwork, fits)


def _check_scaling(audit: Audit, cohort: Cohort, number: int, saved: SavedArrays) -> Groundwork:
    """The scaling to go on with: the saved one where it agrees, since ties (C11) turn on its last bit."""
    own = fit_scaling(cohort.features, cohort.splits.trains[:, number], audit.study.protocol.scaling)
    tolerance, chosen = audit.study.tolerances.feature, []
    for name, expected in zip(("median", "scale"), own, strict=True):
        found = saved.take(Code.SCALING, name, expected.shape)
        agrees = saved.at(Code.SCALING).agree(name, found, expected, tolerance, relative=audit.study.format > 1)
        chosen.append(found if agrees else expected)
    median, scale = chosen
    return Groundwork(median, scale)


def _saved_coordinates(audit: Audit, cohort: Cohort, scored: Bools) -> dict[str, Floats]:
    """By method, as rows by axes. They must be null in the invalid folds, and only there."""
    methods = [method for method in audit.study.comparison_methods if method.latent]
    axes = {method.name: [f"{method.name}_{axis}" for axis in range(method.rank)] for method in methods}
    table = SavedTable(audit, COORDINATES, {"<method>_<axis>": list(chain(*axes.values()))})
    if not table.has_rows(Code.POPULATION, cohort.designations):
        raise Halt
    table.compare(audit.at(Code.SPLIT, COORDINATES), cohort.designations, {"fold": cohort.splits.fold})
    coordinates = {name: table.stack(columns) for name, columns in axes.items()}
    for name, values in coordinates.items():
        what, expected = f"having coordinates of {name}", np.broadcast_to(scored[:, None], values.shape)
        audit.at(Code.ENCODING, COORDINATES).agree(what, ~np.isnan(values), expected, names=cohort.designations)
    return coordinates


def _check_encodings(audit: Audit, fold: Fold, saved: SavedArrays, coordinates: dict[str, Floats]) -> None:
    site, held_out = audit.at(Code.ENCODING, COORDINATES, fold.number), slice(len(fold.references), None)
    for method in audit.study.comparison_methods:
        if method.latent:
            fold.check_embedding(method, saved)
            found, own = coordinates[method.name][fold.held_out], fold.coordinates(method)[held_out]
            what = f"a coordinate of {method.name}"
            site.agree(what, found, own, audit.study.tolerances.model, names=fold.names[held_out])
