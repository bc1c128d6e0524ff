"""What a fold learns from its training rows without a label: robust scaling, and a low-rank completion (C4 to C6).

The completion is the "hard impute" of Mazumder, Hastie and Tibshirani (2010), with centring and clipped guesses.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from viewrank.arrays import Flags, Floats, Ints, blocks, count, distinct_rows
from viewrank.spec.protocol import EmbeddingRule, ScalingRule

_TIE_RATIO_FOR_NOTICE = 1e-6  # V12


@dataclass(frozen=True)
class Scaling:
    median: Floats
    scale: Floats


def fit_scaling(features: Floats, training: Ints, rule: ScalingRule) -> Scaling:
    low, median, high = np.array([quartiles(column.take(training)) for column in features.T]).T
    return Scaling(median, np.where(high - low < rule.min_spread, 1.0, high - low))


def standardise(features: Floats, scaling: Scaling, rule: ScalingRule) -> Floats:
    """Overwrites `features` with clipped standard scores, and 0 for what is missing."""
    with np.errstate(over="ignore"):  # an overflow is clipped like any other outlier
        z = np.subtract(features, scaling.median, out=features)
        z /= scaling.scale
    z.clip(-rule.clip, rule.clip, out=z)
    z[np.isnan(z)] = 0.0
    return z


def quartiles(column: Floats) -> Floats:
    """Of the observed values; zeros if there are none."""
    ordered = np.sort(column)  # vectorised, so several times as fast as np.quantile's selection. Gaps come last
    if not (observed := np.searchsorted(ordered, np.nan)):
        return np.zeros(3)
    places = np.array([0.25, 0.5, 0.75]) * (observed - 1)
    ranks = np.union1d(np.floor(places), np.ceil(places)).astype(int)
    return np.asarray(np.interp(places, ranks, ordered[ranks]))


@dataclass(frozen=True)
class Subspace:
    centre: Floats
    basis: Floats  # rank x features; a row of zeros is a direction that the data do not have
    tied: bool = False  # at some point, the last direction that was wanted was as strong as the next


def complete_plainly(parts: Iterable[tuple[Floats, Flags]], limits: Floats, rank: int, rule: EmbeddingRule) -> Subspace:
    """The clause as it is written. `complete` gives the same several times as fast, and a control holds it to this."""
    values, seen = map(np.concatenate, zip(*parts, strict=True))
    filled = values
    for _ in range(rule.iterations + 1):
        centre = filled.mean(axis=0)
        _, singular, directions = np.linalg.svd(filled - centre, full_matrices=False)
        basis = _leading(centre, singular**2, directions, rank, rule).basis
        filled = np.where(seen, values, ((filled - centre) @ basis.T @ basis + centre).clip(-limits, limits))
    return Subspace(centre, basis)


def complete(parts: Iterable[tuple[Floats, Flags]], limits: Floats, rank: int, rule: EmbeddingRule) -> Subspace:
    """Alternates between the best subspace and the best guesses for the gaps.

    The matrix comes in parts of a few hundred rows: their values, which are zero in the gaps, and which are seen.
    """
    matrix = [_Block(values, seen, limits) for values, seen in parts]
    subspace = _principal_subspace((block.moments() for block in matrix), rank, rule)
    tied = subspace.tied
    for _ in range(rule.iterations):
        reconstruction = _reconstruction(subspace)
        subspace = _principal_subspace((block.refill(*reconstruction).moments() for block in matrix), rank, rule)
        tied |= subspace.tied
    return Subspace(subspace.centre, subspace.basis, tied)


def encode(values: Floats, seen: Flags, subspace: Subspace, rule: EmbeddingRule) -> Floats:
    """Ridge least squares against the basis, on each row's observed columns alone."""
    basis, rank = subspace.basis, len(subspace.basis)
    coordinates = ((values - subspace.centre) * seen) @ basis.T
    for rows in blocks(len(values), rank * rank // 16):
        first, pattern = distinct_rows(np.packbits(seen[rows], axis=1))
        normal = (basis * seen[rows][first, None, :]) @ basis.T + rule.encoder_ridge * np.eye(rank)
        coordinates[rows] = np.einsum("nij,nj->ni", np.linalg.inv(normal)[pattern], coordinates[rows])
    return coordinates


class _Block:
    """A few hundred rows of the matrix being completed, few enough to stay in cache for a whole iteration.

    They are stored as columns, above a row of ones that carries sums and offsets through the matrix products.
    """

    def __init__(self, values: Floats, seen: Flags, limits: Floats) -> None:
        self._filled = np.ones((values.shape[1] + 1, len(values)))
        self._filled[:-1] = values.T
        # An observed entry is its own floor and ceiling, so one clip bounds the guesses and restores the data.
        # A gap starts at zero, so its bounds are the limits themselves.
        slack = np.ascontiguousarray(~seen.T) * limits[:, None]
        self._floor, self._ceiling = self._filled[:-1] - slack, np.add(self._filled[:-1], slack, out=slack)

    def refill(self, project: Floats, expand: Floats) -> "_Block":
        entries = self._filled[:-1]
        np.matmul(expand, project @ self._filled, out=entries)
        np.minimum(np.maximum(entries, self._floor, out=entries), self._ceiling, out=entries)
        return self

    def moments(self) -> Floats:
        """The cross-product of the entries, bordered by their sums and the number of rows."""
        return self._filled @ self._filled.T


def _reconstruction(subspace: Subspace) -> tuple[Floats, Floats]:
    """Two thin matrices whose product takes (x, 1) to basis' basis (x - centre) + centre."""
    centre, basis = subspace.centre, subspace.basis
    project = np.zeros((len(basis) + 1, len(centre) + 1))
    project[:-1, :-1], project[:-1, -1], project[-1, -1] = basis, -basis @ centre, 1.0
    return project, np.column_stack([basis.T, centre])


def _principal_subspace(block_moments: Iterator[Floats], rank: int, rule: EmbeddingRule) -> Subspace:
    """The centred SVD's right vectors, found exactly as the eigenvectors of the centred cross-product."""
    moments = sum(block_moments, next(block_moments))
    sums = moments[-1, :-1]
    centre = sums / moments[-1, -1]
    squares, vectors = np.linalg.eigh(moments[:-1, :-1] - np.outer(sums, centre))
    return _leading(centre, squares[::-1], vectors.T[::-1], rank, rule)


def _leading(centre: Floats, squares: Floats, directions: Floats, rank: int, rule: EmbeddingRule) -> Subspace:
    """The first `rank` directions, less those that are rounding noise or, by U9, cannot be told from the next."""
    real = count(squares > max(squares[0], 0.0) * rule.noise_ratio**2)
    distinct = wanted = min(rank, real)
    while (
        0 < distinct < real
        and squares[distinct - 1] - squares[distinct] <= (rule.tie_ratio or _TIE_RATIO_FOR_NOTICE) * squares[0]
    ):
        distinct -= 1
    kept, basis = distinct if rule.tie_ratio else wanted, np.zeros((rank, len(centre)))
    basis[:kept] = directions[:kept]
    return Subspace(centre, basis, tied=distinct < wanted)
