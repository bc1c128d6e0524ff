"""The two rankers (C8 to C10): kernel ridge by Cholesky, and logistic regression by Newton's method."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import pdist, squareform
from scipy.special import expit

from ..reading.cells import Floats
from ..rebuild.cohort import POSITIVE, Labels
from ..spec.protocol import Kernel, Logistic
from .completion import BLOCK_VALUES

NEWTON_STEPS = 100
NEWTON_GRADIENT = 1e-11
NEWTON_DECREMENT = 1e-10  # below this the full step is safe, and the fall in the objective is lost in rounding


def class_weights(labels: Labels) -> Floats:
    return np.asarray(len(labels) / (2 * np.bincount(labels)[labels]))


def signs(labels: Labels) -> Floats:
    return np.where(labels == POSITIVE, 1.0, -1.0)


def kernel_bytes(references: int) -> int:
    """The memory of a kernel fit: the matrix, and the copy that is factorised."""
    return 2 * references**2 * np.dtype(np.float64).itemsize


class KernelRanker:
    """The kernel among some references, for any labels and ridge."""

    def __init__(self, references: Floats, rules: Kernel) -> None:
        self.references = references
        distances: Floats = np.asarray(pdist(references, "sqeuclidean"), dtype=np.float64)
        self.width = _median_above(distances, rules.min_squared_distance)
        distances /= -2 * self.width
        self.matrix: Floats = np.asarray(squareform(np.exp(distances, out=distances), checks=False))
        np.fill_diagonal(self.matrix, 1)

    def solve(self, labels: Labels, ridge: float) -> Floats:
        system = self.matrix.copy()
        np.fill_diagonal(system, 1 + ridge / class_weights(labels))
        factor = cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
        return np.asarray(cho_solve(factor, signs(labels), check_finite=False))

    def residual(self, alpha: Floats, labels: Labels, ridge: float) -> Floats:
        return np.asarray(self.matrix @ alpha + ridge * alpha / class_weights(labels) - signs(labels))

    def scores(self, design: Floats, alphas: Floats) -> Floats:
        """Rows by columns of `alphas`. The exponent is expanded, so that one product gives it for a block of rows."""
        origin, unit = self.references.mean(axis=0), np.sqrt(self.width)
        rows, references = (design - origin) / unit, (self.references - origin) / unit
        left = np.column_stack([rows, _half_squares(rows), np.ones(len(rows))])
        right = np.vstack([references.T, -np.ones(len(references)), -_half_squares(references)])
        scores = np.empty((len(rows), alphas.shape[1]))
        step = max(1, 2 * BLOCK_VALUES // len(references))
        for start in range(0, len(rows), step):
            exponent = left[start : start + step] @ right
            scores[start : start + step] = np.exp(exponent, out=exponent) @ alphas
        return scores


def _half_squares(rows: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", rows, rows) / 2)


def _median_above(distances: Floats, floor: float) -> float:
    apart = distances[distances > floor]
    apart.sort()
    return float(apart[(len(apart) - 1) // 2] + apart[len(apart) // 2]) / 2 if len(apart) else 1.0


class LogisticRanker:
    """The objective of C10. Its parameters are the coefficients, and then the intercept."""

    def __init__(self, references: Floats, labels: Labels, rules: Logistic) -> None:
        self.rules = rules
        self.signed = np.column_stack([references, np.ones(len(labels))]) * signs(labels)[:, None]
        self.shares = class_weights(labels) / len(labels)
        self.penalties = np.append(np.full(references.shape[1], rules.penalty), 0)

    def objective(self, parameters: Floats) -> float:
        return float(self.shares @ np.logaddexp(0, -self.signed @ parameters) + self.penalties @ parameters**2 / 2)

    def gradient(self, parameters: Floats) -> Floats:
        return np.asarray(self.penalties * parameters - (self.shares * expit(-self.signed @ parameters)) @ self.signed)

    def _hessian(self, parameters: Floats) -> Floats:
        miss = expit(-self.signed @ parameters)
        return np.asarray((self.signed.T * (self.shares * miss * (1 - miss))) @ self.signed + np.diag(self.penalties))

    def optimum(self) -> Floats:
        parameters = np.zeros(len(self.penalties))
        for _ in range(NEWTON_STEPS):
            gradient = self.gradient(parameters)
            if np.abs(gradient).max() <= NEWTON_GRADIENT:
                return parameters
            step = np.asarray(np.linalg.solve(self._hessian(parameters), gradient), dtype=np.float64)
            parameters = parameters - self._damped(step, parameters, gradient)
        raise ArithmeticError("Newton's method did not converge")

    def _damped(self, step: Floats, parameters: Floats, gradient: Floats) -> Floats:
        """Halve a step until the objective falls by a quarter of what the gradient promises."""
        height = self.objective(parameters)
        while (fall := step @ gradient) > NEWTON_DECREMENT and self.objective(parameters - step) > height - fall / 4:
            step = step / 2
        return step

    def defeats_the_workers_solver(self) -> bool:
        """Whether L-BFGS-B, run as C10 says, really ends outside the certificate. This only tests such a claim."""
        from scipy.optimize import minimize

        rules, start = self.rules, np.zeros(len(self.penalties))
        end = minimize(
            self.objective,
            start,
            jac=self.gradient,
            method="L-BFGS-B",
            options={"maxiter": rules.max_iterations, "gtol": rules.gradient_tolerance, "ftol": 0},
        ).x
        return not np.abs(self.gradient(end)).max() <= rules.certificate
