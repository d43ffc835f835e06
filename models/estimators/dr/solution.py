"""The outcome model solved again: the covariate terms b integrated out, the effect a under its priors."""

from functools import reduce
from operator import add

import numpy as np
from scipy.linalg import pinvh

from doselab.models.arrays import Floats
from doselab.models.estimators.dr.pieces import Piece, Pieces
from doselab.models.estimators.dr.shapes import average_shapes
from doselab.models.learners.outcome.ridge import FREE_VARIANCE, Squares, inverse_root

TOGETHER = 3.0  # the fitted values are shrunk too, so they show only part of that sum
SAFEGUARD_Z = 2.0  # the expected dose keeps half of its coefficient at this many standard errors


class Solution:
    """`best` are the estimate's coefficients. The intervals rest on `cautious` ones, which assume less."""

    def __init__(self, pieces: Pieces) -> None:
        self.pieces, scale = pieces, pieces.model.scale
        size = self.size = len(scale.nodes)
        squares = reduce(add, map(self._squares, pieces))
        self._gram, moment = squares.gram, squares.moment
        self._root = inverse_root(self._gram[size:, size:], pieces.variances, 1.0)
        absorbed = self._root @ self._gram[size:, :size]
        self._giving_way = self._root.T @ absorbed  # how far b falls when a rises
        values, vectors = np.linalg.eigh(self._gram[:size, :size] - absorbed.T @ absorbed)
        precision = (vectors * np.maximum(values, 0)) @ vectors.T
        # The tuned level is taken out first, so that the evidence for a shape is not lost in rounding.
        level = np.full(size, scale.shares @ pieces.tuned[:size])
        score = moment[:size] - self._giving_way.T @ moment[size:] - precision @ level
        self._discount = self._excess_variance_discount(precision)
        precision = self._discount @ precision
        self._precision = (precision + precision.T) / 2
        best, self._posterior = average_shapes(scale, self._precision, self._discount @ score)
        alone = self._root.T @ (self._root @ moment[size:])
        self.best, self.cautious = (
            np.concatenate([level + shape.mean, alone - self._giving_way @ (level + shape.mean)])
            for shape in (best, self._posterior)
        )
        self._relax_safeguard()

    def sensitivity(self, gradient: Floats) -> Floats:
        """How quantities with this gradient (a line each) move with each regressor's sum of residuals."""
        effect = self._through_effect(gradient) @ self._posterior.within @ self._discount
        return np.hstack(
            [effect, gradient[:, self.size :] @ self._root.T @ self._root - effect @ self._giving_way.T]
        )

    def bias_covariance(self, gradient: Floats) -> Floats:
        """Of what smoothing a and shrinking b may have cost those quantities, under the priors."""
        within, effect = self._posterior.within, self._through_effect(gradient)
        smoothing = effect @ (within - within @ self._precision @ within + self._posterior.between) @ effect.T
        missed = (self.sensitivity(gradient) @ self._gram - gradient)[:, self.size :]
        # The priors take the terms' biases to be unrelated. Their fitted values show where they add up.
        together = TOGETHER * missed @ self.cautious[self.size :]
        return np.asarray(
            smoothing + (missed * self.pieces.variances) @ missed.T + np.outer(together, together)
        )

    def leverages(self, piece: Piece) -> tuple[Floats, Floats | float]:
        """How much of its own residual each row, and each cluster beyond that, has pulled into the fit."""
        root, smoother = np.sqrt(piece.information), self._posterior.within @ self._discount
        covariates = self._root @ piece.regressors[self.size :] * root
        # A cluster's own level takes up its mean residual, and none of what shows the dose's effect.
        by_rows = len(piece.starts) == len(root) or self.pieces.sample.units is not None
        dose = self._unexplained(piece) * root
        dose = dose if by_rows else piece.by_cluster(dose)
        by_covariates, by_dose = (
            np.einsum("ij,ij->j", covariates, covariates),
            ((smoother @ dose) * dose).sum(axis=0),
        )
        if by_rows:
            return np.clip(by_covariates + by_dose, 0, 0.9), 0.0
        shared = by_dose + (piece.by_cluster(covariates) ** 2).sum(axis=0)
        sizes = np.diff(piece.starts, append=len(root))
        return np.minimum(by_covariates, 0.9), np.repeat(np.clip(shared / sizes, 0, 0.75), sizes)

    def _squares(self, piece: Piece) -> Squares:
        root, link = np.sqrt(piece.information), self.pieces.model.link
        return Squares.of(
            piece.regressors * root, link.working_response(piece.predictor, piece.response) * root
        )

    def _unexplained(self, piece: Piece) -> Floats:
        """What the covariate terms leave of the hat functions."""
        return piece.regressors[: self.size] - self._giving_way.T @ piece.regressors[self.size :]

    def _through_effect(self, gradient: Floats) -> Floats:
        return gradient[:, : self.size] - gradient[:, self.size :] @ self._giving_way

    def _excess_variance_discount(self, precision: Floats) -> Floats:
        """Weights and clusters make the score vary more than `precision` says. This takes the excess out."""
        correlation = self.pieces.model.correlation
        if not correlation and np.ptp(self.pieces.sample.weights) == 0:
            return np.eye(self.size)
        variance = precision.copy()
        for piece in self.pieces:
            plain = self._unexplained(piece) * np.sqrt(piece.information)
            weighted = plain * np.sqrt(piece.weights)
            together = piece.by_cluster(weighted)
            variance += (1 - correlation) * weighted @ weighted.T + correlation * together @ together.T
            variance -= plain @ plain.T
        return np.asarray(precision @ pinvh(variance, rtol=1e-10))

    def _relax_safeguard(self) -> None:
        """The unshrunk expected dose costs precision, so the estimate keeps it only as far as it shows."""
        for position in self.size + np.flatnonzero(self.pieces.variances == FREE_VARIANCE):
            [moves] = self.sensitivity(np.eye(1, len(self.best), int(position)))
            z = abs(self.best[position]) / np.sqrt(abs(moves[position]))
            self.best -= moves / moves[position] * self.best[position] / (1 + (z / SAFEGUARD_Z) ** 3)
