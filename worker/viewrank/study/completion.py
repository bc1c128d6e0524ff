"""The built-in embedding: a low-rank completion of the training rows, learnt without a label (C5, C6).

It is the "hard impute" of Mazumder, Hastie and Tibshirani (2010), with centring and clipped guesses.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from viewrank.arrays import Flags, Floats, Ints, blocks, count, distinct_rows
from viewrank.spec.protocol import EmbeddingRule

_TIE_RATIO_FOR_NOTICE = 1e-6  # V12
_MOST_ALIKE_AT_ONCE = 2**14
_MARGIN = 0.8  # of the safe radius, so that rows are released in a few large blocks and not in many small ones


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

    The matrix comes in parts: their values, which are zero in the gaps, and which are seen. Any parts give the same
    result, and those of `parts_by_gaps` give it soonest.
    """
    matrix = [
        _AlikeRows(values, seen[0], limits) if _are_alike(seen) else _Rows(values, seen, limits)
        for values, seen in parts
    ]
    subspace = _principal_subspace((rows.moments() for rows in matrix), rank, rule)
    tied = subspace.tied
    for _ in range(rule.iterations):
        reconstruction = _reconstruction(subspace)
        subspace = _principal_subspace((rows.refill(*reconstruction).moments() for rows in matrix), rank, rule)
        tied |= subspace.tied
    return Subspace(subspace.centre, subspace.basis, tied)


def parts_by_gaps(seen: Flags) -> Iterator[Ints]:
    """The rows of each common pattern of gaps, and then the others in blocks that fit the processor's cache."""
    patterns, features = np.packbits(seen, axis=1), seen.shape[1]
    order = np.lexsort(patterns.T)
    starts = np.flatnonzero(np.r_[True, (patterns[order[1:]] != patterns[order[:-1]]).any(axis=1)])
    sizes = np.diff(starts, append=len(order))
    common = sizes >= _fewest_alike(features)
    for start, size in zip(starts[common], sizes[common], strict=True):
        yield from np.array_split(order[start : start + size], 1 + size // _MOST_ALIKE_AT_ONCE)
    others = order[np.repeat(~common, sizes)]
    yield from (others[rows] for rows in blocks(len(others), 4 * features))


def encode(values: Floats, seen: Flags, subspace: Subspace, rule: EmbeddingRule) -> Floats:
    """Ridge least squares against the basis, on each row's observed columns alone."""
    basis, rank = subspace.basis, len(subspace.basis)
    coordinates: Floats = ((values - subspace.centre) * seen) @ basis.T
    for rows in blocks(len(values), rank * rank // 16):
        first, pattern = distinct_rows(np.packbits(seen[rows], axis=1))
        normal = (basis * seen[rows][first, None, :]) @ basis.T + rule.encoder_ridge * np.eye(rank)
        coordinates[rows] = np.einsum("nij,nj->ni", np.linalg.inv(normal)[pattern], coordinates[rows])
    return coordinates


class _Rows:
    """Some rows of the matrix being completed.

    They are stored as columns, above a row of ones that carries sums and offsets through the matrix products.
    """

    def __init__(self, filled: Floats, seen: Flags, limits: Floats) -> None:
        self._filled = np.ones((filled.shape[1] + 1, len(filled)))
        self._filled[:-1] = filled.T
        # An observed entry is its own floor and ceiling, so one clip bounds the guesses and restores the data.
        observed = np.ascontiguousarray(seen.T)
        self._floor, self._ceiling = (np.where(observed, self._filled[:-1], end[:, None]) for end in (-limits, limits))

    def refill(self, project: Floats, expand: Floats) -> _Rows:
        entries = self._filled[:-1]
        np.matmul(expand, project @ self._filled, out=entries)
        np.minimum(np.maximum(entries, self._floor, out=entries), self._ceiling, out=entries)
        return self

    def moments(self) -> Floats:
        """The cross-product of the entries, bordered by their sums and the number of rows."""
        return np.asarray(self._filled @ self._filled.T)


class _AlikeRows:
    """Many rows that lack the same features, as whole missing views make them, at the cost of a few.

    While no guess is clipped, one matrix takes every row's observed (x, 1) to its filled (x, 1), so only that is
    refilled. A guess a . x + b is at most |a| |x| + |b| in size, which gives a radius within which none is clipped.
    Rows beyond it are released, and go on as ordinary rows.
    """

    def __init__(self, values: Floats, seen: Flags, limits: Floats) -> None:
        self._seen, self._gaps, self._limits = seen, np.flatnonzero(~seen), limits
        self._fill = np.eye(len(seen) + 1)[:, np.append(seen, True)]
        self._released: list[_Rows] = []
        self._keep(np.column_stack([values[:, seen], np.ones(len(values))]))

    def refill(self, project: Floats, expand: Floats) -> _AlikeRows:
        guesses = expand[self._gaps] @ (project @ self._fill)
        slopes, room = _lengths(guesses), self._limits[self._gaps] - np.abs(guesses[:, -1])
        if (slopes * self._radius > room).any():
            with np.errstate(divide="ignore", invalid="ignore"):
                self._release(beyond=_MARGIN * np.nanmin(room / slopes))
        self._fill[self._gaps] = guesses
        for rows in self._released:
            rows.refill(project, expand)
        return self

    def moments(self) -> Floats:
        return sum((rows.moments() for rows in self._released), self._fill @ self._products @ self._fill.T)

    def _keep(self, observed: Floats) -> None:
        self._observed, self._products = observed, observed.T @ observed
        self._radius = _lengths(observed).max(initial=0)

    def _release(self, beyond: float) -> None:
        far = _lengths(self._observed) > beyond
        filled = self._observed[far] @ self._fill[:-1].T
        for rows in blocks(len(filled), 4 * len(self._seen)):
            self._released.append(_Rows(filled[rows], self._seen[None], self._limits))
        self._keep(self._observed[~far])


def _fewest_alike(features: int) -> int:
    """That are worth treating together."""
    return 128 + 4 * features


def _are_alike(seen: Flags) -> bool:
    return len(seen) >= _fewest_alike(seen.shape[1]) and bool((seen == seen[0]).all())


def _lengths(bordered: Floats) -> Floats:
    """Of each row, without its last entry."""
    squares: Floats = np.einsum("ij,ij->i", bordered[:, :-1], bordered[:, :-1])
    return np.sqrt(squares)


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
