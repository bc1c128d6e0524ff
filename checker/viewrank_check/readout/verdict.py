"""From the tallies to the verdict (C13 to C17, U14 to U17): each clause as it is written, in exact fractions.

Nothing here is tuned. This is the second opinion on the result, and a short cut could be the worker's mistake again.
"""

from fractions import Fraction

import numpy as np

from ..audit import Audit
from ..models.comparison import Fitted
from ..rebuild.cohort import NEGATIVE, POSITIVE, UNKNOWN, Cohort, count
from ..spec.protocol import exact
from ..spec.study import Study
from .intervals import Interval, Resamples, resample
from .reviews import Json, Reviews
from .tallies import Tally, difference, endpoint, positives, recovered


def judge(audit: Audit, cohort: Cohort, fitted: Fitted, reviews: Reviews) -> Json:
    """The verdict, with every field of the comparison's summary that leads to it or explains it."""
    protocol, tiles = audit.study.protocol, reviews.tallies(reviews.tile)
    min_gain = exact(protocol.gates.min_gain)
    [candidate], baselines = reviews.with_role("candidate"), reviews.with_role("baseline")
    defined = positives(tiles) > 0
    gain = endpoint(tiles, candidate, baselines) if defined else None
    resamples = resample(audit, "comparison", protocol.seeds.comparison, tiles)
    interval, bootstrap = resamples.interval(candidate, baselines), resamples.record()
    checks = adequacy(cohort, fitted, bootstrap["retained"], audit.study)
    judged: Json = {
        "differences": {name: difference(tiles, candidate, name) if defined else None for name in baselines},
        "endpoint": gain,
        "interval": interval,
        "bootstrap": bootstrap,
        "attainable": attainable(reviews.tallies(reviews.pool), baselines, min_gain),
        "adequacy": checks,
    } | decide(gain, interval, checks, min_gain)
    if audit.study.format == 1:
        return judged
    return judged | {
        "reason": reason(judged["verdict"], gain, judged["attainable"]["reaches_gate"]),
        "best_baseline": max(baselines, key=lambda name: recovered(tiles, name)),  # the first of equals
        "leads": [lead(resamples, candidate, name, min_gain) for name in baselines],
    }


def adequacy(cohort: Cohort, fitted: Fitted, retained_draws: int, study: Study) -> list[Json]:
    """The table of C15, or of U16."""

    def at_least(check: str, value: int, limit: int) -> Json:
        return {"check": check, "value": value, "limit": limit, "met": value >= limit}

    def at_most(check: str, value: int, limit: int) -> Json:
        return {"check": check, "value": value, "limit": limit, "met": value <= limit}

    gates, labelled, positive = study.protocol.gates, cohort.labels != UNKNOWN, cohort.labels == POSITIVE
    if study.format == 1:
        spread = [
            at_least("labelled_tiles", len(set(cohort.splits.tile[labelled].tolist())), gates.min_tiles),
            at_least("retained_draws", retained_draws, gates.min_retained_draws),
        ]
    else:
        shared = [cohort.features[:, feature] for view in study.shared_views for feature in study.views[view]]
        spread = [
            at_least("positive_tiles", len(set(cohort.splits.tile[positive].tolist())), gates.min_tiles),
            at_least("observed_features", sum(not np.isnan(values[labelled]).all() for values in shared), 1),
        ]
    return [
        at_least("positives", count(positive), gates.min_positives),
        at_least("negatives", count(cohort.labels == NEGATIVE), gates.min_negatives),
        *spread,
        at_most("unscored_labelled", count(labelled & ~fitted.scored), 0),
        at_most("invalid_populated_folds", sum(len(cohort.held_out(fold)) > 0 for fold in fitted.invalid), 0),
    ]


def gate(gain: Fraction | None, interval: Interval, min_gain: Fraction) -> tuple[bool, bool]:
    """The two conditions of C16."""
    return gain is not None and gain >= min_gain, interval is not None and interval[0] > 0


def decide(gain: Fraction | None, interval: Interval, checks: list[Json], min_gain: Fraction) -> Json:
    """C16."""
    gain_met, interval_met = gate(gain, interval, min_gain)
    if not all(check["met"] for check in checks):
        verdict = "insufficient_evidence"
    elif gain_met and interval_met:
        verdict = "supported"
    else:
        verdict = "no_gain_demonstrated"
    return {"gate": {"min_gain": min_gain, "gain_met": gain_met, "interval_met": interval_met}, "verdict": verdict}


def attainable(pools: list[Tally], baselines: list[str], min_gain: Fraction) -> Json:
    """C17: what a perfect ranker would have scored."""
    perfect = sum(min(pool.reviews, pool.positives) for pool in pools)
    if not positives(pools):
        return {"recovered": perfect, "endpoint": None, "reaches_gate": None}
    most = Fraction(perfect - max(recovered(pools, baseline) for baseline in baselines), positives(pools))
    return {"recovered": perfect, "endpoint": most, "reaches_gate": most >= min_gain}


def reason(verdict: str, gain: Fraction | None, reaches_gate: bool | None) -> str | None:
    """U17: why no gain was demonstrated."""
    if verdict != "no_gain_demonstrated":
        return None
    if gain is not None and gain < 0:
        return "behind"
    return "too_close" if reaches_gate else "out_of_reach"


def lead(resamples: Resamples, candidate: str, baseline: str, min_gain: Fraction) -> Json:
    """U17: the candidate against one baseline."""
    gain = difference(resamples.tiles, candidate, baseline) if positives(resamples.tiles) else None
    interval = resamples.interval(candidate, [baseline])
    return {"baseline": baseline, "gain": gain, "interval": interval, "met": all(gate(gain, interval, min_gain))}
