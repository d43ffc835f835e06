"""Fits the smoother, as a regression on kernels at a few centres (the subset of regressors).

Its regressors F are two such kernels, each input alone and times the dose, and curves of the dose. With
weights W and the prior precision Λ, the coefficients have the covariance S = (FᵀWF + Λ)⁻¹. The length scales
and the sizes of those parts maximise the marginal likelihood.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, solve_triangular

from doselab.models import constants
from doselab.models.arrays import Floats, Ints, Mask, effective_size, weighted_sd
from doselab.models.estimators.dr.surface import InfluenceSurface
from doselab.models.learners.outcome.covariates import Covariates
from doselab.models.learners.outcome.features import Feature, FeatureTable
from doselab.models.rows.smoother import Smoother, kernel

WAVES = 8
STEPS, STEP_SIZE, MEMORIES = 12, 0.45, np.array([[0.7], [0.95]])  # Adam's


class Solution(NamedTuple):
    smoother: Smoother
    regressors: Floats
    residuals: Floats
    prior: Floats  # Λ


class SmootherFit:
    """The link is linearised at the surface. `scales` are the logarithms of the rates, then of five sizes."""

    def __init__(self, fit: InfluenceSurface) -> None:
        posterior, scale, rng = fit.posterior, fit.surface.scale, np.random.default_rng(0)
        self.rows = rows = rng.permutation(len(posterior.sample))[: constants.SMOOTHER_ROWS]
        table = FeatureTable(sample := posterior.sample.take(rows))
        self._inputs, self._hats = _leading_inputs(fit, table), scale.hats(sample.dose)
        self._x, terms = table.matrix(self._inputs).T, fit.surface.terms
        surface = terms.predictors(terms.parts(table.matrix(terms.features)), fit.surface.coefficients).T
        fitted, residuals = (
            (self._hats * surface).sum(axis=1),
            fit.corrected_residuals[rows] / posterior.slopes[rows],
        )
        # Sampling weights and clusters leave less evidence than the rows suggest.
        clustering = 1 + posterior.model.correlation * (len(sample) / sample.cluster_count - 1)
        effect = clustering * len(sample) / effective_size(sample.sampling_weights)
        self._weights = posterior.working_weights[rows] * posterior.slopes[rows] / effect
        self._response = fitted + residuals

        self._axes = np.column_stack(
            [scale.standardise(scale.blend), scale.powers[:, 0].clip(-4, 4), scale.jumps]
        )
        self._curves = np.hstack([self._axes, scale.waves(WAVES) / np.arange(1, WAVES + 1) ** 1.5])
        # Each column is shuffled and rounded, so that no centre is a row of the table.
        points = np.hstack([self._x, self._hats @ self._axes])[: constants.SMOOTHER_TUNING_ROWS]
        self._points, some = points, points[: constants.SMOOTHER_CENTRES]
        self._centres = np.hstack(
            [rng.permuted(some[:, : len(self._inputs)], axis=0), some[:, len(self._inputs) :]]
        ).round(1)
        self._scales = self._tuned(weighted_sd(fitted, self._weights) + 1e-3)

        smoother, regressors, own, _ = self._solve(self._scales, slice(None))
        leverages = np.square(regressors @ smoother.root).sum(axis=1) * self._weights
        held_out = residuals / (1 - fit.residuals.leverages[rows])
        gaps, doubt = held_out - own / (1 - leverages.clip(0, 0.9)), constants.EVEN_WEIGHT_EVIDENCE
        # The weight with the least held-out error, drawn toward a half.
        weight = (self._weights @ (gaps * held_out) + doubt / 2) / (self._weights @ gaps**2 + doubt)
        shift = np.average(surface - smoother.predictors(smoother.parts(self._x)), 0, sample.weights)
        self.smoother = replace(smoother, shift=shift, weight=float(np.clip(weight, 0, 1)))

    def without(self, left_out: Mask) -> Smoother:
        """Fitted again without some rows of the sample. Its scales, its shift and its weight stay."""
        again = self._solve(self._scales, np.flatnonzero(~left_out[self.rows])).smoother
        return replace(self.smoother, coefficients=again.coefficients)

    def _tuned(self, spread: float) -> Floats:
        """Each scale has a normal prior around its start."""
        rates = np.full((2, self._points.shape[1]), constants.FIRST_RATE)
        rates[1, len(self._inputs) :] *= 2
        start = np.log(np.append(rates, spread * np.array(constants.FIRST_SIZES)))
        scales, moments = start, np.zeros((2, len(start)))
        for step in range(1, STEPS + 1):
            gradient = self._gradient(scales) + (scales - start) / constants.LOG_SCALE_SD**2
            moments = MEMORIES * moments + (1 - MEMORIES) * np.array([gradient, gradient**2])
            mean, square = moments / (1 - MEMORIES**step)
            scales = scales - STEP_SIZE * mean / (np.sqrt(square) + 1e-8)
        return np.asarray(scales)

    def _gradient(self, scales: Floats) -> Floats:
        """Of −log p(z), which moves with F by W (F S − e cᵀ), and with Λ by (S + c cᵀ − Λ⁻¹) / 2."""
        rows, count = slice(len(self._points)), len(self._centres)
        smoother, regressors, residuals, prior = self._solve(scales, rows)
        covariance, mean = smoother.root @ smoother.root.T, smoother.coefficients
        kernels = slice(2 * count)
        by_kernel = regressors @ covariance[:, kernels] - np.outer(residuals, mean[kernels])
        by_kernel *= regressors[:, kernels] * self._weights[rows, None]
        by_prior = (covariance + np.outer(mean, mean) - np.linalg.inv(prior)) * prior / 2
        by_rates = []
        for own, rates in zip((slice(count), slice(count, 2 * count)), self._rates(scales), strict=True):
            # A kernel's logarithm moves with a rate's by minus the squared, scaled distance along it.
            through_rows = _squared_distances(by_kernel[:, own], self._points, self._centres)
            through_prior = _squared_distances(by_prior[own, own], self._centres, self._centres)
            by_rates.append(-(rates**2) * (through_rows + through_prior))
        return np.append(by_rates, -2 * np.bincount(self._part_of(), by_prior.sum(axis=1))[:-1])

    def _solve(self, scales: Floats, rows: Ints | slice) -> Solution:
        rates, width, count = self._rates(scales), len(self._inputs), len(self._centres)
        ones, along = np.ones((len(self._axes), 1)), rates[1, width:]
        with_dose = kernel(self._axes * along, self._centres[:, width:] * along)
        dose_table = np.hstack(
            [
                ones.repeat(count, 1),
                with_dose,
                ones.repeat(width, 1),
                self._axes[:, :1].repeat(width, 1),
                self._curves,
                ones,
            ]
        )
        size = dose_table.shape[1]
        smoother = Smoother(
            inputs=self._inputs,
            centres=self._centres[:, :width],
            rates=rates[:, :width],
            dose_table=dose_table,
            coefficients=np.zeros(size),
            root=np.eye(size),
            shift=0 * ones[:, 0],
            weight=1.0,
        )
        grams = [kernel(self._centres * each, self._centres * each) + 1e-6 * np.eye(count) for each in rates]
        sizes = np.append(np.exp(scales[rates.size :]), constants.LEVEL_SD)
        prior = block_diag(*grams, np.eye(size - 2 * count)) / sizes[self._part_of()] ** 2
        regressors, weights = (
            smoother.parts(self._x[rows]) * (self._hats[rows] @ dose_table),
            self._weights[rows],
        )
        scaled = regressors * np.sqrt(weights)[:, None]
        # The nudge keeps near copies factorable when the noise is next to nothing.
        prior += 1e-11 * np.diag(np.square(scaled).sum(axis=0))
        factor = np.linalg.cholesky(scaled.T @ scaled + prior)
        root = solve_triangular(factor, np.eye(size), lower=True).T
        coefficients = root @ (root.T @ (regressors.T @ (weights * self._response[rows])))
        residuals = self._response[rows] - regressors @ coefficients
        return Solution(replace(smoother, coefficients=coefficients, root=root), regressors, residuals, prior)

    def _rates(self, scales: Floats) -> Floats:
        """(2, inputs and dose axes). The first kernel ignores the dose."""
        rates = np.exp(scales[: 2 * self._points.shape[1]]).reshape(2, -1)
        rates[0, len(self._inputs) :] = 0
        return rates

    def _part_of(self) -> Ints:
        """Which size each regressor has. The last is the level."""
        count, width = len(self._centres), len(self._inputs)
        return np.repeat(np.arange(6), [count, count, width, width, self._curves.shape[1], 1])


def _squared_distances(weights: Floats, first: Floats, second: Floats) -> Floats:
    """Σₐ Σ_b weightsₐ_b (firstₐ − second_b)², for each column."""
    return np.asarray(
        weights.sum(axis=1) @ first**2
        + weights.sum(axis=0) @ second**2
        - 2 * (weights @ second * first).sum(axis=0)
    )


def _leading_inputs(fit: InfluenceSurface, table: FeatureTable) -> list[Feature]:
    """The tamed covariates whose terms explain the most."""
    explained = np.zeros(table.sample.design.shape[1])
    for feature, size in zip(fit.surface.terms.features, fit.importances(), strict=True):
        if (column := _column_of(feature)) is not None:
            explained[column] += size
    tamed = sorted(Covariates.of(table).tamed, key=lambda feature: -explained[_column_of(feature)])
    return tamed[: constants.SMOOTHER_INPUTS]


def _column_of(feature: Feature) -> int | None:
    """The one column that a feature is made from, if there is just one."""
    if isinstance(inputs := feature.inputs, tuple):
        return _column_of(inputs[0]) if len(inputs) == 1 else None
    return inputs if isinstance(inputs, int) else None
