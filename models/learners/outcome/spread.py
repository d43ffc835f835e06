"""How the outcome's noise varies from row to row, so that quiet rows can count for more."""

from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np
from scipy.optimize import nnls

from doselab.models.arrays import Floats, centre_and_scale
from doselab.models.learners.outcome.features import Feature
from doselab.models.learners.outcome.regression import Unfitted
from doselab.models.learners.outcome.ridge import Prior, Squares, tune
from doselab.models.learners.outcome.terms import squash

WIDEST = np.log(5.0)  # a row's standard deviation stays within this factor of the typical one
SHARED_INPUTS = 6  # those of the fitted mean and the dose
LEAST_DISPERSION = 0.5  # φ, lest the smallest counts weigh as much as the largest


@dataclass(frozen=True, eq=False)
class Spread:
    """The log of a residual's mean size is linear in the fitted mean, the dose and the top covariates."""

    features: list[Feature]
    centre: float
    scale: float
    coefficients: Floats

    @classmethod
    def fit(cls, regression: Unfitted, features: list[Feature]) -> Self:
        (size, weights), count = _pearson_sizes(regression), 1 + SHARED_INPUTS + len(features)
        weights = weights * regression.rows.weights
        size /= np.average(size, weights=weights) + 1e-300
        spread = cls(features, *centre_and_scale(regression.predictor, weights), np.zeros(count))
        inputs = spread._inputs(regression)
        groups = np.repeat([0, 1, 2], [1, SHARED_INPUTS, len(features)])
        start = np.full(groups[-1] + 1, 0.02)
        prior = Prior(np.arange(count), groups, groups == 0, start[groups], start, 0.6)
        for _ in range(4):
            log_size = np.clip(spread.coefficients @ inputs, -WIDEST, WIDEST)
            working = log_size + np.minimum(size * np.exp(-log_size), 8) - 1
            # Asking for more evidence than usual keeps the weights level when the noise is.
            tuned = tune(
                Squares.of(inputs * np.sqrt(weights), working * np.sqrt(weights)),
                prior,
                np.full(count, 1.5),
                4,
            )
            prior, spread = tuned.prior, replace(spread, coefficients=tuned.coefficients)
        return spread

    def precision(self, regression: Unfitted) -> Floats:
        log_size = self.coefficients @ self._inputs(regression)
        return np.asarray(np.exp(-2 * np.clip(log_size, -WIDEST, WIDEST)))

    def _inputs(self, regression: Unfitted) -> Floats:
        scale, level = (
            regression.scale,
            np.clip((regression.held_out_predictor - self.centre) / self.scale, -3, 3),
        )
        bounded = 4 * squash(np.vstack([level, regression.table.matrix(self.features)])) - 2
        waves = [scale.hats(regression.rows.dose) @ scale.basis.waves[k].values for k in (1, 2, 3)]
        return np.vstack([np.ones(len(level)), level, bounded[0], bounded[0] ** 2 - 1, *waves, bounded[1:]])


@dataclass(frozen=True)
class Overdispersion:
    """A count of mean m has the variance φ m + κ m², which joins the quasi-Poisson and the negative binomial.

    Among trials, m is the binomial variance.
    """

    ratio: float  # κ / φ
    typical: float  # the m of a row whose precision is 1

    @classmethod
    def fit(cls, regression: Unfitted) -> Self:
        """The squared Pearson residuals, regressed on m by the inverse of their own variance."""
        (size, weights), expected = _pearson_sizes(regression), _expected_counts(regression)
        assert regression.rows.exposure is not None
        squares = size**2 * regression.rows.exposure * regression.link.unit
        inputs, variances = np.column_stack([np.ones(len(size)), expected]), 1 + expected
        for _ in range(4):
            root = np.sqrt(weights * regression.rows.sampling_weights / (2 + 1 / expected)) / variances
            plain, extra = nnls(inputs * root[:, None], squares * root)[0]
            plain = max(plain, LEAST_DISPERSION * min(extra * expected.mean(), 1), 1e-12)
            variances = plain + extra * expected
        return cls(extra / plain, float(expected.mean()))

    def precision(self, regression: Unfitted) -> Floats:
        return np.asarray((1 + self.ratio * self.typical) / (1 + self.ratio * _expected_counts(regression)))


Noise: TypeAlias = Spread | Overdispersion


def fit_noise(regression: Unfitted, features: list[Feature]) -> Noise | None:
    """None where the outcome's kind fixes each row's variance."""
    if regression.link.fixes_noise or regression.rows.precision is not None:
        return None
    if regression.rows.exposure is not None:
        return Overdispersion.fit(regression)
    return Spread.fit(regression, features)


def _expected_counts(regression: Unfitted) -> Floats:
    link, exposure = regression.link, regression.rows.exposure
    assert exposure is not None
    return np.asarray(exposure * link.unit * link.slope(regression.held_out_predictor))


def _pearson_sizes(regression: Unfitted) -> tuple[Floats, Floats]:
    """|yᵢ − μᵢ| / √μ′ᵢ as if nothing had been fitted, and the share of it that a panel's levels leave."""
    left = np.ones(len(regression.rows))
    if regression.absorber:
        left = np.maximum(1 - regression.absorber.leverages(), 1e-6)
    variance = regression.link.slope(regression.predictor) * (1 - regression.leverage) / left
    return np.abs(regression.residuals) * np.sqrt(variance), left
