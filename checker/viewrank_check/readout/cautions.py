"""What a format-2 summary says beside its verdict: what each ranker had, weak baselines, and leaks (U17 to U19)."""

from collections.abc import Iterator
from dataclasses import asdict
from fractions import Fraction

import numpy as np

from ..audit import Audit
from ..models.comparison import Fitted, has_enough_labels
from ..reading.cells import Floats
from ..rebuild.cohort import UNKNOWN, Cohort, Labels
from ..spec.own_keys import Cautions
from ..spec.protocol import Gates, exact
from ..spec.study import Study
from .metrics import auc, mean
from .reviews import Json, Reviews
from .tallies import Tally, positives, recovered


def caution_fields(audit: Audit, cohort: Cohort, fitted: Fitted, reviews: Reviews) -> Json:
    study, rules = audit.study, audit.study.own.cautions
    assert cohort.blocks is not None
    rankers = list(_rankers(cohort, fitted, study))
    aucs = {ranker["name"]: ranker["auc"] for ranker in rankers if ranker["role"] == "baseline"}
    return {
        "rankers": rankers,
        "baselines_given": {view: len(study.views[view]) for view in study.shared_views},
        "near_chance": is_near_chance(reviews.tallies(cohort.splits.fold), aucs, rules),
        "likely_leaks": list(_likely_leaks(cohort, study, rules)),
        "loosened": audit.loosened,
        "blocks": asdict(cohort.blocks),
    }


def _rankers(cohort: Cohort, fitted: Fitted, study: Study) -> Iterator[Json]:
    labelled = cohort.labels != UNKNOWN
    tested = [np.flatnonzero(labelled & (cohort.splits.fold == fold)) for fold in fitted.valid]
    for method, scores in zip(study.comparison_methods, fitted.saved_scores.T, strict=True):
        by_fold = [auc(cohort.labels[rows], scores[rows]) for rows in tested]
        yield {
            "name": method.name,
            "role": method.role,
            "ranker": method.ranker,
            "features": len({*method.latent, *method.values}),
            "trained_on": method.trained_on,
            "auc": mean(value for value in by_fold if value is not None),
        }


def is_near_chance(folds: list[Tally], baseline_aucs: dict[str, Fraction | None], rules: Cautions) -> bool:
    """U18. Both sides of its first test are squared, so that it too is exact."""
    if not positives(folds):
        return False
    shares = [(fold.reviews, Fraction(fold.positives, fold.rows)) for fold in folds]
    expected, variance = sum(r * p for r, p in shares), sum(r * p * (1 - p) for r, p in shares)
    excess = max(recovered(folds, baseline) for baseline in baseline_aucs) - expected
    finds_few = excess <= 0 or excess**2 <= exact(rules.chance_deviations) ** 2 * variance
    return finds_few or not any(area is not None and area >= exact(rules.chance_auc) for area in baseline_aucs.values())


def _likely_leaks(cohort: Cohort, study: Study, rules: Cautions) -> Iterator[Json]:
    labelled = np.flatnonzero(cohort.labels != UNKNOWN)
    for name, values in zip(study.features, cohort.features.T, strict=True):
        if found := leak(values[labelled], cohort.labels[labelled], study.protocol.gates, exact(rules.leak_auc)):
            yield {"feature": name} | found


def leak(values: Floats, labels: Labels, gates: Gates, limit: Fraction) -> Json | None:
    """U19: whether a feature of the labelled rows all but gives their labels, by its value or by its presence."""
    observed = ~np.isnan(values)
    for by, among, scores in (("value", labels[observed], values[observed]), ("presence", labels, observed * 1.0)):
        area = auc(among, scores) if has_enough_labels(among, gates) else None
        if area is not None and (area >= limit or area <= 1 - limit):
            return {"by": by, "auc": area}
    return None
