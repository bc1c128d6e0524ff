"""The kernel ranker (C9): ridge regression with a Gaussian kernel, solved again by Cholesky."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import pdist, squareform

from ..findings import Code
from ..reading.cells import Floats
from ..rebuild.cohort import Labels
from ..spec.protocol import Kernel
from .ranker import Ranker, SavedFit, Scores, class_weights, signs

BLOCK_VALUES = 2**16  # a block of the kernel this size stays in the processor's cache


def kernel_bytes(centres: int) -> int:
    """The memory of a kernel fit: the matrix, and the copy that is factorised."""
    return 2 * centres**2 * np.dtype(np.float64).itemsize


class Gaussian:
    """The kernel of C9 about some centres, with the width that they give."""

    def __init__(self, centres: Floats, rules: Kernel) -> None:
        self.centres = centres
        distances: Floats = np.asarray(pdist(centres, "sqeuclidean"), dtype=np.float64)
        self.width = _median_above(distances, rules.min_squared_distance)
        distances /= -2 * self.width
        self.matrix: Floats = np.asarray(squareform(np.exp(distances, out=distances), checks=False))
        np.fill_diagonal(self.matrix, 1)

    def blocks(self, design: Floats) -> Iterator[tuple[slice, Floats]]:
        """k(row, centre), a few rows at a time. The exponent is expanded, so that one product gives it."""
        origin, unit = self.centres.mean(axis=0), np.sqrt(self.width)
        centres = (self.centres - origin) / unit
        right = np.vstack([centres.T, -np.ones(len(centres)), -_half_squares(centres)])
        step = max(BLOCK_VALUES // len(centres), len(right))  # a wide design is worth a larger product
        for start in range(0, len(design), step):
            block = slice(start, start + step)
            rows = (design[block] - origin) / unit
            exponent = np.column_stack([rows, _half_squares(rows), np.ones(len(rows))]) @ right
            yield block, np.exp(exponent, out=exponent)

    def scores(self, design: Floats, alphas: Floats) -> Floats:
        """Rows by columns of `alphas`."""
        scores = np.empty((len(design), alphas.shape[1]))
        for block, kernel in self.blocks(design):
            scores[block] = kernel @ alphas
        return scores


def _half_squares(rows: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", rows, rows) / 2)


def _median_above(distances: Floats, floor: float) -> float:
    apart = distances[distances > floor]
    if not len(apart):
        return 1.0
    below, above = (len(apart) - 1) // 2, len(apart) // 2
    apart.partition(above)  # nothing before that place is greater, so no sort is needed
    return float(apart[: below + 1].max() + apart[above]) / 2


class KernelRanker(Ranker):
    @cached_property
    def kernel(self) -> Gaussian:
        return Gaussian(self.references.design, self.protocol.kernel)

    def confirm(self, fits: list[SavedFit], others: Floats) -> list[Scores]:
        saved = [self._check_alpha(fit) for fit in fits]
        scores = self._scores(saved + [self.solve(fit.labels) for fit in fits], others)
        pairs = zip(scores[: len(fits)], scores[len(fits) :], strict=True)
        return [Scores(replayed, own, self.tolerances.kernel_score) for replayed, own in pairs]

    def refit(self, labellings: list[Labels], others: Floats) -> list[Floats]:
        """The checker's own scores alone, since format 1 does not save the `alpha` of a refit."""
        return list(self._scores([self.solve(labels) for labels in labellings], others))

    def solve(self, labels: Labels) -> Floats:
        system = self.kernel.matrix.copy()
        np.fill_diagonal(system, 1 + self.ridge / class_weights(labels))
        factor = cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
        return np.asarray(cho_solve(factor, signs(labels), check_finite=False))

    def _check_alpha(self, fit: SavedFit) -> Floats:
        tolerance, labels = self.tolerances.model, fit.labels
        fit.compare(Code.KERNEL_WIDTH, "width", self.kernel.width, tolerance)
        alpha = fit.take(Code.KERNEL_FIT, "alpha", labels.shape)
        residual = self.kernel.matrix @ alpha + self.ridge * alpha / class_weights(labels) - signs(labels)
        what, zero = f"the residual of {fit.name}.alpha", np.zeros(len(alpha))
        fit.at(Code.KERNEL_FIT).agree(what, residual, zero, tolerance, names=self.references.names)
        return alpha

    def _scores(self, alphas: list[Floats], others: Floats) -> Floats:
        columns = np.column_stack(alphas)
        return np.vstack([self.kernel.matrix @ columns, self.kernel.scores(others, columns)]).T
