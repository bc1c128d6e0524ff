"""The kernel ranker of many references (U12), confirmed from its equations and never refitted.

Only some references are centres (Williams and Seeger 2001, Advances in Neural Information Processing Systems 13, 682).
"""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from ..findings import Code
from ..reading.cells import Floats
from .kernel import Gaussian
from .ranker import Ranker, SavedFit, Scores, class_weights, signs


class LandmarkRanker(Ranker):
    def confirm(self, fits: list[SavedFit], others: Floats) -> list[Scores]:
        rules = self.study.own.landmarks
        centres = np.sort(np.argsort(self.references.places)[: rules.count])
        kernel = Gaussian(self.references.design[centres], self.protocol.kernel)
        for fit in fits:
            fit.compare(Code.KERNEL_WIDTH, "width", kernel.width, self.tolerances.model)
        alphas = np.column_stack([fit.take(Code.KERNEL_FIT, "alpha", centres.shape) for fit in fits])
        fitted, pull = self._fit_to_labels(kernel, alphas, fits)
        among_centres = kernel.matrix + rules.jitter * np.eye(len(centres))
        residuals = pull - self.ridge * among_centres @ alphas
        for fit, bound in zip(fits, score_bounds(residuals, among_centres, self.ridge), strict=True):
            what = f"the bound on the error of the scores from {fit.name}.alpha"
            fit.at(Code.KERNEL_FIT, "U12").agree(what, bound, 0, self.tolerances.landmark_score)
        return [Scores(scores) for scores in np.vstack([fitted, kernel.scores(others, alphas)]).T]

    def _fit_to_labels(self, kernel: Gaussian, alphas: Floats, fits: list[SavedFit]) -> tuple[Floats, Floats]:
        """N alpha and N' W (y - N alpha), with a column for each fit. N is never held whole."""
        y = np.column_stack([signs(fit.labels) for fit in fits])
        weights = np.column_stack([class_weights(fit.labels) for fit in fits])
        fitted, pull = np.empty(y.shape), np.zeros(alphas.shape)
        for rows, block in kernel.blocks(self.references.design):
            fitted[rows] = block @ alphas
            pull += block.T @ (weights[rows] * (y[rows] - fitted[rows]))
        return fitted, pull


def score_bounds(residuals: Floats, among_centres: Floats, ridge: float) -> Floats:
    """sqrt(r' M^-1 r) / ridge, for each column r: the furthest that any row's score can be from the exact one.

    An error e in alpha moves a score by k . e, which is at most sqrt(k' M^-1 k) sqrt(e' M e). The first factor is at
    most 1, as k(row, row) is. The second is at most this bound, since the system's matrix is at least ridge M.
    """
    whitened = solve_triangular(cholesky(among_centres, lower=True), residuals, lower=True, check_finite=False)
    return np.asarray(np.linalg.norm(whitened, axis=0) / ridge)
