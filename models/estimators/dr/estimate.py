"""From the solved outcome model to the corrected curve and its covariance."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from doselab.models.arrays import Floats
from doselab.models.estimators.dr.correction import correction_basis, shrink
from doselab.models.estimators.dr.solution import Piece, Solution
from doselab.models.outcome.model import chunks
from doselab.models.outcome.regression import cluster_starts
from doselab.models.sample import Sample


@dataclass(frozen=True, eq=False)
class Estimate:
    values: Floats
    covariance: Floats
    degrees_of_freedom: float
    correction: Floats
    extra: dict


def estimate(solution: Solution, balancing: Floats, population: Sample | None) -> Estimate:
    """θ(t) = the mean of μ(t, xᵢ) + the mean residual + the smoothed residuals under `balancing` weights."""
    sample, model, size = solution.sample, solution.model, solution.size
    link, count = model.link, len(sample)
    basis = correction_basis(model.scale, sample.cluster_count)

    # First pass: the plug-in curves, and the gradients of the curve and of the weighted residual sums.
    averages, observed, tested = _Averages(solution), np.zeros(len(solution.tuned)), np.zeros((basis.shape[1], len(solution.tuned)))
    offsets, response = np.zeros(2), np.zeros((basis.shape[1],) * 2)
    both = np.array([solution.coefficients, solution.cautious_coefficients])
    for piece in solution.pieces():
        weights, means = sample.weights[piece.rows], link.mean(both @ piece.terms)
        if population is None:
            averages.add(piece.parts, weights / count)
        offsets += (solution.response[piece.rows] - means) @ weights / count
        slope, shapes = link.slope(means[1]), basis.T @ piece.terms[:size]
        observed += piece.terms @ (weights * slope) / count
        probes = shapes * (weights * balancing[piece.rows])
        tested += (probes * slope) @ piece.terms.T
        response += probes @ shapes.T
    for parts, weights, _ in _population_pieces(solution, population):
        averages.add(parts, weights)
    plug_in, cautious = averages.curves + offsets[:, None]
    gradient = averages.gradient - observed

    # Second pass: each cluster's influence on the curve and on those sums.
    to_curve, to_sums = solution.sensitivity(gradient), solution.sensitivity(tested)
    sampling, fourth = np.zeros((size, size)), np.zeros(size)
    sums, sums_covariance = np.zeros(len(response)), np.zeros_like(response)
    for piece in solution.pieces():
        weights, mean = sample.weights[piece.rows], link.mean(both[1] @ piece.terms)
        residual, (leverage, cluster_leverage) = solution.response[piece.rows] - mean, _leverages(solution, piece)
        pull = piece.information / link.slope(link.mean(piece.predictor))
        adjusted = residual / np.sqrt(1 - leverage)
        influence = piece.by_cluster((to_curve @ piece.terms * pull + weights / count) * adjusted) / np.sqrt(1 - cluster_leverage)
        if population is None:
            own = solution.surface(piece.parts, both[1]) - averages.curves[1][:, None]
            influence += piece.by_cluster(own * weights + (residual - adjusted) * weights) / count
        sampling += influence @ influence.T
        fourth += (influence**4).sum(axis=1)
        probes = basis.T @ piece.terms[:size] * (weights * balancing[piece.rows])
        sums += probes @ ((residual - offsets[1]) / (1 - leverage))
        influence = piece.by_cluster((probes / (1 - leverage) - to_sums @ piece.terms * pull) * adjusted) / np.sqrt(1 - cluster_leverage)
        sums_covariance += influence @ influence.T
    spread = np.diag(sampling) ** 2
    freedom = 2 * spread / np.maximum(fourth - spread / sample.cluster_count, 1e-300)
    for parts, weights, starts in _population_pieces(solution, population):
        own = np.add.reduceat((solution.surface(parts, both[1]) - averages.curves[1][:, None]) * weights, starts, axis=1)
        sampling += own @ own.T

    unit = float(np.sqrt(np.average(solution.response**2, weights=sample.weights) - np.average(solution.response, weights=sample.weights) ** 2))
    correction, doubt = shrink(basis, sums, response, sums_covariance + solution.bias_covariance(tested), unit)
    gap = cautious - plug_in
    bias = solution.bias_covariance(gradient)
    covariance = sampling + bias + np.outer(gap, gap) + doubt
    typical = 1 / (model.scale.shares @ (1 / np.maximum(freedom, 1)))
    return Estimate(
        values=link.level + link.unit * (plug_in + correction),
        covariance=link.unit**2 * (covariance + covariance.T) / 2,
        degrees_of_freedom=float(min(max(typical, 4), max(sample.cluster_count - 1, 1))),
        correction=link.unit * correction,
        extra=dict(sampling=sampling*link.unit**2, bias=bias*link.unit**2, gap=gap*link.unit, doubt=doubt*link.unit**2, shrink=(basis, sums, response, sums_covariance + solution.bias_covariance(tested), unit), unit=link.unit, inputs=solution.inputs, E=solution.through_effect(gradient), a=solution.coefficients[:size]),
    )


class _Averages:
    """The population's mean of μ(t, x) under both posteriors, and its gradient in the coefficients."""

    def __init__(self, solution: Solution) -> None:
        self.solution = solution
        self.curves = np.zeros((2, solution.size))
        self.gradient = np.zeros((solution.size, len(solution.tuned)))

    def add(self, parts: Floats, weights: Floats) -> None:
        solution = self.solution
        self.curves[0] += solution.surface(parts, solution.coefficients) @ weights
        surface = solution.surface(parts, solution.cautious_coefficients)
        self.curves[1] += surface @ weights
        slopes = solution.model.link.slope(surface) * weights
        self.gradient[:, : solution.size] += np.diag(slopes.sum(axis=1))
        self.gradient[:, solution.size :] += slopes @ parts.T * solution.model.table[:, solution.terms.dose]


def _population_pieces(solution: Solution, population: Sample | None) -> Iterator[tuple[Floats, Floats, Floats]]:
    if population is not None:
        sources = solution.model.sources(population)
        for rows in chunks(population):
            parts = solution.terms.parts(sources[:, rows])
            yield parts, population.weights[rows] / len(population), cluster_starts(population.clusters[rows])


def _leverages(solution: Solution, piece: Piece) -> tuple[Floats, Floats | float]:
    """How much of its own residual each row, and each cluster beyond that, has pulled into the fit."""
    within, root = solution.cautious.within, np.sqrt(piece.information)
    covariates, dose = solution.root @ piece.terms[solution.size :] * root, solution.unexplained(piece.terms) * root
    by_row = np.einsum("ij,ij->j", covariates, covariates)
    if len(piece.starts) == len(piece.rows):
        return np.minimum(by_row + np.einsum("ij,ij->j", within @ solution.discount @ dose, dose), 0.9), 0.0
    sizes, together = np.diff(piece.starts, append=len(piece.rows)), piece.by_cluster(dose)
    shared = np.einsum("ij,ij->j", within @ solution.discount @ together, together) + (piece.by_cluster(covariates) ** 2).sum(axis=0)
    return np.minimum(by_row, 0.9), np.clip(shared / sizes, 0, 0.75)
