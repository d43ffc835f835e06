"""The doubly robust correction: the weighted residuals, smoothed along the dose."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from doselab.models.arrays import Floats, weighted_sd
from doselab.models.constants import BIAS_SIZES, NO_BIAS_CHANCE
from doselab.models.data.sample import Sample
from doselab.models.estimators.dr.posterior import Posterior
from doselab.models.learners.outcome.design import Batch
from doselab.models.learners.outcome.dose_scale import DoseScale
from doselab.models.panels.absorber import Absorber


class Residuals(NamedTuple):
    """yᵢ − μ̂ᵢ at the posterior mean."""

    plain: Floats
    leverages: Floats
    restored: Floats  # with the variance that the fit took out of each row and each cluster put back
    score: Floats  # u = Σ zᵢ πᵢ eᵢ

    @classmethod
    def of(cls, posterior: Posterior) -> "Residuals":
        plain, of_rows, of_clusters = np.empty((3, len(posterior.sample)))

        def fill(batch: Batch, regressors: Floats) -> Floats:
            plain[batch.rows] = posterior.response[batch.rows] - posterior.link.mean(
                posterior.mean @ regressors + posterior.offsets[batch.rows]
            )
            of_rows[batch.rows], of_clusters[batch.rows] = posterior.leverages(batch, regressors)
            return regressors @ (posterior.working_weights[batch.rows] * plain[batch.rows])

        score = np.sum(list(posterior.design.map(fill)), axis=0)
        if posterior.absorber:
            of_clusters[:] = _panel_leverages(posterior.absorber, posterior.sample)
        centred = plain - np.average(plain, weights=posterior.sample.weights)
        return cls(plain, of_rows, centred / np.sqrt((1 - of_rows) * (1 - of_clusters)), score)


def _panel_leverages(absorber: Absorber, sample: Sample) -> Floats:
    """What is taken by levels that span clusters, and by a cluster's share of the dose's variation."""
    squares = np.bincount(
        sample.clusters, absorber.weights * absorber.within(sample.dose, centred=False) ** 2
    )
    shares = (squares / (squares.sum() + 1e-300))[sample.clusters] * (sample.cluster_count < len(sample))
    return np.asarray(np.minimum(1 - (1 - absorber.leverages(sample.clusters)) * (1 - shares), 0.9))


class Correction:
    """The effect a moves by `shift` = `gain` · Σ qᵢ eᵢ, for the probes q.

    The first probe is the row's weight, and makes the fitted values average to the mean outcome. The others
    are wᵢ ψₖ(tᵢ), with the balancing weights w. Their sums m measure the outcome model's bias δ(t) = ψ(t)·c,
    as m ~ N(R c, V) with R = Σ wᵢ μ′ᵢ ψ(tᵢ) ψ(tᵢ)ᵀ and a sandwich V.
    """

    def __init__(self, posterior: Posterior, residuals: Residuals, balancing: Floats) -> None:
        sample, scale = posterior.sample, posterior.design.scale
        basis = bias_basis(scale, sample.cluster_count)
        if absorber := posterior.absorber:  # the levels leave no bias that is the same at every dose
            basis = (
                basis[:, 1:]
                - absorber.weights @ scale.hats(sample.dose) @ basis[:, 1:] / absorber.weights.sum()
            )
        shapes, level = (
            (scale.hats(sample.dose) @ basis).T,
            sample.weights / (sample.weights @ posterior.slopes),
        )
        weighted = posterior.within(shapes * (sample.weights * balancing))
        response = (weighted * posterior.slopes) @ shapes.T
        self.probes = np.vstack([level, weighted - np.outer(weighted @ posterior.slopes, level)])
        self.gradient = np.zeros((len(self.probes), len(posterior.mean)))  # of the fitted values' sums
        for batch, regressors in posterior.design:
            self.gradient += (self.probes[:, batch.rows] * posterior.slopes[batch.rows]) @ regressors.T

        mean_residual = level @ residuals.plain
        held_out = (residuals.plain - mean_residual * posterior.slopes) / (1 - residuals.leverages)
        variance = self._variance(posterior, residuals)
        self.spread = weighted_sd(posterior.response, sample.weights) / np.average(
            posterior.slopes, weights=sample.weights
        )
        mean, within, between = _average_sizes(weighted @ held_out, variance, response, self.spread)
        gain = within @ response.T @ np.linalg.pinv(variance, rtol=1e-9, hermitian=True)
        self.bias = basis @ mean
        self.shift = mean_residual + self.bias
        self.gain = np.column_stack([np.ones(len(basis)), basis @ gain])
        self.covariance = basis @ (within + between) @ basis.T
        # What the weights cannot rule out: the posterior's covariance, less the noise passed on.
        self.bias_covariance = basis @ (within - gain @ variance @ gain.T + between) @ basis.T

    def _variance(self, posterior: Posterior, residuals: Residuals) -> Floats:
        """The fit has already absorbed the part of each probe that its terms can express."""
        absorbed, variance = (
            posterior.sensitivity(self.gradient[1:]),
            posterior.bias_covariance(self.gradient[1:]),
        )
        for batch, regressors in posterior.design:
            rows = batch.rows
            left = (
                self.probes[1:, rows] / (1 - residuals.leverages[rows])
                - absorbed @ regressors * posterior.working_weights[rows]
            )
            influence = batch.by_cluster(left * residuals.restored[rows])
            variance += influence @ influence.T
        return variance


def bias_basis(scale: DoseScale, clusters: int) -> Floats:
    """A level, a line, 1.5 n^⅕ waves and a jump at each atom, each scaled by its prior."""
    count = min(round(1.5 * clusters**0.2), len(scale.grid) - 1, clusters // 5)
    waves = scale.waves(count) / np.arange(1, count + 1) ** 1.5
    return np.hstack([np.full((len(scale.nodes), 1), 0.5), scale.powers[:, :1], waves / 2, scale.jumps])


def _average_sizes(
    sums: Floats, variance: Floats, response: Floats, spread: float
) -> tuple[Floats, Floats, Floats]:
    """The mean of c ~ N(0, s² I), and its covariance within and between the sizes s.

    The sizes are averaged by marginal likelihood, with zero among them. A right outcome model thus keeps its
    precision, and a wrong one is corrected in full as the rows grow.
    """
    values, vectors = np.linalg.eigh(variance)
    whiten = (vectors / np.sqrt(np.maximum(values, 1e-9 * values[-1]) + 1e-30)).T
    left, singular, right = np.linalg.svd(whiten @ response)
    z, sizes = left.T @ whiten @ sums, (np.append(0, BIAS_SIZES)[:, None] * spread) ** 2
    chances = np.append(NO_BIAS_CHANCE, np.full(len(BIAS_SIZES), (1 - NO_BIAS_CHANCE) / len(BIAS_SIZES)))
    marginal = 1 + sizes * singular**2
    weights = softmax(np.log(chances) - (z**2 / marginal + np.log(marginal)).sum(axis=1) / 2)
    means = (sizes * singular * z / marginal) @ right
    gaps = means - weights @ means
    return weights @ means, (right.T * (weights @ (sizes / marginal))) @ right, (gaps.T * weights) @ gaps
