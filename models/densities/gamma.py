"""The gamma density with a log link, for positive and skewed doses."""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, gammainc, gammaln

from doselab.models.arrays import Floats
from doselab.models.data.sample import Sample
from doselab.models.densities.hurdle import FLOOR, Parametric, ParametricPart
from doselab.models.densities.likelihood import maximise
from doselab.models.densities.normal import above_origin, least_squares_start, origin
from doselab.models.densities.predictors import Predictors
from doselab.models.errors import InputError

MIN_RELATIVE_SPREAD = 0.01  # below it the gamma is all but normal, and its shape too large to compute with


class Gamma(Parametric):
    """T − t₀ | X is gamma with mean exp(β·X), where t₀ is the atom at the lowest dose, or else zero.

    Under an atom at the highest dose it is scaled to the range below that atom.
    """

    def transform(self, doses: Floats, limits: tuple[float, float]) -> Floats:
        logs = np.log(above_origin(doses, limits, "gamma"))
        if logs.std() < MIN_RELATIVE_SPREAD:
            raise InputError(
                "These doses vary too little for their size to fit a gamma density. Use 'normal'."
            )
        return logs

    def fit_smooth(
        self, rows: Sample, predictors: Predictors, limits: tuple[float, float], start: Floats | None
    ) -> ParametricPart:
        matrix, log_dose = predictors(rows), np.log(rows.dose - origin(limits))

        def likelihood(log_mean: Floats, log_shape: float) -> tuple[Floats, Floats, Floats]:
            shape, log_ratio = np.exp(log_shape), log_dose - log_mean
            ratio = np.exp(log_ratio)
            value = shape * (log_shape + log_ratio - ratio)
            return value - gammaln(shape), shape * (ratio - 1), value + shape * (1 - digamma(shape))

        point = least_squares_start(predictors, matrix, log_dose, rows.weights)
        point[-1] *= -2  # shape ≈ 1 / Var(log T)
        penalties = predictors.penalties * np.exp(point[-1])
        point = maximise(likelihood, matrix, rows.weights, penalties, point if start is None else start)
        shape = np.exp(point[-1]) / predictors.inflation**2
        return _GammaPart(predictors, limits, point, shape, (log_dose.min() - 5, log_dose.max() + 5))


@dataclass(frozen=True, eq=False)
class _GammaPart:
    predictors: Predictors
    limits: tuple[float, float]
    point: Floats  # the coefficients, then the log of the shape before any inflation
    shape: float
    log_mean_range: tuple[float, float]  # an outlying covariate must not overflow the mean

    def __call__(self, doses: Floats, rows: Sample) -> Floats:
        start, width = origin(self.limits), self.limits[1] - origin(self.limits)
        inside = (doses > start) & (doses < self.limits[1])
        above = np.where(inside, doses - start, 1.0)
        log_mean = np.clip(self.predictors.index(rows, self.point[:-1]), *self.log_mean_range)
        rate = self.shape * np.exp(-log_mean)[:, None]
        total = gammaln(self.shape) + np.log(np.maximum(gammainc(self.shape, rate * width), FLOOR))
        power = np.where(inside, (self.shape - 1) * np.log(above), -np.inf)
        return np.asarray(np.exp(self.shape * np.log(rate) - total + power - rate * above))
