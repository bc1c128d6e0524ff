"""A negative control: rankers refitted on training labels shuffled within each tile (B7)."""

from collections.abc import Iterator

import numpy as np

from viewrank.arrays import Codes, Floats, Ints, count
from viewrank.spec.protocol import Method
from viewrank.study.cohort import NEGATIVE, POSITIVE
from viewrank.study.folds import Design, Fold
from viewrank.study.reviews import rows_by_tile
from viewrank.study.summaries import TileDiversity


def shuffle_within_tiles(labels: Codes, tile: Ints, draws: int, seed: int) -> Codes:
    generator = np.random.default_rng(seed)
    tiles = [rows for _, rows in rows_by_tile(tile)]
    shuffled = np.empty((draws, len(labels)), labels.dtype)
    for draw in shuffled:
        for rows in tiles:
            draw[rows] = generator.permutation(labels[rows])
    return shuffled


def permuted_scores(shuffled: Codes, fold: Fold, method: Method, design: Design) -> Floats:
    """Draws x labelled held-out rows."""
    together = design.kernel.fit_shuffles(shuffled, fold.protocol.ridge_of(method))
    return np.ascontiguousarray(design.score(together, fold.test_rows).T)


def tile_diversity(fold: int, labels: Codes, tile: Ints) -> Iterator[TileDiversity]:
    """A shuffle changes nothing in a tile that has one class."""
    for number, rows in rows_by_tile(tile):
        positive, negative = count(labels[rows] == POSITIVE), count(labels[rows] == NEGATIVE)
        yield TileDiversity(fold, number, positive, negative, mixed=positive > 0 and negative > 0)
