"""Fits to other labels on the same inputs: to fewer of them (B6), and to shuffled ones as a negative control (B7)."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil

import numpy as np

from viewrank.arrays import Arrays, Codes, Floats, Ints, count
from viewrank.spec.protocol import Method, Protocol, exact
from viewrank.study.cohort import NEGATIVE, POSITIVE, Cohort
from viewrank.study.design import Design
from viewrank.study.folds import Fold, has_enough_labels
from viewrank.study.methods.base import Ranker
from viewrank.study.reviews import rows_by_number
from viewrank.study.summaries import TileDiversity


@dataclass(frozen=True)
class Subset:
    fraction: float
    groups: int
    kept: Ints  # positions among the fold's references


@dataclass(frozen=True)
class SubsetScores:
    rows: Ints
    model: Arrays
    train_scores: Floats
    test_scores: Floats


@dataclass(frozen=True)
class ShuffleScores:
    models: list[Arrays]
    test_scores: Floats  # draws x labelled held-out rows


def nested_subsets(cohort: Cohort, fold: int, protocol: Protocol) -> list[Subset]:
    """Whole groups, in an order that a hash fixes and no label can influence."""
    ids, group = cohort.population.ids, cohort.population.splits.group[cohort.references(fold)]
    order = sorted(
        set(group.tolist()),
        key=lambda first: hashlib.sha256(f"{protocol.seeds.ablation}:{ids[first]}".encode()).digest(),
    )
    sizes = {fraction: ceil(exact(fraction) * len(order)) for fraction in protocol.ablation.curve_fractions}
    return [Subset(fraction, size, np.flatnonzero(np.isin(group, order[:size]))) for fraction, size in sizes.items()]


def refit_on(
    subset: Subset, fold: Fold, method: Method, design: Design, ranker: Ranker, scores: Floats
) -> SubsetScores | None:
    """`ranker` and `scores` are from all labels. None if the subset has too few: it is not drawn again."""
    labels, rows = fold.labels[subset.kept], np.concatenate([subset.kept, fold.test_rows])
    if not has_enough_labels(labels, fold.protocol.gates):
        return None
    if len(labels) < len(fold.labels):
        ranker = design.learner_on(subset.kept, method).fit(labels, method)
        scores = design.scored(ranker.score, rows)
    else:
        scores = scores[rows]
    return SubsetScores(fold.references[subset.kept], ranker.save(), scores[: len(labels)], scores[len(labels) :])


def shuffle_within_tiles(labels: Codes, tile: Ints, draws: int, seed: int) -> Codes:
    generator = np.random.default_rng(seed)
    tiles = [rows for _, rows in rows_by_number(tile)]
    shuffled = np.empty((draws, len(labels)), labels.dtype)
    for draw in shuffled:
        for rows in tiles:
            draw[rows] = generator.permutation(labels[rows])
    return shuffled


def refit_on_shuffles(shuffled: Codes, fold: Fold, method: Method, design: Design) -> ShuffleScores:
    rankers = design.learner(method).fit_shuffles(shuffled, method)
    return ShuffleScores([ranker.save() for ranker in rankers], design.scored_by_each(method, rankers, fold.test_rows))


def tile_diversity(fold: int, labels: Codes, tile: Ints) -> Iterator[TileDiversity]:
    """A shuffle changes nothing in a tile that has one class."""
    for number, rows in rows_by_number(tile):
        positive, negative = count(labels[rows] == POSITIVE), count(labels[rows] == NEGATIVE)
        yield TileDiversity(fold, number, positive, negative, mixed=positive > 0 and negative > 0)
