"""The doubly robust correction: the weighted leave-one-out residuals, smoothed along the dose."""

import numpy as np
from scipy.special import softmax

from doselab.models.arrays import Floats, weighted_sd
from doselab.models.estimators.dr.pieces import Piece
from doselab.models.estimators.dr.solution import Solution

NO_BIAS_CHANCE = 0.7
BIAS_SIZES = np.geomspace(0.02, 2, 7)  # in standard deviations of the outcome


class Correction:
    """The outcome model's bias is `basis` · c. Each basis function times the weights probes it.

    Show it every piece once through `add_gradient`, then once through `add_residuals`.
    """

    def __init__(self, solution: Solution, balancing: Floats) -> None:
        self.solution, self.balancing = solution, balancing
        scale, clusters = solution.pieces.model.scale, solution.pieces.sample.cluster_count
        count = min(
            round(1.5 * clusters**0.2), len(scale.grid) - 1, clusters // 5
        )  # more detail as the data grow
        waves = scale.waves(count) / np.arange(1, count + 1) ** 1.5
        self.basis = np.hstack(
            [np.full((solution.size, 1), 0.5), scale.powers[:, :1], waves / 2, scale.jumps]
        )
        width = self.basis.shape[1]
        self._gradient, self._sums = np.zeros((width, len(solution.best))), np.zeros(width)
        self._response, self._covariance = np.zeros((2, width, width))

    def add_gradient(self, piece: Piece, slope: Floats) -> None:
        probes = self._probes(piece)
        self._gradient += (probes * slope) @ piece.regressors.T
        self._response += probes @ piece.regressors[: self.solution.size].T @ self.basis

    def add_residuals(
        self, piece: Piece, residuals: Floats, leverages: tuple[Floats, Floats | float]
    ) -> None:
        probes = self._probes(piece) / (1 - leverages[0])
        self._sums += probes @ residuals
        # The fit has already absorbed the part of each probe that its terms can express.
        left = probes - self.solution.sensitivity(self._gradient) @ piece.regressors * piece.pull
        influence = piece.by_cluster(left * piece.restored(residuals, leverages))
        self._covariance += influence @ influence.T

    def result(self) -> tuple[Floats, Floats]:
        """The bias at the nodes, and its covariance.

        The size of c is averaged over by marginal likelihood, with zero among the sizes. A right outcome
        model thus keeps its precision, and a wrong one is corrected in full as the rows grow.
        """
        sample, link = self.solution.pieces.sample, self.solution.pieces.model.link
        covariance = self._covariance + self.solution.bias_covariance(self._gradient)
        values, vectors = np.linalg.eigh(covariance)
        whiten = (vectors / np.sqrt(np.maximum(values, 1e-9 * values[-1]) + 1e-30)).T
        left, singular, right = np.linalg.svd(whiten @ self._response)
        z, directions = left.T @ whiten @ self._sums, self.basis @ right.T
        sizes = (
            np.append(0, BIAS_SIZES * weighted_sd(sample.outcome, sample.weights) / link.unit)[:, None] ** 2
        )
        chances = np.append(NO_BIAS_CHANCE, np.full(len(BIAS_SIZES), (1 - NO_BIAS_CHANCE) / len(BIAS_SIZES)))
        spread = 1 + sizes * singular**2
        weights = softmax(np.log(chances) - (z**2 / spread + np.log(spread)).sum(axis=1) / 2)
        means = sizes * singular * z / spread
        gaps = means - weights @ means
        inner = np.diag(weights @ (sizes / spread)) + (gaps.T * weights) @ gaps
        return directions @ (weights @ means), directions @ inner @ directions.T

    def _probes(self, piece: Piece) -> Floats:
        shapes = self.basis.T @ piece.regressors[: self.solution.size]
        return np.asarray(shapes * (piece.weights * self.balancing[piece.positions]))
