"""How the outcome's noise varies from row to row, so that quiet rows can count for more."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from doselab.models.arrays import Floats, centre_and_scale
from doselab.models.learners.outcome.features import Feature
from doselab.models.learners.outcome.regression import Unfitted
from doselab.models.learners.outcome.ridge import Prior, Squares, tune
from doselab.models.learners.outcome.terms import squash

WIDEST = np.log(5.0)  # a row's standard deviation stays within this factor of the typical one
SHARED_INPUTS = 6  # those of the fitted mean and the dose


@dataclass(frozen=True, eq=False)
class Spread:
    """The log of a residual's mean size is linear in the fitted mean, the dose and the top covariates."""

    features: list[Feature]
    centre: float
    scale: float
    coefficients: Floats

    @classmethod
    def fit(cls, regression: Unfitted, features: list[Feature]) -> Self:
        weights, count = regression.rows.weights, 1 + SHARED_INPUTS + len(features)
        variance = regression.link.slope(regression.predictor) * (1 - regression.leverage)
        size = np.abs(regression.residuals) * np.sqrt(variance)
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
