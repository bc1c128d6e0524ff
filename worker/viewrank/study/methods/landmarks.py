"""The kernel ranker for many labels: only some training rows are centres (U12; Williams and Seeger 2001).

With N = k(training, centres), M = k(centres, centres) + jitter I and the class weights W,

    alpha = solve(N' W N + ridge M, N' W y)
"""

from collections.abc import Sequence
from functools import cached_property
from math import sqrt

import numpy as np
from scipy.linalg import lapack

from viewrank.arrays import Codes, Floats, distinct_rows, rows_of
from viewrank.spec.protocol import LandmarkRule, Method
from viewrank.study.methods.base import Learner, Ranker, class_weights, signs
from viewrank.study.methods.kernel import Kernel, KernelRanker, cholesky, kernel_blocks

_ROWS_AT_ONCE = 1024  # fewer would slow the symmetric update, and more only take memory
_EPSILON = np.finfo(float).eps / 2
_NEGLIGIBLE_ERROR = 5e-6  # as estimated here; on real tables the bound of U12 came to 2 to 6 times the estimate
_GAIN_OF_A_REFINEMENT = 1000


class Landmarks(Kernel):
    @cached_property
    def centres(self) -> Floats:
        return self.training[np.sort(np.argsort(self.hash_rank)[: self._rule.count])]

    def fit(self, labels: Codes, method: Method) -> KernelRanker:
        """Sums as if every row were of the commoner class, which needs no label, and corrects for the rarer rows."""
        weights, targets = class_weights(labels), class_weights(labels) * signs(labels)
        rarer = np.flatnonzero(labels == np.bincount(labels).argmin())
        rare, common = rarer[0], np.argmax(labels != labels[rarer[0]])
        (products, sums), (rare_products, rare_sums) = self._sums_of_all, self._sums(rows_of(self.training, rarer))

        ridge, system = self.protocol.ridge_of(method), self._gram(self._rule.jitter)
        system *= ridge
        system += weights[common] * products
        system += (weights[rare] - weights[common]) * rare_products
        target = targets[common] * sums + (targets[rare] - targets[common]) * rare_sums
        rounding = _EPSILON * system.diagonal().mean() * sqrt(len(system) / max(self._rule.jitter, _EPSILON)) / ridge
        factor = cholesky(system)
        alpha = lapack.dpotrs(factor, target, lower=True)[0]

        # Rounding in N' W N grows with the rows. Where it could show in a score, refine against N itself.
        error = rounding * np.linalg.norm(alpha)
        while error > _NEGLIGIBLE_ERROR:
            alpha = alpha + lapack.dpotrs(factor, self._residual(alpha, labels, ridge), lower=True)[0]
            error /= _GAIN_OF_A_REFINEMENT
        return self._ranker(alpha)

    def fit_shuffles(self, shuffled: Codes, method: Method) -> Sequence[Ranker]:
        return Learner.fit_shuffles(self, shuffled, method)  # `fit` already shares all that can be shared

    def _residual(self, alpha: Floats, labels: Codes, ridge: float) -> Floats:
        weights, wanted = class_weights(labels), signs(labels)
        residual: Floats = -ridge * (self._gram(self._rule.jitter) @ alpha)
        for rows, similarities in kernel_blocks(self.training, self.centres, self.width):
            residual += (weights[rows] * (wanted[rows] - similarities @ alpha)) @ similarities
        return residual

    @cached_property
    def _sums_of_all(self) -> tuple[Floats, Floats]:
        return self._sums(self.training)

    def _sums(self, rows: Floats) -> tuple[Floats, Floats]:
        """N' N and N' 1 over these rows. Copies of a row are summed once, with their number as its weight."""
        first, copy_of = distinct_rows(rows)
        roots, size = np.sqrt(np.bincount(copy_of)), len(self.centres)
        products, sums = np.zeros((size, size), order="F"), np.zeros(size)
        for some, similarities in kernel_blocks(rows_of(rows, first), self.centres, self.width, _ROWS_AT_ONCE, roots):
            products += (similarities.T @ similarities).T
            sums += roots[some] @ similarities
        return products, sums

    @property
    def _rule(self) -> LandmarkRule:
        assert self.protocol.landmarks
        return self.protocol.landmarks
