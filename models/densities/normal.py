"""Normal and lognormal densities, truncated where an atom closes the dose's range."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import log_ndtr

from doselab.models.arrays import Floats, centre_and_scale
from doselab.models.data.sample import Sample
from doselab.models.densities.hurdle import Parametric, ParametricPart
from doselab.models.densities.likelihood import maximise
from doselab.models.densities.predictors import Predictors
from doselab.models.densities.regressors import Regressors
from doselab.models.errors import InputError

LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)
MIN_SIGMA = 1e-3  # in standard deviations of the dose


class Normal(Parametric):
    """T | X ~ N(β·X, σ²). The `unbiased` variance divides by the residual degrees of freedom, as lm does."""

    variance: Literal["likelihood", "unbiased"] = "likelihood"

    def transform(self, doses: Floats, limits: tuple[float, float]) -> Floats:
        return doses

    def log_slope(self, doses: Floats, limits: tuple[float, float]) -> Floats | float:
        """The log of the transform's derivative."""
        return 0.0

    def ends(self, limits: tuple[float, float]) -> Floats:
        """The limits on the transformed scale."""
        return np.array(limits)

    def fit_smooth(
        self, rows: Sample, predictors: Predictors, limits: tuple[float, float], start: Floats | None
    ) -> ParametricPart:
        matrix, target = predictors(rows), self.transform(rows.dose, limits)
        centre, scale = centre_and_scale(target, rows.weights)
        target, ends = (target - centre) / scale, (self.ends(limits) - centre) / scale
        point = least_squares_start(predictors, matrix, target, rows.weights)
        if np.isfinite(ends).any():
            likelihood = _TruncatedLikelihood(target, *ends)
            penalties = predictors.penalties / np.exp(2 * point[-1])
            point = maximise(likelihood, matrix, rows.weights, penalties, point if start is None else start)
        inflation = predictors.inflation
        if self.variance == "unbiased" and inflation == 1:
            inflation = np.sqrt(len(rows) / (len(rows) - matrix.rank()))
        coefficients = point[:-1] * scale
        coefficients[0] += centre
        sigma = max(np.exp(point[-1]), MIN_SIGMA) * scale * inflation
        return _NormalPart(self, predictors, limits, coefficients, sigma, point)


class LogNormal(Normal):
    """log(T − t₀) | X is normal, where t₀ is the atom at the lowest dose, or else zero."""

    def transform(self, doses: Floats, limits: tuple[float, float]) -> Floats:
        return np.log(above_origin(doses, limits, "lognormal"))

    def log_slope(self, doses: Floats, limits: tuple[float, float]) -> Floats:
        return -self.transform(doses, limits)

    def ends(self, limits: tuple[float, float]) -> Floats:
        return np.array([-np.inf, np.log(limits[1] - origin(limits))])


def origin(limits: tuple[float, float]) -> float:
    return limits[0] if np.isfinite(limits[0]) else 0.0


def above_origin(doses: Floats, limits: tuple[float, float], family: str) -> Floats:
    if (doses <= origin(limits)).any():
        raise InputError(
            f"The {family} density needs positive doses, but one is {doses.min():g}. Use 'auto'."
        )
    return doses - origin(limits)


def least_squares_start(
    predictors: Predictors, matrix: Regressors, target: Floats, weights: Floats
) -> Floats:
    """The coefficients, then log σ."""
    coefficients = predictors.least_squares(matrix, target, weights)
    variance = np.average((target - matrix.times(coefficients)) ** 2, weights=weights)
    return np.append(coefficients, 0.5 * np.log(max(variance, MIN_SIGMA**2)))


def log_between(low: Floats, high: Floats) -> Floats:
    """log(Φ(high) − Φ(low)), accurate in both tails."""
    if np.isposinf(high).all():  # the usual cases, with one end open or both, take a fraction of the time
        return np.zeros(low.shape) if np.isneginf(low).all() else np.asarray(log_ndtr(-low))
    flip = low > 0
    upper, lower = log_ndtr(np.where(flip, -low, high)), log_ndtr(np.where(flip, -high, low))
    return np.asarray(upper + np.log1p(-np.exp(np.minimum(lower - upper, -1e-300))))


def interval_likelihood(low: Floats, high: Floats, sigma: float) -> tuple[Floats, Floats, Floats]:
    """The log-probability between two standardised ends, with its derivatives in the mean and in log σ."""
    value = log_between(low, high)
    by_mean, by_log_sigma = np.zeros((2, len(value)))
    for sign, end in ((1, low), (-1, high)):
        if not np.isinf(end).all():
            height = sign * np.exp(-0.5 * end**2 - LOG_ROOT_TWO_PI - value)
            by_mean += height / sigma
            by_log_sigma += end.clip(-1e300, 1e300) * height
    return value, by_mean, by_log_sigma


def point_likelihood(z: Floats, sigma: float) -> tuple[Floats, Floats, Floats]:
    """The same for the density at a standardised value."""
    return -0.5 * z**2 - np.log(sigma), z / sigma, z**2 - 1


@dataclass(frozen=True, eq=False)
class _TruncatedLikelihood:
    target: Floats
    low: float
    high: float

    def __call__(self, mean: Floats, log_sigma: float) -> tuple[Floats, Floats, Floats]:
        sigma = np.exp(log_sigma)
        own = point_likelihood((self.target - mean) / sigma, sigma)
        inside = interval_likelihood((self.low - mean) / sigma, (self.high - mean) / sigma, sigma)
        # Skewed doses would send σ to infinity; past the doses' own spread it meets a gentle penalty.
        excess = max(log_sigma - 1.0, 0.0)
        return own[0] - inside[0] - excess**2, own[1] - inside[1], own[2] - inside[2] - 2 * excess


@dataclass(frozen=True, eq=False)
class _NormalPart:
    family: Normal
    predictors: Predictors
    limits: tuple[float, float]
    coefficients: Floats
    sigma: float
    point: Floats

    def __call__(self, doses: Floats, rows: Sample) -> Floats:
        lowest = origin(self.limits) if isinstance(self.family, LogNormal) else self.limits[0]
        inside = (doses > lowest) & (doses < self.limits[1])
        doses = np.where(inside, doses, np.nextafter(lowest, np.inf) if np.isfinite(lowest) else 0.0)
        mean = self.predictors.index(rows, self.coefficients)[:, None] / self.sigma
        low, high = self.family.ends(self.limits) / self.sigma
        total = log_between(low - mean, high - mean) + LOG_ROOT_TWO_PI + np.log(self.sigma)
        exponent = (self.family.transform(doses, self.limits) / self.sigma - mean) ** 2 / -2 - total
        exponent += np.where(inside, self.family.log_slope(doses, self.limits), -np.inf)
        return np.asarray(np.exp(exponent, out=exponent))
