"""Scaling (C4), low-rank completion (C5, U9) and encoding (C6)."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..reading.cells import Bools, Floats, Ints
from ..rebuild.cohort import quartiles
from ..spec.own_keys import OwnEmbedding
from ..spec.protocol import Embedding, Scaling

BLOCK_VALUES = 2**15  # a block this size stays in the processor's cache through a whole step
# Directions whose variances differ by less than this share of the largest are not told apart: rounding could mix them.
INDISTINCT = 1e-6
FORMAT_1_TIE_RATIO = 1e-6  # V12


def fit_scaling(features: Floats, trains: Bools, rules: Scaling) -> tuple[Floats, Floats]:
    """Each feature's median and scale, from the training rows alone."""
    median, scale = np.zeros(features.shape[1]), np.ones(features.shape[1])
    rows = np.flatnonzero(trains)
    for index, column in enumerate(features.T):
        training = column.take(rows)
        gaps = np.isnan(training)
        observed = training.compress(~gaps) if gaps.any() else training
        if len(observed):
            lower, median[index], upper = quartiles(observed)
            scale[index] = upper - lower if upper - lower >= rules.min_spread else 1
    return median, scale


def standardise(features: Floats, median: Floats, scale: Floats, rules: Scaling) -> Floats:
    z = features - median
    z /= scale
    np.clip(z, -rules.clip, rules.clip, out=z)
    np.copyto(z, 0, where=np.isnan(z))
    return z


def distinct_rows(matrix: NDArray[np.uint8]) -> tuple[Ints, Ints]:
    """The first of each set of equal rows of bytes, and the set of each row."""
    keys = np.ascontiguousarray(matrix).view(f"V{matrix.shape[1]}").ravel()
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def first_equal_rows(rows: Ints, parts: Iterable[Callable[[Ints], NDArray[Any]]]) -> Ints:
    """For each of `rows`, the place among them of the first that equals it in every part. NaN equals NaN here.

    A part gives some columns of any rows. It is asked only for those that still have an equal, so most cost little.
    """
    first, tied = np.zeros(len(rows), np.int64), np.arange(len(rows))
    for part in parts:
        if not len(tied):
            break
        values = part(rows[tied])
        if values.dtype.kind == "f":  # equal values must have equal bytes, which -0.0 and NaN need not
            values = np.where(np.isnan(values), np.nan, values + 0.0)
        keys = [np.ascontiguousarray(key).view(np.uint8) for key in (first[tied, None], values)]
        firsts, sets = distinct_rows(np.hstack(keys))
        first[tied] = tied[firsts][sets]
        tied = tied[np.bincount(sets)[sets] > 1]
    return first


@dataclass(frozen=True)
class Decomposition:
    centre: Floats
    directions: Floats  # every right singular vector, as rows
    variances: Floats  # their squared singular values, from the largest
    kept: int  # how many of them are in the basis
    splits_a_tie: bool  # whether this or an earlier iteration kept one of two equal directions and not the other

    def basis_nearest(self, saved: Floats) -> Floats:
        """The basis nearest to a saved one, among those that C5 allows.

        A row's sign is free, and rows with equal singular values may be mixed. So each saved row is projected on the
        directions that share its singular value, and the results are made orthonormal.
        """
        alike = np.abs(self.variances[: self.kept, None] - self.variances) <= INDISTINCT * self.variances[0]
        overlap = (saved[: self.kept] @ self.directions.T) * alike
        left, _, right = np.linalg.svd(overlap, full_matrices=False)
        mixing = left @ right
        if np.abs(mixing[~alike]).max(initial=0) > INDISTINCT:  # the saved rows are too wrong to guide the choice
            mixing = np.eye(*overlap.shape)
        basis = np.zeros(saved.shape)
        basis[: self.kept] = mixing @ self.directions
        return basis


def clear_of_ties(variances: Floats, kept: int, tie_ratio: float) -> int:
    """U9: keep fewer directions, until the last one kept differs from the next. `variances` are those above noise."""
    while 0 < kept < len(variances) and variances[kept - 1] - variances[kept] <= tie_ratio * variances[0]:
        kept -= 1
    return kept


def completion_bytes(rows: int, features: int) -> int:
    """The memory of a completion while it is made: the standardised values, and their copy in blocks."""
    return 2 * rows * features * np.dtype(np.float64).itemsize


class Completion:
    """The training rows of some latent features, ready to be completed at any rank.

    Rows are held as columns, in blocks, sorted by what they lack. The weights are applied to the small matrices
    and never to the rows, and a row of ones makes one product give both the sums and the cross-product.
    """

    def __init__(self, z: Floats, observed: Bools, weights: Floats) -> None:
        self.weights, self.rows = weights, len(z)
        order = np.lexsort(np.packbits(observed, axis=1).T)
        step = max(BLOCK_VALUES // len(weights), len(weights))
        self.blocks: list[tuple[Floats, slice, Bools]] = []
        for start in range(0, len(order), step):
            rows = order[start : start + step]
            block = np.ones((len(weights) + 1, len(rows)))
            block[:-1] = z[rows].T
            missing = np.ascontiguousarray(~observed[rows].T)
            lacking = np.flatnonzero(missing.any(axis=1))
            span = slice(lacking[0], lacking[-1] + 1) if len(lacking) else slice(0, 0)
            self.blocks.append((block, span, missing[span]))

    def fit(self, rank: int, rules: Embedding, clip: float) -> Decomposition:
        fill = np.zeros((len(self.weights), len(self.weights) + 1))  # the first pass puts 0 in every gap
        splits_a_tie = False
        for _ in range(rules.iterations + 1):
            decomposition = self._decompose(self._refill(fill, clip), rank, rules)
            splits_a_tie |= decomposition.splits_a_tie
            fill = self._reconstruction(decomposition)
        return replace(decomposition, splits_a_tie=splits_a_tie)

    def _refill(self, fill: Floats, clip: float) -> Floats:
        """Replace the missing entries, and return the new moments."""
        moments = np.zeros((fill.shape[1], fill.shape[1]))
        for block, span, missing in self.blocks:
            estimate = fill[span] @ block
            np.copyto(block[span], estimate.clip(-clip, clip, out=estimate), where=missing)
            moments += block @ block.T
        return moments

    def _decompose(self, moments: Floats, rank: int, rules: Embedding) -> Decomposition:
        mean = moments[-1, :-1] / self.rows
        scatter = (moments[:-1, :-1] - self.rows * np.outer(mean, mean)) * np.outer(self.weights, self.weights)
        _, variances, directions = np.linalg.svd(scatter)
        above_noise = variances[variances > rules.noise_ratio**2 * variances[0]]
        by_rank = min(rank, len(above_noise))
        if isinstance(rules, OwnEmbedding):
            kept = untied = clear_of_ties(above_noise, by_rank, rules.tie_ratio)
        else:  # format 1 has no rule for ties, so they are only noticed
            kept, untied = by_rank, clear_of_ties(above_noise, by_rank, FORMAT_1_TIE_RATIO)
        return Decomposition(mean * self.weights, directions, variances, kept, splits_a_tie=kept > untied)

    def _reconstruction(self, decomposition: Decomposition) -> Floats:
        """Step 2 of C5, as one matrix that acts on an unweighted row with a 1 appended."""
        basis, centre = decomposition.directions[: decomposition.kept], decomposition.centre
        projector = basis.T @ basis
        return np.column_stack([projector * self.weights, centre - projector @ centre]) / self.weights[:, None]


def encode(weighted: Floats, observed: Bools, centre: Floats, basis: Floats, ridge: float) -> Floats:
    """Each row's coordinates, from its observed features alone. Rows that lack the same ones share an inverse."""
    rank = len(basis)
    coordinates: Floats = ((weighted - centre) * observed) @ basis.T
    step = max(1, 8 * BLOCK_VALUES // (rank * max(basis.shape)))
    packed = np.packbits(observed, axis=1)
    order = np.lexsort(packed.T)
    for start in range(0, len(order), step):
        rows = order[start : start + step]
        firsts, pattern = distinct_rows(packed[rows])
        gram = (basis * observed[rows[firsts], None, :]) @ basis.T + ridge * np.eye(rank)
        coordinates[rows] = np.einsum("rij,rj->ri", np.linalg.inv(gram)[pattern], coordinates[rows])
    return coordinates
