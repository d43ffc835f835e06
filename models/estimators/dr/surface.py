"""The one fit behind every answer: a corrected surface, and each row's influence on what is read from it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from doselab.models.arrays import Floats
from doselab.models.constants import LEAST_FREEDOM
from doselab.models.data.sample import Sample
from doselab.models.estimators.dr.correction import Correction, Residuals
from doselab.models.estimators.dr.posterior import Posterior
from doselab.models.learners.outcome import OutcomeModel
from doselab.models.learners.outcome.design import Batch, batches
from doselab.models.learners.outcome.features import FeatureTable


@dataclass(frozen=True, eq=False)
class Average:
    """θ(t) = Σ wᵢ μ(t, xᵢ) / Σ wᵢ at the nodes, over some rows, for the standardised outcome."""

    table: FeatureTable
    values: Floats
    gradient: Floats  # (nodes, coefficients)


class Quantities(NamedTuple):
    """L θ + D u: combinations of a curve's nodes, each plus some of the score that the fit has left."""

    average: Average
    of_nodes: Floats  # L
    of_score: Floats  # D


class Uncertainty(NamedTuple):
    covariance: Floats
    freedom: Floats  # Satterthwaite's, for each quantity


class InfluenceSurface:
    """μ(t, x) after the correction, with what it takes to give any average of it a covariance."""

    def __init__(self, model: OutcomeModel, balancing: Floats) -> None:
        self.posterior, self.balancing = Posterior(model), balancing
        self.residuals = Residuals.of(self.posterior)
        self.correction = Correction(self.posterior, self.residuals, balancing)
        coefficients = self.posterior.mean.copy()
        coefficients[: self.posterior.nodes] += self.correction.shift
        self.surface = replace(model.surface, coefficients=coefficients)

    def average(self, population: Sample | None = None) -> Average:
        """By default over the rows of the fit."""
        surface, own = self.surface, self.posterior.design
        table, terms = own.table if population is None else FeatureTable(population), surface.terms
        values, by_effect = np.zeros((2, len(terms.dose_table)))
        by_term = np.zeros((len(terms.owner), len(values)))
        for batch in own.batches() if population is None else batches(terms, table):
            predictors, weights = (
                surface.predictors(batch),
                table.sample.weights[batch.rows] / len(table.sample),
            )
            slopes = surface.link.slope(predictors) * weights
            values += surface.link.mean(predictors) @ weights
            by_effect += slopes.sum(axis=1)
            by_term += batch.parts @ slopes.T
        by_coefficient = terms.by_coefficient(by_term * terms.dose_table.T[terms.dose])
        return Average(table, values, np.hstack([np.diag(by_effect), by_coefficient.T]))

    def estimate(self, quantities: Quantities) -> Floats:
        return quantities.of_nodes @ quantities.average.values + quantities.of_score @ self.residuals.score

    def influence(self, quantities: Quantities) -> Iterator[tuple[Batch, Floats]]:
        """Batches of rows, each with its influence values, of shape (quantities, rows).

        A row acts through its residual, by ((G S + D) zᵢ πᵢ + K qᵢ) eᵢ, and as one of the rows averaged, by
        L (μ(t, xᵢ) − θ(t)) wᵢ / n. Another population's rows come after those of the fit.
        """
        posterior, average = self.posterior, quantities.average
        gradient, by_probe = self._derivatives(quantities)
        by_score, is_own = (
            posterior.sensitivity(gradient) + quantities.of_score,
            average.table is posterior.design.table,
        )
        for batch, regressors in posterior.design:
            reach = by_score @ regressors * posterior.working_weights[batch.rows]
            values = (reach + by_probe @ self.correction.probes[:, batch.rows]) * self.residuals.restored[
                batch.rows
            ]
            yield batch, values + self._as_averaged(quantities, batch) if is_own else values
        for batch in () if is_own else batches(self.surface.terms, average.table):
            yield batch, self._as_averaged(quantities, batch)

    def uncertainty(self, quantities: Quantities) -> Uncertainty:
        """The sandwich Σ_c φ_c φ_cᵀ of the clusters' influence, plus the covariance of the biases."""
        size, clusters = len(quantities.of_nodes), self.posterior.sample.cluster_count
        sandwich, (fourths, by_rows, by_rows_squared) = np.zeros((size, size)), np.zeros((3, size))
        for batch, values in self.influence(quantities):
            summed, squares = batch.by_cluster(values), batch.by_cluster(np.square(values))
            sandwich += summed @ summed.T
            fourths += np.square(np.square(summed)).sum(axis=1)
            by_rows += squares.sum(axis=1)
            by_rows_squared += np.square(squares).sum(axis=1)
        variances = np.diag(sandwich) + 1e-150
        freedom = np.maximum(2 / np.maximum(fourths / variances**2 - 1 / clusters, 1e-12), LEAST_FREEDOM)
        if clusters < len(self.posterior.sample):
            # The clusters with the information count, whatever their sums (Bell and McCaffrey 2002).
            freedom = np.minimum(freedom, np.maximum(by_rows**2 / (by_rows_squared + 1e-300), 1))
        # A large cluster can cancel its own influence, so clusters never count for more than lone rows.
        stretch = np.sqrt(np.maximum(by_rows / variances, 1))
        by_effect = (quantities.of_nodes @ quantities.average.gradient)[:, : self.posterior.nodes]
        covariance = (
            sandwich * np.outer(stretch, stretch)
            + self.posterior.bias_covariance(self._derivatives(quantities)[0])
            + by_effect @ self.correction.bias_covariance @ by_effect.T
        )
        return Uncertainty((covariance + covariance.T) / 2, np.minimum(freedom, clusters - 1))

    def _derivatives(self, quantities: Quantities) -> tuple[Floats, Floats]:
        """G with respect to β̂, which also moves the residuals, and K with respect to the probes' sums."""
        gradient = quantities.of_nodes @ quantities.average.gradient
        by_probe = gradient[:, : self.posterior.nodes] @ self.correction.gain
        through_residuals = (
            by_probe @ self.correction.gradient + quantities.of_score @ self.posterior.information
        )
        return gradient - through_residuals, by_probe

    def _as_averaged(self, quantities: Quantities, batch: Batch) -> Floats:
        average, means = quantities.average, self.surface.link.mean(self.surface.predictors(batch))
        weights = average.table.sample.weights[batch.rows] / len(average.table.sample)
        return quantities.of_nodes @ ((means - average.values[:, None]) * weights)
