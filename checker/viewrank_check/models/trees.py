"""Boosted trees (U13; Friedman 2001, Annals of Statistics 29, 1189), confirmed without growing any.

Each saved tree is walked. The references in its leaves then show whether each leaf has the right value, and whether
any node passed over a better split. So no tree library is trusted, and its choice among equal splits does not matter.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.special import expit

from ..findings import Code
from ..reading.cells import Bools, Floats, Ints
from ..rebuild.cohort import POSITIVE
from ..site import Site
from ..spec.own_keys import Trees
from .ranker import Ranker, SavedFit, Scores, class_weights

LEAF, UNREACHED = -1, -2  # in place of a split's column
CURVATURE_DOUBT = 1e-5  # an H within this share of the least permitted may count either way

Sums = Floats  # G, H and the number of references, along the first axis


def thresholds_of(column: Floats, bins: int) -> Floats:
    """The thresholds that a column of the references offers, ascending."""
    values = np.sort(column[~np.isnan(column)])
    distinct = np.unique(values)
    cuts = distinct if len(distinct) <= bins else np.unique(values[np.arange(1, bins) * len(values) // bins])
    cuts = cuts[cuts < distinct.max(initial=-np.inf)]
    return np.append(cuts / 2 + distinct[np.searchsorted(distinct, cuts, side="right")] / 2, np.inf)


@cache
def descent(nodes: int) -> Floats:
    """Nodes by nodes: 1 where the second is the first or lies beneath it."""
    beneath = np.eye(nodes)
    for node in range(nodes - 1, 0, -1):
        beneath[(node - 1) // 2] += beneath[node]
    return beneath


@dataclass(frozen=True)
class Tree:
    feature: Ints
    threshold: Floats
    missing_left: Bools
    value: Floats

    def leaf_of(self, design: Floats) -> Ints:
        """The leaf at which each row arrives. This is quickest when the design is stored column by column."""
        leaves = np.empty(len(design), np.int64)
        waiting = [(0, np.arange(len(design)))]
        while waiting:
            node, rows = waiting.pop()
            if self.feature[node] == LEAF:
                leaves[rows] = node
                continue
            values, threshold = design[:, self.feature[node]].take(rows), self.threshold[node]
            left = (values <= threshold) | np.isnan(values) if self.missing_left[node] else values <= threshold
            waiting += [(2 * node + 1, rows.compress(left)), (2 * node + 2, rows.compress(~left))]
        return leaves


class BinnedColumn:
    """A design column of the references, with each row binned by the first threshold that sends it left."""

    def __init__(self, values: Floats, bins: int) -> None:
        self.thresholds = thresholds_of(values, bins)
        self.width = len(self.thresholds) + 1  # the last bin is for missing values, which sort after infinity
        self.bin_of = np.searchsorted(self.thresholds, values).astype(np.min_scalar_type(self.width - 1))
        self.has_gaps = bool(np.isnan(values).any())


class Round:
    """One tree, with the gradients and curvatures that the references have under the trees before it."""

    def __init__(self, tree: Tree, leaf_of: Ints, g: Floats, h: Floats, rules: Trees) -> None:
        self.tree, self.rules, self.weights = tree, rules, (g, h, None)
        self.is_leaf, self.is_split = tree.feature == LEAF, tree.feature >= 0
        self.slot_of = (np.cumsum(self.is_leaf) - 1)[leaf_of]  # each reference's leaf, counted among the leaves
        self.leaves_under = descent(len(tree.feature))[:, self.is_leaf]
        self.sums: Sums = self._running_sums(self.slot_of, 1)[..., 0] @ self.leaves_under.T  # of every node

    def leaf_values(self) -> Floats:
        g, h, _ = self.sums
        values: Floats = np.where(self.is_leaf, -self.rules.rate * g / (h + self.rules.penalty), 0)
        values[0] = 0
        return values

    def is_permitted(self) -> Bools:
        """For each node, whether its split leaves enough in both children. A node without a split needs nothing."""
        enough, permitted = self._is_enough(self.sums, 1 - CURVATURE_DOUBT), ~self.is_split
        permitted[: len(permitted) // 2] |= enough[1::2] & enough[2::2]
        return permitted

    def shortfalls(self, columns: list[BinnedColumn]) -> Floats:
        """For each node, the gain that it passed over, as a share of 1 + the children's worth in the best split.

        A leaf gains 0 and is always open to a node, so this is the one test for splits and for leaves alike.
        """
        worth = self._worth(self.sums)
        stays = np.append(0, worth[1:])  # what a gain subtracts, which is nothing at the root
        taken, splits = stays.copy(), np.flatnonzero(self.is_split)
        taken[splits] = worth[2 * splits + 1] + worth[2 * splits + 2]
        best = self.best_worths(columns)
        return np.asarray((np.maximum(best, stays) - taken).clip(min=0) / (1 + best))

    def best_worths(self, columns: list[BinnedColumn]) -> Floats:
        """For each node, the children's worth in its best permitted split, or 0 if it has none."""
        best = np.zeros(len(self.is_leaf))
        nodes = np.flatnonzero(self.sums[2, : len(best) // 2] >= 2 * self.rules.min_leaf_rows)  # above the last level
        leaves_under = self.leaves_under[nodes]
        for column in columns if len(nodes) else ():
            # A node's sums are those of its leaves, so one pass over the references serves every level.
            up_to = leaves_under @ self._running_sums(self.slot_of * column.width + column.bin_of, column.width)
            whole = up_to[..., -1:]  # as a split this leaves nothing on the right, and so is never permitted
            missing = whole - up_to[..., -2:-1]
            for left in (up_to, up_to + missing) if column.has_gaps else (up_to,):
                best[nodes] = np.maximum(best[nodes], self._best_of(left, whole - left))
        return best

    def _best_of(self, left: Sums, right: Sums) -> Floats:
        permitted = self._is_enough(left, 1 + CURVATURE_DOUBT) & self._is_enough(right, 1 + CURVATURE_DOUBT)
        return np.asarray(((self._worth(left) + self._worth(right)) * permitted).max(axis=1))

    def _running_sums(self, cell_of: Ints, width: int) -> Sums:
        """For each leaf and bin, the sums over that bin and those before it."""
        cells = self.leaves_under.shape[1] * width
        g, h, rows = (np.bincount(cell_of, weights, cells).reshape(-1, width) for weights in self.weights)
        both = np.empty(g.shape, complex)  # each addition waits for the last, so two at once take half the time
        both.real, both.imag = g, h
        both.cumsum(axis=1, out=both)
        return np.array([both.real, both.imag, rows.cumsum(axis=1)], np.float64)

    def _worth(self, sums: Sums) -> Floats:
        return np.asarray(sums[0] ** 2 / (sums[1] + self.rules.penalty))

    def _is_enough(self, sums: Sums, margin: float) -> Bools:
        return np.asarray((sums[2] >= self.rules.min_leaf_rows) & (sums[1] >= self.rules.min_leaf_curvature * margin))


class TreeRanker(Ranker):
    @property
    def rules(self) -> Trees:
        return self.study.own.trees

    @cached_property
    def columns(self) -> list[BinnedColumn]:
        return [BinnedColumn(values, self.rules.bins) for values in self.references.design.T]

    def confirm(self, fits: list[SavedFit], others: Floats) -> list[Scores]:
        return [self._confirm(fit, others) for fit in fits]

    def _confirm(self, fit: SavedFit, others: Floats) -> Scores:
        site, y, weights = fit.at(Code.TREES), fit.labels == POSITIVE, class_weights(fit.labels)
        scores, other_scores = np.zeros(len(y)), np.zeros(len(others))
        right_so_far = True  # the trees after a wrong one would only repeat its fault
        for number, tree in enumerate(self._read(fit)):
            leaf_of = tree.leaf_of(self.references.design)
            if right_so_far:
                p = expit(scores)
                boosted = Round(tree, leaf_of, weights * (p - y), weights * p * (1 - p), self.rules)
                right_so_far = self._check_round(site, f"tree {number} of {fit.name}", boosted)
            scores += tree.value[leaf_of]
            other_scores += tree.value[tree.leaf_of(others)]
        return Scores(np.concatenate([scores, other_scores]))

    def _check_round(self, site: Site, name: str, boosted: Round) -> bool:
        """A finding's index is that of the node."""
        tree, limits = boosted.tree, self.tolerances
        offered = [
            column < 0 or threshold in self.columns[column].thresholds
            for column, threshold in zip(tree.feature.tolist(), tree.threshold.tolist(), strict=True)
        ]
        every, shortfalls = np.ones(len(offered), bool), boosted.shortfalls(self.columns)
        agreements = [
            site.agree(f"in {name}, having one of the column's thresholds", offered, every),
            site.agree(f"in {name}, having enough references on each side", boosted.is_permitted(), every),
            site.agree(f"in {name}, the gain passed over", shortfalls, np.zeros(len(every)), limits.split_gain),
            site.agree(f"in {name}, a leaf's value", tree.value, boosted.leaf_values(), limits.leaf),
        ]
        return all(agreements)

    def _read(self, fit: SavedFit) -> list[Tree]:
        """The saved trees, once they are known to be safe to walk."""
        site, shape = fit.at(Code.TREES), (self.rules.rounds, 2 ** (self.rules.depth + 1) - 1)
        feature = fit.take(Code.TREES, "feature", shape, "int32")
        threshold = fit.take(Code.TREES, "threshold", shape, infinite=True)
        missing_left = fit.take(Code.TREES, "missing_left", shape, "bool")
        value = fit.take(Code.TREES, "value", shape)
        if not are_whole_trees(feature, self.references.design.shape[1]):
            raise site.halt(f"{fit.name}.feature does not describe whole trees on the method's columns")
        for array, entries, used in (
            ("threshold", threshold, feature >= 0),
            ("missing_left", missing_left, feature >= 0),
            ("value", value, feature == LEAF),
        ):
            site.agree(f"an unused entry of {fit.name}.{array}", np.where(used, 0, entries), np.zeros(shape))
        return [Tree(*arrays) for arrays in zip(feature, threshold, missing_left, value, strict=True)]


def are_whole_trees(feature: Ints, columns: int) -> bool:
    """Whether exactly the roots and the children of splits are reached, and every path ends at a leaf."""
    parents, last_level = np.split(feature, [feature.shape[1] // 2], axis=1)
    reached = np.column_stack([np.ones(len(feature), bool), np.repeat(parents >= 0, 2, axis=1)])
    is_valid = np.where(reached, (feature >= LEAF) & (feature < columns), feature == UNREACHED)
    return bool(is_valid.all() and (last_level < 0).all())
