"""Class-balanced logistic regression with a ridge penalty (C10)."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from viewrank.arrays import Arrays, Codes, Floats
from viewrank.spec.protocol import Method
from viewrank.study.methods.base import Learner, Ranker, SolverFailed, class_weights, signs


@dataclass(frozen=True)
class LogisticRanker(Ranker):
    coefficients: Floats
    intercept: float

    def score(self, queries: Floats) -> Floats:
        return np.asarray(queries @ self.coefficients + self.intercept)

    def save(self) -> Arrays:
        return {"coefficients": self.coefficients, "intercept": np.array(self.intercept)}


class Logistic(Learner):
    def fit(self, labels: Codes, method: Method) -> LogisticRanker:
        rule = self.protocol.logistic
        signed = np.column_stack([self.training, np.ones(len(labels))]) * signs(labels)[:, None]
        weights = class_weights(labels) / len(labels)
        penalties = np.append(np.full(self.training.shape[1], rule.penalty), 0.0)  # the intercept is free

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
            raise SolverFailed(f"a logistic fit of `{method.name}` did not converge. Run with `--only comparison`.")
        return LogisticRanker(parameters[:-1], float(parameters[-1]))

    def load(self, saved: Arrays) -> LogisticRanker:
        return LogisticRanker(saved["coefficients"], float(saved["intercept"]))
