"""Scores that the user supplied (U11). Nothing is fitted, so the saved scores must be exactly those."""

import numpy as np

from ..reading.cells import Floats
from .ranker import Ranker, SavedFit, Scores


def missing_last(feature: Floats) -> Floats:
    """A feature of all the rows as their scores: a row without it gets the largest double below all the others."""
    missing = np.isnan(feature)
    return np.where(missing, np.nextafter(feature[~missing].min(initial=np.inf), -np.inf), feature)


class GivenRanker(Ranker):
    """Its design is the one column of `missing_last`."""

    def confirm(self, fits: list[SavedFit], others: Floats) -> list[Scores]:
        scores = np.concatenate([self.references.design[:, 0], others[:, 0]])
        return [Scores(None, scores, tolerance=0, clause="U11") for _ in fits]
