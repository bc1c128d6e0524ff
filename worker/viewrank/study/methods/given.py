"""Scores that the user supplies. Nothing is fitted, so nothing about their training can be checked (U11)."""

import numpy as np

from viewrank.arrays import Arrays, Codes, Floats, Ints
from viewrank.spec.protocol import Method
from viewrank.study.methods.base import Learner, Ranker


class GivenRanker(Ranker):
    def score(self, queries: Floats) -> Floats:
        return queries[:, 0]

    def save(self) -> Arrays:
        return {}


class Given(Learner):
    takes_gaps = True

    @staticmethod
    def unscaled(features: Floats, rows: Ints, columns: list[int]) -> Floats:
        """A row without a score comes last. Leaving it out would let a method choose the rows that it is judged on."""
        scores = features[:, columns]
        return np.where(np.isnan(scores[rows]), np.nextafter(np.nanmin(scores), -np.inf), scores[rows])

    def fit(self, labels: Codes, method: Method) -> Ranker:
        return GivenRanker()

    def load(self, saved: Arrays) -> Ranker:
        return GivenRanker()
