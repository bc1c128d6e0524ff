"""AUC and average precision, within a fold and averaged over folds (B2, B3)."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np

from ..rebuild.cells import Floats
from ..rebuild.cohort import POSITIVE, Labels
from .reviews import Json, ratio


def discrimination(labels: Labels, scores: Floats | None) -> Json:
    """Without scores, as in an invalid fold, there are only counts."""
    is_positive = labels == POSITIVE
    positives, negatives = int(is_positive.sum()), int((~is_positive).sum())
    auc = ap = None
    if scores is not None and positives and negatives:
        hits, misses = np.sort(scores[is_positive]), np.sort(scores[~is_positive])
        below, not_above = (np.searchsorted(misses, hits, side=side) for side in ("left", "right"))
        auc = Fraction(int(below.sum() + not_above.sum()), 2 * positives * negatives)
        # Each positive adds 1/positives of recall, at the precision of all that scores at least as high.
        hits_so_far = positives - np.searchsorted(hits, hits, side="left")
        ap = float(np.mean(hits_so_far / (hits_so_far + negatives - below)))
    prevalence = ratio(positives, len(labels))
    return {"positive": positives, "negative": negatives, "prevalence": prevalence, "auc": auc, "ap": ap}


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
