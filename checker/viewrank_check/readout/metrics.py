"""AUC and average precision, within a fold and averaged over folds (B2, B3)."""

import math
from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

from ..reading.cells import Floats
from ..rebuild.cohort import NEGATIVE, POSITIVE, Labels, count
from .reviews import Json, ratio

RowsAtScore = Counter[float]  # how many rows of one class have each distinct score


def discrimination(labels: Labels, scores: Floats | None) -> Json:
    """B2. Without scores, as in an invalid fold, there are only counts."""
    positive, negative = count(labels == POSITIVE), count(labels == NEGATIVE)
    counts = {"positive": positive, "negative": negative, "prevalence": ratio(positive, len(labels))}
    if scores is None or not positive or not negative:
        return counts | {"auc": None, "ap": None}
    positives, negatives = Counter(scores[labels == POSITIVE].tolist()), Counter(scores[labels == NEGATIVE].tolist())
    return counts | {"auc": auc(positives, negatives), "ap": average_precision(positives, negatives)}


def auc(positives: RowsAtScore, negatives: RowsAtScore) -> Fraction:
    """The share of positive-negative pairs in the right order, a tie counting half."""
    right = tied = negatives_below = 0
    for score in sorted(positives.keys() | negatives.keys()):
        right += positives[score] * negatives_below
        tied += positives[score] * negatives[score]
        negatives_below += negatives[score]
    return (right + Fraction(tied, 2)) / (positives.total() * negatives.total())


def average_precision(positives: RowsAtScore, negatives: RowsAtScore) -> float:
    """The sum, over distinct scores from the highest, of the recall gained there times the precision there.

    It decides nothing, and as a fraction its denominator would grow with every row, so it is a real number.
    """
    all_positives, found, passed, terms = positives.total(), 0, 0, []
    for score in sorted(positives.keys() | negatives.keys(), reverse=True):
        found += positives[score]
        passed += positives[score] + negatives[score]
        recall_gained, precision = positives[score] / all_positives, found / passed
        terms.append(recall_gained * precision)
    return math.fsum(terms)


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
