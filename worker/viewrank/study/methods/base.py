"""What every kind of ranker offers: a learner fits or loads a ranker, and a ranker scores rows and is saved."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from viewrank.arrays import Arrays, Codes, Floats, Ints, cells_of
from viewrank.errors import ViewrankError
from viewrank.spec.protocol import Method, Protocol
from viewrank.study.cohort import POSITIVE


class SolverFailed(ViewrankError):
    """A fit stopped away from its optimum. There is no retry: a comparison's fold is invalid, and an ablation stops."""


class Ranker(ABC):
    @abstractmethod
    def score(self, queries: Floats) -> Floats:
        """One number for each row. Higher means more like the positives."""

    @abstractmethod
    def save(self) -> Arrays:
        """Plain arrays, from which the learner's `load` makes this ranker again."""


class Learner(ABC):
    """Holds the labelled training rows' inputs, so that work which needs no label is done once for many fits."""

    takes_gaps: ClassVar[bool] = False  # then it is given `unscaled` values, with NaN for a gap

    def __init__(self, training: Floats, protocol: Protocol, hash_rank: Ints | None = None) -> None:
        self.training, self.protocol = training, protocol
        self.hash_rank = np.arange(len(training)) if hash_rank is None else hash_rank

    @staticmethod
    def unscaled(features: Floats, rows: Ints, columns: list[int]) -> Floats:
        return cells_of(features, rows, columns)

    @abstractmethod
    def fit(self, labels: Codes, method: Method) -> Ranker: ...

    @abstractmethod
    def load(self, saved: Arrays) -> Ranker: ...

    def fit_shuffles(self, shuffled: Codes, method: Method) -> Sequence[Ranker]:
        """A fit to each row of `shuffled`. A kind overrides this and `score_each` only to share work among them."""
        return [self.fit(labels, method) for labels in shuffled]

    def score_each(self, rankers: Sequence[Ranker], queries: Floats) -> Floats:
        """Queries x rankers, which must all be this learner's."""
        return np.column_stack([ranker.score(queries) for ranker in rankers])


def class_weights(labels: Codes) -> Floats:
    """Each class weighs the same in all (C8).

    >>> class_weights(np.array([1, 0, 0, 0, 0])).tolist()
    [2.5, 0.625, 0.625, 0.625, 0.625]
    """
    return len(labels) / (2.0 * np.bincount(labels)[labels])


def signs(labels: Codes) -> Floats:
    return np.where(labels == POSITIVE, 1.0, -1.0)
