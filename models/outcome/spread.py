"""How the outcome's noise varies from row to row, so that quiet rows can count for more."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from doselab.models.arrays import Floats, centre_and_scale
from doselab.models.outcome.ridge import Prior, tune
from doselab.models.outcome.regression import Regression, sums_of_squares
from doselab.models.outcome.sources import squash

WIDEST = np.log(5.0)  # a row's standard deviation stays within this factor of the typical one
DOSE_COLUMNS = slice(5, 8)


@dataclass(frozen=True, eq=False)
class Spread:
    """The log of the residual's mean size is linear in the fitted mean, the dose and the leading covariates."""

    lines: list[int]
    standard: tuple[float, float]
    coefficients: Floats

    @classmethod
    def fit(cls, regression: Regression, sources: Floats, lines: list[int]) -> Self:
        weights = regression.rows.weights
        size = np.abs(regression.residuals) * np.sqrt(regression.link.slope(regression.mean) * (1 - regression.leverage))
        size /= np.average(size, weights=weights) + 1e-300
        standard = centre_and_scale(regression.predictor, weights)
        predictor = regression.predictor - regression.leverage * regression.residuals
        inputs = _inputs(lines, standard, sources, predictor, regression.dose_values)
        count = len(inputs)
        group_of = np.concatenate([[0], np.ones(6, int), np.full(count - 7, 2)])
        prior = Prior(np.arange(count), group_of, group_of == 0, np.full(count, 0.02), np.full(3, 0.02), np.zeros(3), 0.6)
        log_size = np.zeros(len(size))
        for _ in range(4):
            working = log_size + np.minimum(size * np.exp(-log_size), 8) - 1
            squares = sums_of_squares(inputs * np.sqrt(weights), working * np.sqrt(weights))
            prior, coefficients, *_ = tune(squares, prior, np.full(count, 1.5), 5, False)
            log_size = np.clip(coefficients @ inputs, -WIDEST, WIDEST)
        return cls(lines, standard, coefficients)

    def precision(self, sources: Floats, predictor: Floats, dose_values: Floats) -> Floats:
        log_size = self.coefficients @ _inputs(self.lines, self.standard, sources, predictor, dose_values)
        return np.asarray(np.exp(-2 * np.clip(log_size, -WIDEST, WIDEST)))


def _inputs(lines: list[int], standard: tuple[float, float], sources: Floats, predictor: Floats, dose_values: Floats) -> Floats:
    level = np.clip((predictor - standard[0]) / standard[1], -3, 3)
    bounded = 4 * squash(np.vstack([level, sources[lines]])) - 2
    return np.vstack([np.ones(len(level)), level, bounded[:1], bounded[:1] ** 2 - 1, dose_values[DOSE_COLUMNS], bounded[1:]])
