"""The logistic ranker (C10), whose optimum the checker finds by Newton's method."""

import numpy as np
from scipy.special import expit

from ..findings import Code
from ..reading.cells import Floats
from ..rebuild.cohort import Labels
from ..spec.protocol import Logistic
from .ranker import Ranker, SavedFit, Scores, class_weights, signs

NEWTON_STEPS = 100
NEWTON_GRADIENT = 1e-11
NEWTON_DECREMENT = 1e-10  # below this the full step is safe, and the fall in the objective is lost in rounding


class LogisticRanker(Ranker):
    def confirm(self, fits: list[SavedFit], others: Floats) -> list[Scores]:
        return [self._confirm(fit, others) for fit in fits]

    def _confirm(self, fit: SavedFit, others: Floats) -> Scores:
        rules, design, site = self.protocol.logistic, self.references.design, fit.at(Code.LOGISTIC_FIT)
        loss, tolerance = LogisticLoss(design, fit.labels, rules), self.tolerances.linear_score
        coefficients = fit.take(Code.LOGISTIC_FIT, "coefficients", design.shape[1:])
        saved = np.append(coefficients, fit.take(Code.LOGISTIC_FIT, "intercept", ()))
        site.agree(f"the gradient of {fit.name}", loss.gradient(saved), np.zeros(len(saved)), rules.certificate)
        both = np.column_stack([saved, loss.optimum()])
        replayed, own = (np.vstack([design @ both[:-1], others @ both[:-1]]) + both[-1]).T
        # The certificate is weak, so the coefficients must also score as the optimum does.
        site.agree(f"the score from {fit.name}.coefficients", replayed, own, tolerance)
        return Scores(replayed, own, tolerance, "C10")


class LogisticLoss:
    """The objective of C10. Its parameters are the coefficients, and then the intercept."""

    def __init__(self, references: Floats, labels: Labels, rules: Logistic) -> None:
        self.rules = rules
        self.signed = np.column_stack([references, np.ones(len(labels))])
        self.signed *= signs(labels)[:, None]
        self.shares = class_weights(labels) / len(labels)
        self.penalties = np.append(np.full(references.shape[1], rules.penalty), 0)

    def objective(self, parameters: Floats) -> float:
        return float(self.shares @ np.logaddexp(0, self.signed @ -parameters) + self.penalties @ parameters**2 / 2)

    def gradient(self, parameters: Floats) -> Floats:
        return np.asarray(self.penalties * parameters - (self.shares * expit(self.signed @ -parameters)) @ self.signed)

    def _hessian(self, parameters: Floats) -> Floats:
        miss = expit(self.signed @ -parameters)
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
