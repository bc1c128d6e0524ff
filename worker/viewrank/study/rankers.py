"""The two class-balanced rankers: Gaussian kernel ridge and logistic regression (C8 to C10)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack
from scipy.optimize import minimize
from scipy.spatial.distance import pdist, squareform
from scipy.special import expit

from viewrank.arrays import Codes, Floats, blocks
from viewrank.errors import InputError
from viewrank.spec.protocol import KernelRule, LogisticRule
from viewrank.study.cohort import POSITIVE


class SolverFailed(Exception):
    """L-BFGS-B stopped away from a stationary point. The protocol allows no retry."""


@dataclass(frozen=True)
class KernelRanker:
    width: float  # sigma squared
    alpha: Floats  # one for each reference; or a column for each of several fits, to score them in one pass

    def score(self, queries: Floats, references: Floats) -> Floats:
        # -|q - r|^2 / 2 = (q, -|q|^2 / 2, 1) . (r, 1, -|r|^2 / 2), so one product gives every exponent.
        left = np.column_stack([queries, _half_norms(queries), np.ones(len(queries))])
        right = np.vstack([references.T, np.ones(len(references)), _half_norms(references)]) / self.width
        scores = np.empty((len(queries), *self.alpha.shape[1:]))
        for rows in blocks(len(queries), len(references)):
            exponents = left[rows] @ right
            scores[rows] = np.exp(exponents, out=exponents) @ self.alpha
        return scores


@dataclass(frozen=True)
class LogisticRanker:
    coefficients: Floats
    intercept: float

    def score(self, queries: Floats, references: Floats) -> Floats:
        return queries @ self.coefficients + self.intercept


Ranker = KernelRanker | LogisticRanker


def class_weights(labels: Codes) -> Floats:
    """
    >>> class_weights(np.array([1, 0, 0, 0, 0])).tolist()
    [2.5, 0.625, 0.625, 0.625, 0.625]
    """
    return len(labels) / (2.0 * np.bincount(labels)[labels])


class Kernel:
    """The Gaussian kernel among a set of references, built once for any number of ridges and labellings."""

    def __init__(self, references: Floats, rule: KernelRule) -> None:
        self._references, self._rule = references, rule

    @cached_property
    def _width_and_matrix(self) -> tuple[float, Floats]:
        distances = np.asarray(pdist(self._references, "sqeuclidean"), np.float64)
        width = _median(distances[distances > self._rule.min_squared_distance], default=1.0)
        distances *= -0.5 / width
        return width, np.asarray(squareform(np.exp(distances, out=distances), checks=False), np.float64)

    def fit(self, labels: Codes, ridge: float) -> KernelRanker:
        alpha, _ = lapack.dpotrs(self._factor(ridge / class_weights(labels)), _signs(labels), lower=True)
        return KernelRanker(self._width_and_matrix[0], alpha)

    def fit_shuffles(self, shuffled: Codes, ridge: float) -> KernelRanker:
        """`fit` for each row of `shuffled`, as a column of alpha, from one factorisation.

        Shuffles keep the class weights, so each system is that of the commoner class alone, changed on the diagonal
        at the rarer class's few rows. Woodbury's identity corrects for those exactly.
        """
        rarer = shuffled == np.bincount(shuffled[0]).argmin()
        loadings = ridge / class_weights(shuffled[0])
        common, change = loadings.max(), loadings.min() - loadings.max()
        inverse, _ = lapack.dpotri(self._factor(common), lower=True, overwrite_c=True)  # its lower triangle
        alpha = blas.dsymm(1.0, inverse, _signs(shuffled).T, lower=True)
        corrections = np.zeros_like(alpha)
        for draw, rows in enumerate(map(np.flatnonzero, rarer)):
            lower = np.tril(inverse[np.ix_(rows, rows)])
            system = np.eye(len(rows)) + change * (lower + np.tril(lower, -1).T)
            corrections[rows, draw] = np.linalg.solve(system, change * alpha[rows, draw])
        return KernelRanker(self._width_and_matrix[0], alpha - blas.dsymm(1.0, inverse, corrections, lower=True))

    def _factor(self, loadings: Floats | float) -> Floats:
        """The lower Cholesky factor of the kernel with `loadings` added to its diagonal."""
        system = self._width_and_matrix[1].copy().T  # symmetric, and now in LAPACK's order
        np.fill_diagonal(system, 1.0 + loadings)
        if lapack.dpotrf(system, lower=True, clean=False, overwrite_a=True)[1]:
            raise InputError("a method's ridge is so small that its kernel system is singular. Raise it in the spec.")
        return system


def fit_logistic(references: Floats, labels: Codes, rule: LogisticRule) -> LogisticRanker:
    signed = np.column_stack([references, np.ones(len(labels))]) * _signs(labels)[:, None]
    weights = class_weights(labels) / len(labels)
    penalties = np.append(np.full(references.shape[1], rule.penalty), 0.0)  # the intercept is free

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        margins, shrinkage = signed @ parameters, penalties * parameters
        loss = weights @ np.logaddexp(0.0, -margins) + 0.5 * shrinkage @ parameters
        return float(loss), shrinkage - (weights * expit(-margins)) @ signed

    parameters = minimize(
        loss_and_gradient,
        np.zeros(len(penalties)),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": rule.max_iterations, "gtol": rule.gradient_tolerance, "ftol": 0.0},
    ).x
    if not np.abs(loss_and_gradient(parameters)[1]).max() <= rule.certificate:
        raise SolverFailed
    return LogisticRanker(parameters[:-1], float(parameters[-1]))


def _signs(labels: Codes) -> Floats:
    return np.where(labels == POSITIVE, 1.0, -1.0)


def _half_norms(matrix: Floats) -> Floats:
    squares: Floats = np.einsum("ij,ij->i", matrix, matrix)
    return -0.5 * squares


def _median(values: Floats, default: float) -> float:
    """Reorders `values`. Selecting one rank is vectorised; np.median selects two or three, which is not."""
    if not len(values):
        return default
    middle = len(values) // 2
    values.partition(middle)
    return float(values[middle] if len(values) % 2 else (values[:middle].max() + values[middle]) / 2)
