"""From the solved outcome model to the corrected curve and its covariance."""

from dataclasses import dataclass

import numpy as np

from doselab.models.arrays import Floats
from doselab.models.data.sample import Sample
from doselab.models.estimators.dr.correction import Correction
from doselab.models.estimators.dr.pieces import Pieces, Rows
from doselab.models.estimators.dr.solution import Solution

MIN_FREEDOM = 4


@dataclass(frozen=True, eq=False)
class Estimate:
    values: Floats
    covariance: Floats
    degrees_of_freedom: float
    correction: Floats


def estimate(solution: Solution, balancing: Floats, population: Sample | None) -> Estimate:
    """θ(t) = the mean of μ(t, xᵢ) + the mean residual + the correction. It takes two passes over the rows."""
    pieces, correction = solution.pieces, Correction(solution, balancing)
    sample, link, both = pieces.sample, pieces.model.link, np.array([solution.best, solution.cautious])
    average = _Average(pieces, both, len(sample if population is None else population))
    mean_residuals, fitted_gradient = np.zeros(2), np.zeros(len(solution.best))
    for piece in pieces:
        predictors = both @ piece.regressors
        mean_residuals += (piece.response - link.mean(predictors)) @ piece.weights / len(sample)
        fitted_gradient += piece.regressors @ (piece.weights * link.slope(predictors[1])) / len(sample)
        correction.add_gradient(piece, link.slope(predictors[1]))
        if population is None:
            average.add(piece)
    for rows in pieces.of(population) if population else ():
        average.add(rows)
    gradient = average.gradient - fitted_gradient

    sensitivity, sandwich = solution.sensitivity(gradient), _Sandwich(solution.size)
    for piece in pieces:
        residuals = piece.response - link.mean(solution.cautious @ piece.regressors) - mean_residuals[1]
        leverages = solution.leverages(piece)
        correction.add_residuals(piece, residuals, leverages)
        reach = sensitivity @ piece.regressors * piece.pull + piece.weights / len(sample)
        influence = reach * piece.restored(residuals, leverages)
        sandwich.add(piece, influence + average.influence(piece) if population is None else influence)
    freedom = sandwich.degrees_of_freedom(pieces.model.scale.shares, sample.cluster_count)
    for rows in pieces.of(population) if population else ():
        sandwich.add(rows, average.influence(rows))

    best, cautious = average.curves + mean_residuals[:, None]
    bias, bias_covariance = correction.result()
    covariance = (
        sandwich.covariance + solution.bias_covariance(gradient) + np.outer(best - cautious, best - cautious)
    )
    covariance += bias_covariance
    return Estimate(
        values=link.in_outcome_units(best + bias),
        covariance=link.unit**2 * (covariance + covariance.T) / 2,
        degrees_of_freedom=freedom,
        correction=link.unit * bias,
    )


class _Sandwich:
    """The sampling covariance, from each row's influence on the curve."""

    def __init__(self, size: int) -> None:
        self.squares, (self.fourths, self.by_rows) = np.zeros((size, size)), np.zeros((2, size))

    def add(self, rows: Rows, influence: Floats) -> None:
        summed = rows.by_cluster(influence)
        self.squares += summed @ summed.T
        self.fourths += np.square(np.square(summed)).sum(axis=1)
        self.by_rows += np.einsum("ij,ij->i", influence, influence)

    @property
    def covariance(self) -> Floats:
        """A large cluster can cancel its own influence, so clusters never count for more than lone rows."""
        stretch = np.sqrt(np.maximum(self.by_rows / (np.diag(self.squares) + 1e-300), 1))
        return np.asarray(self.squares * np.outer(stretch, stretch))

    def degrees_of_freedom(self, shares: Floats, clusters: int) -> float:
        """Satterthwaite's, from how few clusters make up the variance at a typical dose."""
        inverse = np.maximum(self.fourths / (np.diag(self.squares) ** 2 + 1e-300) - 1 / clusters, 0) / 2
        return min(max(1 / float(shares @ inverse + 1e-12), MIN_FREEDOM), clusters - 1)


class _Average:
    """The mean of μ(t, x) over a population, for two sets of coefficients, and its gradient at the last."""

    def __init__(self, pieces: Pieces, coefficients: Floats, count: int) -> None:
        self.pieces, self.coefficients, self.count = pieces, coefficients, count
        size = len(pieces.model.table)
        self.curves, self.gradient = np.zeros((2, size)), np.zeros((size, coefficients.shape[1]))

    def add(self, rows: Rows) -> None:
        terms, model, weights = self.pieces.terms, self.pieces.model, rows.weights / self.count
        for curve, coefficients in zip(self.curves, self.coefficients, strict=True):
            surface = self.pieces.surface(rows, coefficients)
            curve += model.link.mean(surface) @ weights
        slopes = model.link.slope(surface) * weights
        by_term = terms.by_coefficient(rows.parts @ slopes.T * model.table.T[terms.dose])
        self.gradient += np.hstack([np.diag(slopes.sum(axis=1)), by_term.T])

    def influence(self, rows: Rows) -> Floats:
        """Of each row, through being among the rows that are averaged."""
        means = self.pieces.model.link.mean(self.pieces.surface(rows, self.coefficients[1]))
        return np.asarray((means - self.curves[1][:, None]) * (rows.weights / self.count))
