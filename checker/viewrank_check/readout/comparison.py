"""The comparison's summary, rebuilt whole: endpoint, interval, adequacy, verdict and strata (C13 to C19)."""

from collections.abc import Callable, Iterator
from fractions import Fraction

import numpy as np

from ..audit import Audit
from ..custody.inputs import Inputs
from ..custody.records import COMPARISON_SUMMARY
from ..custody.tables import SavedTable
from ..findings import Code
from ..models.comparison import Fitted
from ..rebuild.cells import Bools, Floats
from ..rebuild.cohort import NEGATIVE, POSITIVE, UNKNOWN, Cohort, count
from ..spec.protocol import Gates, exact
from ..spec.study import Study
from .bootstrap import Resamples, check_draws
from .published import check_published
from .reviews import Json, Reviews, check_reviews, ratio, rows_by_tile
from .summaries import check_summary, common_fields

CODES = {
    "differences": Code.ENDPOINT,
    "endpoint": Code.ENDPOINT,
    "attainable": Code.ENDPOINT,
    "bootstrap": Code.INTERVAL,
    "interval": Code.INTERVAL,
    "adequacy": Code.ADEQUACY,
    "gate": Code.VERDICT,
    "verdict": Code.VERDICT,
}


def check_readout(audit: Audit, cohort: Cohort, fitted: Fitted, sources: SavedTable, inputs: Inputs) -> None:
    study, protocol = audit.study, audit.study.protocol
    reviews = check_reviews(audit, sources, cohort, study.comparison_methods, fitted.saved_scores, fitted.scored)
    resamples = check_draws(audit, "comparison/draws.npz", protocol.seeds.comparison, reviews)
    tiles = rows_by_tile(cohort.splits.tile, np.ones(len(cohort.labels), dtype=bool))
    summary = _gains(reviews, resamples, exact(protocol.gates.min_gain))
    summary["adequacy"] = _adequacy(cohort, fitted, resamples, protocol.gates)
    summary |= decide(summary["endpoint"], summary["interval"], summary["adequacy"], exact(protocol.gates.min_gain))
    summary |= common_fields(audit, "comparison", inputs.source, reviews) | {
        "methods": reviews.loads(),
        "folds": [_fold(cohort, number, fitted, reviews) for number in range(protocol.splits.folds)],
        "tiles": [
            {"tile": tile, "counts": reviews.census(rows), "methods": reviews.loads(rows)}
            for tile, rows in tiles.items()
        ],
        "strata": list(_strata(cohort, reviews, study)),
        "covariates": list(_covariates(cohort, study)),
    }
    check_summary(audit, COMPARISON_SUMMARY, summary, CODES, "C19")
    if inputs.source == "arrays":
        check_published(audit, cohort, fitted, inputs)
    audit.verdict, audit.counts = summary["verdict"], summary["counts"]


def _gains(reviews: Reviews, resamples: Resamples, min_gain: Fraction) -> Json:
    [candidate], baselines = reviews.with_role("candidate"), reviews.with_role("baseline")
    recovered, positives = reviews.recovered(), reviews.positives()
    best_baseline = max(recovered[index] for index in baselines)
    perfect = sum(
        min(count(reviews.of_cohort[rows, 0]), reviews.positives(rows)) for rows in reviews.cohort_tiles.values()
    )
    attainable = ratio(perfect - best_baseline, positives)
    drawn = resamples.recovered
    return {
        "differences": {
            reviews.methods[index].name: ratio(recovered[candidate] - recovered[index], positives)
            for index in baselines
        },
        "endpoint": ratio(recovered[candidate] - best_baseline, positives),
        "attainable": {
            "recovered": perfect,
            "endpoint": attainable,
            "reaches_gate": None if attainable is None else attainable >= min_gain,
        },
        "bootstrap": resamples.record,
        "interval": resamples.interval(drawn[:, candidate] - drawn[:, baselines].max(axis=1)),
    }


def _adequacy(cohort: Cohort, fitted: Fitted, resamples: Resamples, gates: Gates) -> list[Json]:
    labelled = cohort.labels != UNKNOWN
    at_least = {
        "positives": (count(cohort.labels == POSITIVE), gates.min_positives),
        "negatives": (count(cohort.labels == NEGATIVE), gates.min_negatives),
        "labelled_tiles": (len(np.unique(cohort.splits.tile[labelled])), gates.min_tiles),
        "retained_draws": (len(resamples.positives), gates.min_retained_draws),
    }
    none_of = {
        "unscored_labelled": count(labelled & ~fitted.scored),
        "invalid_populated_folds": len(np.unique(cohort.splits.fold[~fitted.scored])),
    }
    return [
        *(
            {"check": name, "value": value, "limit": low, "met": value >= low}
            for name, (value, low) in at_least.items()
        ),
        *({"check": name, "value": value, "limit": 0, "met": value == 0} for name, value in none_of.items()),
    ]


def decide(
    endpoint: Fraction | None, interval: list[Fraction] | None, adequacy: list[Json], min_gain: Fraction
) -> Json:
    gain_met = endpoint is not None and endpoint >= min_gain
    interval_met = interval is not None and interval[0] > 0
    if not all(check["met"] for check in adequacy):
        verdict = "insufficient_evidence"
    else:
        verdict = "supported" if gain_met and interval_met else "no_gain_demonstrated"
    return {"gate": {"min_gain": min_gain, "gain_met": gain_met, "interval_met": interval_met}, "verdict": verdict}


def _fold(cohort: Cohort, number: int, fitted: Fitted, reviews: Reviews) -> Json:
    trains, labels = cohort.splits.trains[:, number], cohort.labels[cohort.references(number)]
    return {
        "fold": number,
        "held_out": reviews.census(cohort.held_out(number)),
        "training": count(trains),
        "buffered": count(~trains & (cohort.splits.fold != number)),
        "training_positive": count(labels == POSITIVE),
        "training_negative": count(labels == NEGATIVE),
        "invalid": fitted.invalid.get(number),
    }


def _strata(cohort: Cohort, reviews: Reviews, study: Study) -> Iterator[Json]:
    def strata(kind: str, name: str, median: float | None, **levels: Bools) -> Iterator[Json]:
        for level, members in levels.items():
            rows = np.flatnonzero(members)
            contents = {"counts": reviews.census(rows), "methods": reviews.loads(rows)}
            yield {"kind": kind, "name": name, "level": level, "median": median} | contents

    missing = np.isnan(cohort.features)
    for name, columns in study.views.items():
        absent = np.asarray(missing[:, columns].all(axis=1))
        yield from strata("view", name, None, present=~absent, missing=absent)
    for name in study.protocol.stratify_by:
        values = cohort.features[:, study.features.index(name)]
        absent = np.isnan(values)
        median = None if absent.all() else float(np.median(values[~absent]))
        low = values <= (np.nan if median is None else median)
        yield from strata("feature", name, median, low=low, high=~low & ~absent, missing=absent)


def _covariates(cohort: Cohort, study: Study) -> Iterator[Json]:
    statistics: dict[str, Callable[[Floats], float]] = {"mean": np.mean, "minimum": np.min, "maximum": np.max}
    for name in study.protocol.bypass:
        column = cohort.features[:, study.features.index(name)]
        for rows, members in (("labelled", cohort.labels != UNKNOWN), ("unknown", cohort.labels == UNKNOWN)):
            values = column[members & ~np.isnan(column)]
            described = {
                key: float(statistic(values)) if len(values) else None for key, statistic in statistics.items()
            }
            yield {"feature": name, "rows": rows, "observed": len(values)} | described
