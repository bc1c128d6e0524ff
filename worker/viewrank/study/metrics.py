"""ROC AUC and average precision, within one fold at a time (B2, B3)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from statistics import mean

import numpy as np

from viewrank.arrays import Codes, Floats, count
from viewrank.study.cohort import POSITIVE
from viewrank.study.reviews import as_float, ratio
from viewrank.study.summaries import Assessment, Discrimination, Macro


@dataclass(frozen=True)
class Metrics:
    """AUC is exact, since the diagnosis compares differences of it with thresholds."""

    positive: int
    negative: int
    auc: Fraction | None = None
    ap: Fraction | None = None

    def record(self) -> Discrimination:
        prevalence = as_float(ratio(self.positive, self.positive + self.negative))
        return Discrimination(self.positive, self.negative, prevalence, as_float(self.auc), as_float(self.ap))


def measure(labels: Codes, scores: Floats | None) -> Metrics:
    """Without scores, or without both classes, there are only the counts.

    >>> tied = measure(np.array([1, 0, 1, 0]), np.array([3.0, 2.0, 2.0, 1.0]))
    >>> tied.auc, round(float(tied.ap), 4)
    (Fraction(7, 8), 0.8333)
    """
    positive = labels == POSITIVE
    positives, negatives = count(positive), count(~positive)
    if scores is None or not positives or not negatives:
        return Metrics(positives, negatives)
    hits, misses = np.sort(scores[positive]), np.sort(scores[~positive])
    beaten, beaten_or_tied = np.searchsorted(misses, hits, "left"), np.searchsorted(misses, hits, "right")
    hits_so_far = positives - np.searchsorted(hits, hits, "left")
    precision = hits_so_far / (hits_so_far + negatives - beaten)
    auc = Fraction(int(beaten.sum() + beaten_or_tied.sum()), 2 * positives * negatives)
    return Metrics(positives, negatives, auc, Fraction(float(precision.mean())))


def percentile_among(scores: Floats, ascending: Floats, slack: float = 0.0) -> Floats:
    """Each score's place among a fold's, from 0 to 100, with those equal to within `slack` counting half (V13).

    >>> percentile_among(np.array([2.0, 9.0]), np.array([1.0, 2.0, 2.0, 3.0])).tolist()
    [50.0, 100.0]
    """
    twice = np.searchsorted(ascending, scores - slack, "left") + np.searchsorted(ascending, scores + slack, "right")
    return np.asarray(50 * twice / len(ascending) if len(ascending) else scores * np.nan)


def difference(first: Fraction | None, second: Fraction | None) -> Fraction | None:
    return None if first is None or second is None else first - second


def average(values: Iterable[Fraction | None]) -> Fraction | None:
    known = [value for value in values if value is not None]
    return mean(known) if known else None


@dataclass(frozen=True)
class Fit:
    """A model's metrics on the labels that it was fitted to, and on the held-out ones."""

    train: Metrics
    test: Metrics

    @property
    def auc_gap(self) -> Fraction | None:
        return difference(self.train.auc, self.test.auc)

    @property
    def ap_gap(self) -> Fraction | None:
        return difference(self.train.ap, self.test.ap)

    @property
    def eligible(self) -> bool:
        return self.auc_gap is not None

    def record(self) -> Assessment:
        return Assessment(self.train.record(), self.test.record(), as_float(self.auc_gap), as_float(self.ap_gap))


def macro_average(folds: Sequence[Fit]) -> Fit:
    """The mean over eligible folds. Their scores are not aligned, so they are never pooled."""

    def mean_of(sides: list[Metrics]) -> Metrics:
        positive, negative = sum(side.positive for side in sides), sum(side.negative for side in sides)
        return Metrics(positive, negative, average(side.auc for side in sides), average(side.ap for side in sides))

    eligible = [fit for fit in folds if fit.eligible]
    return Fit(mean_of([fit.train for fit in eligible]), mean_of([fit.test for fit in eligible]))


def macro_record(folds: Sequence[Fit]) -> Macro:
    macro = macro_average(folds).record()
    return Macro(
        folds=sum(fit.eligible for fit in folds),
        train_auc=macro.train.auc,
        test_auc=macro.test.auc,
        auc_gap=macro.auc_gap,
        train_ap=macro.train.ap,
        test_ap=macro.test.ap,
        ap_gap=macro.ap_gap,
    )
