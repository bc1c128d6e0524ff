"""Class-balanced ridge regression with a Gaussian kernel (C9; Saunders, Gammerman and Vovk 1998).

k(a, b) = exp(-|a - b|^2 / (2 width))
alpha   = solve(K + ridge diag(1 / weight), y)
score   = sum(alpha k(row, centre))
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack
from scipy.spatial.distance import pdist, squareform

from viewrank.arrays import Arrays, Codes, Floats, blocks, quantiles
from viewrank.errors import InputError
from viewrank.spec.protocol import Method
from viewrank.study.methods.base import Learner, Ranker, class_weights, signs


@dataclass(frozen=True)
class KernelRanker(Ranker):
    centres: Floats
    width: float
    alpha: Floats  # one for each centre

    def score(self, queries: Floats) -> Floats:
        return self.score_with([self.alpha], queries)[:, 0]

    def score_with(self, alphas: Sequence[Floats], queries: Floats) -> Floats:
        """Queries x fits on these centres, in one pass. Each has the very bits that it would have alone."""
        scores = np.empty((len(queries), len(alphas)))
        for rows, similarities in kernel_blocks(queries, self.centres, self.width):
            scores[rows] = np.column_stack([similarities @ alpha for alpha in alphas])
        return scores

    def save(self) -> Arrays:
        return {"width": np.array(self.width), "alpha": self.alpha}


class Kernel(Learner):
    """Every training row is a centre."""

    @cached_property
    def centres(self) -> Floats:
        return self.training

    def fit(self, labels: Codes, method: Method) -> KernelRanker:
        factor = cholesky(self._gram(self.protocol.ridge_of(method) / class_weights(labels)))
        return self._ranker(lapack.dpotrs(factor, signs(labels), lower=True)[0])

    def load(self, saved: Arrays) -> KernelRanker:
        return KernelRanker(self.centres, float(saved["width"]), saved["alpha"])

    def fit_shuffles(self, shuffled: Codes, method: Method) -> Sequence[Ranker]:
        """From one factorisation.

        Shuffles keep the class weights, so each system is that of the commoner class alone, changed on the diagonal
        at the rarer class's few rows. Woodbury's identity corrects for those exactly.
        """
        rarer = shuffled == np.bincount(shuffled[0]).argmin()
        loadings = self.protocol.ridge_of(method) / class_weights(shuffled[0])
        common, change = loadings.max(), loadings.min() - loadings.max()
        inverse, _ = lapack.dpotri(cholesky(self._gram(common)), lower=True, overwrite_c=True)  # its lower triangle
        alpha = blas.dsymm(1.0, inverse, signs(shuffled).T, lower=True)
        corrections = np.zeros_like(alpha)
        for draw, rows in enumerate(map(np.flatnonzero, rarer)):
            lower = np.tril(inverse[np.ix_(rows, rows)])
            system = np.eye(len(rows)) + change * (lower + np.tril(lower, -1).T)
            corrections[rows, draw] = np.linalg.solve(system, change * alpha[rows, draw])
        return [self._ranker(own) for own in (alpha - blas.dsymm(1.0, inverse, corrections, lower=True)).T]

    def score_each(self, rankers: Sequence[Ranker], queries: Floats) -> Floats:
        saved = [ranker.save() for ranker in rankers]
        return self.load(saved[0]).score_with([own["alpha"] for own in saved], queries)

    def _ranker(self, alpha: Floats) -> KernelRanker:
        return KernelRanker(self.centres, self.width, alpha)

    @property
    def width(self) -> float:
        return self._width_and_pairs[0]

    @cached_property
    def _width_and_pairs(self) -> tuple[float, Floats]:
        """The median squared distance between centres, and the kernel of each pair, kept once to halve its memory."""
        distances = np.asarray(pdist(self.centres, "sqeuclidean"), np.float64)
        width = median(distances[distances > self.protocol.kernel.min_squared_distance], default=1.0)
        distances *= -0.5 / width
        return width, np.exp(distances, out=distances)

    def _gram(self, loadings: Floats | float) -> Floats:
        """The kernel among the centres, with `loadings` added to its diagonal, in LAPACK's order."""
        gram = np.asarray(squareform(self._width_and_pairs[1], checks=False), np.float64).T
        np.fill_diagonal(gram, 1.0 + loadings)
        return gram


def kernel_blocks(
    queries: Floats, centres: Floats, width: float, rows_at_once: int = 0, factors: Floats | None = None
) -> Iterator[tuple[slice, Floats]]:
    """k(query, centre), times each query's factor if there are any, a block at a time. Each overwrites the last."""
    # -|q - c|^2 / 2 = (q, -|q|^2 / 2, 1) . (c, 1, -|c|^2 / 2), so one product gives every exponent.
    offsets = _half_norms(queries) if factors is None else _half_norms(queries) + width * np.log(factors)
    left = np.column_stack([queries, offsets, np.ones(len(queries))])
    right = np.vstack([centres.T, np.ones(len(centres)), _half_norms(centres)]) / width
    parts = list(blocks(len(queries), len(centres), max(rows_at_once, queries.shape[1])))
    room = np.empty((max((len(left[rows]) for rows in parts), default=0), len(centres)))
    for rows in parts:
        exponents = np.matmul(left[rows], right, out=room[: len(left[rows])])
        yield rows, np.exp(exponents, out=exponents)


def cholesky(system: Floats) -> Floats:
    """The lower factor, in place."""
    if lapack.dpotrf(system, lower=True, clean=False, overwrite_a=True)[1]:
        raise InputError("a method's ridge is so small that its kernel system is singular. Raise it in the spec.")
    return system


def median(values: Floats, default: float) -> float:
    return quantiles(values, [0.5])[0] if len(values) else default


def _half_norms(matrix: Floats) -> Floats:
    squares: Floats = np.einsum("ij,ij->i", matrix, matrix)
    return -0.5 * squares
