"""The one fit behind every answer: a corrected surface, and each row's influence on what is read from it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from doselab.models.arrays import Floats
from doselab.models.data.sample import Sample
from doselab.models.estimators.dr.correction import Correction, Residuals
from doselab.models.estimators.dr.posterior import Posterior
from doselab.models.estimators.dr.sandwich import Sandwich
from doselab.models.learners.outcome import OutcomeModel
from doselab.models.learners.outcome.design import Batch, batches
from doselab.models.learners.outcome.features import FeatureTable


@dataclass(frozen=True, eq=False)
class Average:
    """θ(t) = Σ wᵢ μ(t, xᵢ) / Σ wᵢ at the nodes, over some rows, for the standardised outcome."""

    table: FeatureTable
    values: Floats
    gradient: Floats  # (nodes, coefficients)
    slopes: Floats  # (nodes,): the mean of the link's


class Statistic(NamedTuple):
    """Quantities read from a fit, to first order. Influence values are of shape (quantities, rows)."""

    gradient: Floats  # G, with respect to the corrected coefficients
    direct: Callable[[Batch], Floats]  # a row's influence while those stay fixed
    of_score: Floats | float = 0.0  # D, for quantities that add some of the score u that the fit has left
    # The influence of the rows averaged, where they are taken apart from the fit's own.
    apart: Callable[[], Iterable[tuple[Batch, Floats]]] = tuple


class Uncertainty(NamedTuple):
    covariance: Floats
    freedom: Floats  # Satterthwaite's, for each quantity


class InfluenceSurface:
    """μ(t, x) after the correction, with what it takes to give any average of it a covariance.

    Its `curve` is the average over `population`, by default the rows of the fit.
    """

    def __init__(self, model: OutcomeModel, balancing: Floats, population: Sample | None = None) -> None:
        self.posterior, self.balancing = Posterior(model), balancing
        self.residuals = Residuals.of(self.posterior)
        self.correction = Correction(self.posterior, self.residuals, balancing)
        coefficients = self.posterior.mean.copy()
        coefficients[: self.posterior.nodes] += self.correction.shift
        self.surface = replace(
            model.surface, coefficients=coefficients, levels=self.posterior.levels(coefficients)
        )
        self.curve = self.average(model.table if population is None else FeatureTable(population))

    def average(self, table: FeatureTable) -> Average:
        surface, own, terms = self.surface, self.posterior.design, self.surface.terms
        values, by_effect = np.zeros((2, len(terms.dose_table)))
        by_term = np.zeros((len(terms.owner), len(values)))
        by_levels: Floats | float = 0.0
        for batch in own.batches() if table is own.table else batches(terms, table):
            predictors, weights = (
                surface.predictors(batch),
                table.sample.weights[batch.rows] / len(table.sample),
            )
            slopes = surface.link.slope(predictors) * weights
            values += surface.link.mean(predictors) @ weights
            by_effect += slopes.sum(axis=1)
            by_term += batch.parts @ slopes.T
            by_levels += self.through_levels(batch, slopes)
        by_coefficient = terms.by_coefficient(by_term * terms.dose_table.T[terms.dose])
        return Average(
            table, values, np.hstack([np.diag(by_effect), by_coefficient.T]) + by_levels, by_effect
        )

    def through_levels(self, batch: Batch, pulls: Floats) -> Floats | float:
        """What a gradient gains as a panel's levels follow β. `pulls` are those of the rows' predictors."""
        level_fits = self.posterior.design.level_fits
        return -pulls @ level_fits.at(batch.levels) if level_fits and batch.levels is not None else 0.0

    def over(self, population: FeatureTable) -> Self:
        """The same fit, with another population's curve."""
        other = copy(self)
        other.curve = self.average(population)
        return other

    def of_curve(self, of_nodes: Floats, of_score: Floats | float = 0.0) -> Statistic:
        """L θ + D u, for the fit's own curve θ."""
        average, gradient = self.curve, of_nodes @ self.curve.gradient
        if average.table is self.posterior.design.table:
            return Statistic(gradient, partial(self._as_averaged, average, of_nodes), of_score)
        return Statistic(
            gradient, lambda _: np.zeros(1), of_score, partial(self.averaged_rows, average, of_nodes)
        )

    def averaged_rows(self, average: Average, of_nodes: Floats) -> Iterator[tuple[Batch, Floats]]:
        for batch in batches(self.surface.terms, average.table):
            yield batch, self._as_averaged(average, of_nodes, batch)

    @cached_property
    def corrected_residuals(self) -> Floats:
        moved = self.surface.scale.hats(self.posterior.sample.dose) @ self.correction.shift
        moved = self.posterior.absorber.within(moved) if self.posterior.absorber else moved
        return np.asarray(self.residuals.plain - self.posterior.slopes * moved)

    def uncertainties(self, statistics: Sequence[Statistic]) -> list[Uncertainty]:
        """In one pass: the sandwich of each statistic's influence, plus the covariance of its biases.

        Beside its direct influence, a row acts through its residual, by ((G S + D) zᵢ πᵢ + K qᵢ) eᵢ.
        """
        posterior, correction = self.posterior, self.correction
        gradients, by_probes = zip(*map(self._derivatives, statistics), strict=True)
        reaches = [
            np.hstack([posterior.sensitivity(gradient) + statistic.of_score, by_probe])
            for statistic, gradient, by_probe in zip(statistics, gradients, by_probes, strict=True)
        ]
        sandwiches = [Sandwich(len(gradient)) for gradient in gradients]
        for batch, regressors in posterior.design:
            residuals = self.residuals.restored[batch.rows]
            scores = np.vstack([regressors, correction.probes[:, batch.rows] * residuals])
            scores[: len(regressors)] *= posterior.working_weights[batch.rows] * residuals
            for statistic, reach, sandwich in zip(statistics, reaches, sandwiches, strict=True):
                sandwich.add(batch, reach @ scores + statistic.direct(batch))
        found = []
        for statistic, gradient, sandwich in zip(statistics, gradients, sandwiches, strict=True):
            for batch, influence in statistic.apart():
                sandwich.add(batch, influence)
            by_effect = statistic.gradient[:, : posterior.nodes]
            covariance = (
                sandwich.covariance()
                + posterior.bias_covariance(gradient)
                + by_effect @ correction.bias_covariance @ by_effect.T
            )
            found.append(Uncertainty((covariance + covariance.T) / 2, sandwich.freedom(posterior.sample)))
        return found

    def importances(self) -> Floats:
        """For each feature, the χ² of the terms that it leads."""
        posterior, terms = self.posterior, self.surface.terms
        explained = (np.square(posterior.mean) * np.diag(posterior.information))[
            posterior.nodes + terms.owner
        ]
        return np.asarray(np.bincount(terms.factors[terms.first, 0], explained, len(terms.features)), float)

    def forget(self) -> None:
        """Frees the memory of whatever can be computed again."""
        self.posterior.design.forget()
        self.curve.table.forget()

    def _derivatives(self, statistic: Statistic) -> tuple[Floats, Floats]:
        """G with respect to β̂, which also moves the residuals, and K with respect to the probes' sums."""
        by_probe = statistic.gradient[:, : self.posterior.nodes] @ self.correction.gain
        gradient = statistic.gradient - by_probe @ self.correction.gradient
        if isinstance(statistic.of_score, np.ndarray):
            gradient -= statistic.of_score @ self.posterior.information
        return gradient, by_probe

    def _as_averaged(self, average: Average, of_nodes: Floats, batch: Batch) -> Floats:
        """L (μ(t, xᵢ) − θ(t)) wᵢ / n."""
        means = self.surface.link.mean(self.surface.predictors(batch))
        weights = average.table.sample.weights[batch.rows] / len(average.table.sample)
        return of_nodes @ ((means - average.values[:, None]) * weights)
