"""What a ranker does with fewer labels, its representation held fixed (B6)."""

import hashlib
from dataclasses import dataclass
from math import ceil

import numpy as np

from viewrank.arrays import Floats, Ints
from viewrank.spec.protocol import Method, Protocol, exact
from viewrank.study.cohort import Cohort
from viewrank.study.folds import Design, Fold, has_enough_labels
from viewrank.study.rankers import Kernel, KernelRanker, Ranker


@dataclass(frozen=True)
class Subset:
    fraction: float
    groups: int
    kept: Ints  # positions among the fold's references


@dataclass(frozen=True)
class SubsetScores:
    rows: Ints
    width: float
    train_scores: Floats
    test_scores: Floats


def nested_subsets(cohort: Cohort, fold: int, protocol: Protocol) -> list[Subset]:
    """Whole groups, in an order that a hash fixes and no label can influence."""
    ids, group = cohort.population.ids, cohort.population.splits.group[cohort.references(fold)]
    order = sorted(
        set(group.tolist()),
        key=lambda first: hashlib.sha256(f"{protocol.seeds.ablation}:{ids[first]}".encode()).digest(),
    )
    sizes = {fraction: ceil(exact(fraction) * len(order)) for fraction in protocol.ablation.curve_fractions}
    return [Subset(fraction, size, np.flatnonzero(np.isin(group, order[:size]))) for fraction, size in sizes.items()]


def refit_on(subset: Subset, fold: Fold, method: Method, design: Design, ranker: Ranker) -> SubsetScores | None:
    """`ranker` is the fit to all labels. None if the subset has too few: it is not drawn again."""
    labels, references = fold.labels[subset.kept], design.references[subset.kept]
    if not has_enough_labels(labels, fold.protocol.gates):
        return None
    if len(labels) < len(fold.labels) or not isinstance(ranker, KernelRanker):
        ranker = Kernel(references, fold.protocol.kernel).fit(labels, fold.protocol.ridge_of(method))
    scores = design.score(ranker, np.concatenate([subset.kept, fold.test_rows]), references)
    return SubsetScores(fold.references[subset.kept], ranker.width, scores[: len(labels)], scores[len(labels) :])
