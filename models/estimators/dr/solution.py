"""The outcome model solved again with the dose's effect free at every node."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import pinvh
from scipy.sparse import csr_array

from doselab.models.arrays import Floats, Ints
from doselab.models.estimators.dr.shapes import average_shapes
from doselab.models.outcome import OutcomeModel
from doselab.models.outcome.model import chunks
from doselab.models.outcome.regression import cluster_starts, working_response
from doselab.models.outcome.ridge import inverse_root
from doselab.models.sample import Sample


@dataclass(frozen=True, eq=False)
class Piece:
    """A chunk of rows under the tuned model. Terms are lines and rows are columns."""

    rows: Ints
    starts: Ints  # of its clusters
    parts: Floats
    terms: Floats  # the nodes' hat functions, then the covariate terms
    predictor: Floats
    information: Floats  # each row's weight in the regression, over the noise

    def by_cluster(self, values: Floats) -> Floats:
        return values if len(self.starts) == len(self.rows) else np.add.reduceat(values, self.starts, axis=-1)


class Solution:
    """Coefficients are the dose's effect a at the nodes, then the covariate terms' b, which is integrated out."""

    def __init__(self, model: OutcomeModel, sample: Sample) -> None:
        self.model, self.sample, self.size = model, sample, len(model.scale.nodes)
        own = model.terms.dose_only
        self.terms, self.variances = model.terms.select(~own), model.variances[~own]
        effect = model.table[:, model.terms.dose[own]] @ (model.coefficients * model.terms.scale)[own]
        self.tuned = np.concatenate([effect, model.coefficients[~own]])
        self.response = (sample.outcome - model.link.level) / model.link.unit
        self._kept = None
        self._chunks = chunks(sample)
        if len(self._chunks) <= 4:
            self._kept = list(self.pieces())

        size = self.size
        self.gram, moment = np.zeros((len(self.tuned),) * 2), np.zeros(len(self.tuned))
        for piece in self.pieces():
            scaled = piece.terms * np.sqrt(piece.information)
            self.gram += scaled @ scaled.T
            moment += piece.terms @ (piece.information * working_response(model.link, piece.predictor, self.response[piece.rows]))
        self.root = inverse_root(self.gram[size:, size:], self.variances, 1.0) if len(self.variances) else np.zeros((0, 0))
        absorbed = self.root @ self.gram[size:, :size]
        self.overlap = self.root.T @ absorbed  # how b gives way when a moves
        precision = self.gram[:size, :size] - absorbed.T @ absorbed
        values, vectors = np.linalg.eigh(precision)
        precision = (vectors * np.maximum(values, 0)) @ vectors.T
        # The tuned level is taken out first, so that the evidence for a shape is not lost in rounding.
        level = np.full(size, model.scale.shares @ effect)
        score = moment[:size] - self.overlap.T @ moment[size:] - precision @ level
        self.discount = self._discount(precision)
        self.precision = self.discount @ precision
        self.precision = (self.precision + self.precision.T) / 2
        self.inputs = model.scale, self.precision, self.discount @ score, np.sqrt(model.noise)
        best, self.cautious = average_shapes(*self.inputs)
        free = self.root.T @ (self.root @ moment[size:])
        self.coefficients, self.cautious_coefficients = (
            np.concatenate([level + shape.mean, free - self.overlap @ (level + shape.mean)]) for shape in (best, self.cautious)
        )

    def pieces(self) -> Iterator[Piece]:
        if self._kept:
            yield from self._kept
            return
        model, sample = self.model, self.sample
        for rows in self._chunks:
            hats: csr_array = model.scale.hats(sample.dose[rows])
            parts = self.terms.parts(model.sources.training[:, rows])
            terms = np.vstack([hats.T.toarray(), self.terms.with_dose(parts, np.ascontiguousarray((hats @ model.table).T))])
            predictor = self.tuned @ terms
            weights = sample.weights[rows] * model.precision[rows] * model.link.slope(model.link.mean(predictor))
            yield Piece(rows, cluster_starts(sample.clusters[rows]), parts, terms, predictor, weights / model.noise)

    def surface(self, parts: Floats, coefficients: Floats) -> Floats:
        """The mean outcome at each node (a line) for each row."""
        table = self.model.table
        loadings = self.terms.by_dose_column(parts, coefficients[self.size :], table.shape[1])
        return self.model.link.mean(coefficients[: self.size, None] + table @ loadings)

    def unexplained(self, terms: Floats) -> Floats:
        """What the covariate terms leave of the hat functions."""
        return terms[: self.size] - self.overlap.T @ terms[self.size :]

    def through_effect(self, gradient: Floats) -> Floats:
        """How quantities with this gradient (a line each) move with a, once b has given way."""
        return gradient[:, : self.size] - gradient[:, self.size :] @ self.overlap

    def sensitivity(self, gradient: Floats) -> Floats:
        """How they move with the sum of each term times the residuals."""
        effect = self.through_effect(gradient) @ self.cautious.within @ self.discount
        return np.hstack([effect, gradient[:, self.size :] @ self.root.T @ self.root - effect @ self.overlap.T])

    def bias_covariance(self, gradient: Floats) -> Floats:
        """Of what smoothing a and shrinking b may have cost them, under the priors."""
        within, effect = self.cautious.within, self.through_effect(gradient)
        smoothing = effect @ (within - within @ self.precision @ within + self.cautious.between) @ effect.T
        missed = (self.sensitivity(gradient) @ self.gram - gradient)[:, self.size :]
        return np.asarray(smoothing + (missed * self.variances) @ missed.T)

    def _discount(self, precision: Floats) -> Floats:
        """Weights and clusters make the score vary more than `precision` says. This matrix takes the excess out."""
        sample, correlation = self.sample, self.model.correlation
        if not correlation and np.ptp(sample.weights) == 0:
            return np.eye(self.size)
        variance = precision.copy()
        for piece in self.pieces():
            plain = self.unexplained(piece.terms) * np.sqrt(piece.information)
            weighted = plain * np.sqrt(sample.weights[piece.rows])
            together = piece.by_cluster(weighted)
            variance += (1 - correlation) * weighted @ weighted.T + correlation * together @ together.T - plain @ plain.T
        return np.asarray(precision @ pinvh(variance, rtol=1e-10))
