"""Class-balanced gradient-boosted trees, which take gaps as they are (U13; Friedman 2001).

scikit-learn grows them, on bins that the spec defines, and they are kept as plain arrays in heap order.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from viewrank.arrays import Arrays, Codes, Flags, Floats, blocks
from viewrank.spec.protocol import Method
from viewrank.study.methods.base import Learner, Ranker, class_weights

LEAF, UNREACHED = -1, -2


@dataclass(frozen=True)
class TreesRanker(Ranker):
    """Each array is rounds x nodes. Node i has the children 2i + 1 and 2i + 2."""

    feature: NDArray[np.int32]
    threshold: Floats
    missing_left: Flags
    value: Floats

    def score(self, queries: Floats) -> Floats:
        """Walks every tree at once, a level at a time. Past a leaf a row keeps going left, and keeps its value."""
        rounds, nodes = self.feature.shape
        # A gap is read from one of two copies of the row: as infinity to go right, or as minus infinity to go left.
        is_split = self.feature >= 0
        column = np.where(is_split, self.feature + queries.shape[1] * self.missing_left, 0).ravel()
        limit = np.where(is_split, np.minimum(self.threshold, np.finfo(float).max), np.inf).ravel()
        value, roots = self._values_at_the_bottom().ravel(), nodes * np.arange(rounds)[:, None]
        scores = np.empty(len(queries))
        for rows in blocks(len(queries), 2 * rounds):
            gaps = np.isnan(queries[rows])
            cells = np.hstack([np.where(gaps, np.inf, queries[rows]), np.where(gaps, -np.inf, queries[rows])])
            starts, node, step = cells.shape[1] * np.arange(len(cells)), roots, 1 - roots
            for _ in range(nodes.bit_length() - 1):
                node = 2 * node + step + (cells.take(starts + column.take(node)) > limit.take(node))
            scores[rows] = value.take(node).cumsum(axis=0)[-1]  # in order, however many rows there are
        return scores

    def save(self) -> Arrays:
        return dict(vars(self))

    def _values_at_the_bottom(self) -> Floats:
        value = self.value.copy()
        for node in range(value.shape[1] // 2):
            value[:, 2 * node + 1] += value[:, node]
        return value


class Trees(Learner):
    takes_gaps = True

    def fit(self, labels: Codes, method: Method) -> TreesRanker:
        from sklearn.ensemble import HistGradientBoostingClassifier  # 50 MiB, which the frozen study has no room for

        rule = self.protocol.trees
        booster = HistGradientBoostingClassifier(
            learning_rate=rule.rate,
            max_iter=rule.rounds,
            max_leaf_nodes=None,
            max_depth=rule.depth,
            min_samples_leaf=rule.min_leaf_rows,
            l2_regularization=rule.penalty,
            max_bins=rule.bins,
            early_stopping=False,
            random_state=0,
        ).fit(self._bins(), labels, class_weights(labels))
        shape = rule.rounds, 2 ** (rule.depth + 1) - 1
        ranker = TreesRanker(
            np.full(shape, UNREACHED, np.int32), np.zeros(shape), np.zeros(shape, bool), np.zeros(shape)
        )
        for number, (tree,) in enumerate(booster._predictors):  # it has no public way to its trees
            self._copy(tree.nodes, ranker, number)
        return ranker

    def load(self, saved: Arrays) -> TreesRanker:
        return TreesRanker(saved["feature"], saved["threshold"], saved["missing_left"], saved["value"])

    @cached_property
    def _thresholds(self) -> list[Floats]:
        return [thresholds_of(column, self.protocol.trees.bins) for column in self.training.T]

    def _bins(self) -> Floats:
        """Few enough for the library to keep each apart. A column that is all gaps is given as a constant."""
        bins = np.zeros(self.training.shape, order="F")
        for column, thresholds, own in zip(self.training.T, self._thresholds, bins.T, strict=True):
            if not (gaps := np.isnan(column)).all():
                own[:] = np.where(gaps, np.nan, np.searchsorted(thresholds, column))
        return bins

    def _copy(self, nodes: NDArray[Any], ranker: TreesRanker, tree: int) -> None:
        fields = ["is_leaf", "value", "feature_idx", "num_threshold", "missing_go_to_left", "left", "right"]
        theirs, waiting = nodes[fields].tolist(), [(0, 0)]
        for source, node in waiting:
            is_leaf, value, column, between_bins, missing_left, left, right = theirs[source]
            if is_leaf:
                ranker.feature[tree, node], ranker.value[tree, node] = LEAF, value
            else:
                thresholds = self._thresholds[column]
                ranker.feature[tree, node], ranker.missing_left[tree, node] = column, missing_left
                ranker.threshold[tree, node] = thresholds[int(min(between_bins, len(thresholds) - 1))]
                waiting += [(left, 2 * node + 1), (right, 2 * node + 2)]


def thresholds_of(column: Floats, bins: int) -> Floats:
    """Midway between neighbouring values: all of them if they are few, and otherwise those at the quantiles.

    >>> thresholds_of(np.array([4.0, 1.0, np.nan, 2.0, 2.0]), 255).tolist()
    [1.5, 3.0, inf]
    >>> thresholds_of(np.arange(9.0), 3).tolist()
    [3.5, 6.5, inf]
    """
    observed = np.sort(column[~np.isnan(column)])
    distinct = np.unique(observed)
    cuts = np.arange(len(distinct))
    if len(distinct) > bins:
        cuts = np.unique(np.searchsorted(distinct, observed[np.arange(1, bins) * len(observed) // bins]))
    cuts = cuts[cuts < len(distinct) - 1]
    return np.append(distinct[cuts] / 2 + distinct[cuts + 1] / 2, np.inf)
