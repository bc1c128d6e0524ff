"""AUC and average precision, within a fold and averaged over folds (B2, B3)."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np

from ..reading.cells import Floats, Ints
from ..rebuild.cohort import NEGATIVE, POSITIVE, Labels, count
from .reviews import Json, ratio


def discrimination(labels: Labels, scores: Floats | None) -> Json:
    """B2. Without scores, as in an invalid fold, there are only counts."""
    positive, negative = count(labels == POSITIVE), count(labels == NEGATIVE)
    counts = {"positive": positive, "negative": negative, "prevalence": ratio(positive, len(labels))}
    if scores is None or not positive or not negative:
        return counts | {"auc": None, "ap": None}
    return counts | {"auc": auc(labels, scores), "ap": average_precision(labels, scores)}


def _rows_at_each_score(labels: Labels, scores: Floats) -> tuple[Ints, Ints]:
    """How many positives, and how many negatives, have each distinct score, from the highest."""
    distinct, level = np.unique(-scores, return_inverse=True)
    positives = np.bincount(level[labels == POSITIVE], minlength=len(distinct))
    return positives, np.bincount(level[labels == NEGATIVE], minlength=len(distinct))


def auc(labels: Labels, scores: Floats) -> Fraction | None:
    """The share of positive-negative pairs in the right order, a tie counting half."""
    positives, negatives = _rows_at_each_score(labels, scores)
    negatives_below = negatives.sum() - negatives.cumsum()
    right, tied = int(positives @ negatives_below), int(positives @ negatives)
    return ratio(right + Fraction(tied, 2), int(positives.sum()) * int(negatives.sum()))


def average_precision(labels: Labels, scores: Floats) -> float:
    """The sum, over distinct scores from the highest, of the recall gained there times the precision there.

    It decides nothing, and as a fraction its denominator would grow with every row, so it is a real number.
    """
    positives, negatives = _rows_at_each_score(labels, scores)
    recall_gained, precision = positives / positives.sum(), positives.cumsum() / (positives + negatives).cumsum()
    return float(np.sum(recall_gained * precision))


def less(one: Any, other: Any) -> Any:
    """A difference that is null if either side is."""
    return None if one is None or other is None else one - other


def mean(values: Iterable[Fraction | float]) -> Fraction | None:
    listed = [Fraction(value) for value in values]
    return ratio(sum(listed), len(listed))


def assessment(train: Json, test: Json) -> Json:
    gaps = {f"{metric}_gap": less(train[metric], test[metric]) for metric in ("auc", "ap")}
    return {"train": train, "test": test} | gaps


def is_eligible(assessed: Json) -> bool:
    return assessed["auc_gap"] is not None


def macro(assessments: list[Json]) -> Json:
    eligible = list(filter(is_eligible, assessments))
    averages: Json = {"folds": len(eligible)}
    for metric in ("auc", "ap"):
        for side in ("train", "test"):
            averages[f"{side}_{metric}"] = mean(fold[side][metric] for fold in eligible)
        averages[f"{metric}_gap"] = mean(fold[f"{metric}_gap"] for fold in eligible)
    return averages
