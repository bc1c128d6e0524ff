"""What a reader must know beside a user's verdict: baselines near chance, leaks and loosened splits (U18, U19, V6)."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from viewrank.arrays import Codes, Floats, Ints, count
from viewrank.spec.own_study import Loosened
from viewrank.spec.protocol import Protocol, SplitRule, exact
from viewrank.study.cohort import POSITIVE, UNKNOWN, Cohort
from viewrank.study.folds import has_enough_labels
from viewrank.study.metrics import average, measure
from viewrank.study.reviews import Reviews, rows_by_number
from viewrank.study.summaries import Blocks, Leak


def held_out_auc(scores: Floats, labels: Codes, fold: Ints) -> Fraction | None:
    folds = rows_by_number(fold, np.isfinite(scores) & (labels != UNKNOWN))
    return average(measure(labels[rows], scores[rows]).auc for _, rows in folds)


def near_chance(reviews: Reviews, recovered: int, aucs: list[Fraction | None], protocol: Protocol) -> bool:
    """`recovered` is the best baseline's count, and `aucs` are all the baselines'."""
    expected = variance = Fraction(0)
    for _, rows in rows_by_number(reviews.pool, reviews.scored & (reviews.labels != UNKNOWN)):
        share, looks = Fraction(count(reviews.labels[rows] == POSITIVE), len(rows)), count(reviews.of_cohort[0, rows])
        expected, variance = expected + looks * share, variance + looks * share * (1 - share)
    rule = protocol.cautions
    by_count = max(recovered - expected, Fraction(0)) ** 2 <= exact(rule.chance_deviations) ** 2 * variance
    return expected > 0 and (by_count or not any(auc is not None and auc >= exact(rule.chance_auc) for auc in aucs))


def loosened_splits(blocks: Blocks, rule: SplitRule) -> Iterator[Loosened]:
    """More blocks, or a thinner buffer, treat neighbours as independent when they may not be."""
    if blocks.standard_count is None or blocks.count > blocks.standard_count:
        key = "tile_width_deg" if rule.tile_width_deg else "healpix_order"
        yield Loosened(f"splits.{key}", getattr(rule, key), None)
    if blocks.buffer_deg < (blocks.standard_buffer_deg or 0):
        yield Loosened("splits.buffer_deg", blocks.buffer_deg, blocks.standard_buffer_deg)


def likely_leaks(cohort: Cohort, protocol: Protocol) -> Iterator[Leak]:
    """A feature that sorts the labels by itself, by its value or by merely being there, was probably made from them."""
    labelled = np.flatnonzero(cohort.labels != UNKNOWN)
    labels, limit = cohort.labels[labelled], exact(protocol.cautions.leak_auc)

    def separation(values: Floats) -> Fraction | None:
        known = ~np.isnan(values)
        auc = measure(labels[known], values[known]).auc if has_enough_labels(labels[known], protocol.gates) else None
        return auc if auc is not None and max(auc, 1 - auc) >= limit else None

    for name, column in zip(protocol.feature_names, cohort.features.T, strict=True):
        values = column[labelled]
        if (auc := separation(values)) is not None:
            yield Leak(name, "value", float(auc))
        elif (auc := separation(1.0 - np.isnan(values))) is not None:
            yield Leak(name, "presence", float(auc))
