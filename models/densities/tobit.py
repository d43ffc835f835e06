"""The paper's density: a normal dose, censored at the atoms that close its range."""

import numpy as np
from scipy.special import ndtr

from doselab.models.arrays import Floats, centre_and_scale
from doselab.models.data.sample import Sample
from doselab.models.densities.base import BroadcastDensity, Density, FittedDensity
from doselab.models.densities.hurdle import FLOOR, boundaries, smooth_rows
from doselab.models.densities.likelihood import maximise
from doselab.models.densities.normal import (
    MIN_SIGMA,
    interval_likelihood,
    least_squares_start,
    point_likelihood,
)
from doselab.models.densities.predictors import Predictors
from doselab.models.errors import InputError


class Tobit(Density):
    """T = clip(β·X + N(0, σ²), low, high). With no atom it is the normal density."""

    def fit(self, sample: Sample, seed: int) -> "FittedTobit":
        limits = boundaries(sample)
        smooth_rows(sample)
        for atom in sample.atoms:
            if atom not in limits:
                raise InputError(
                    f"The tobit density has masses only at the lowest and highest dose, not at {atom:g}."
                )
        return FittedTobit(sample, Predictors.tune(sample, sample.dose), limits)


class FittedTobit(BroadcastDensity):
    name = "tobit"

    def __init__(
        self, sample: Sample, predictors: Predictors, limits: tuple[float, float], start: Floats | None = None
    ) -> None:
        self.predictors, self.limits, self.tuned = predictors, limits, {"penalty": predictors.penalty}
        centre, scale = centre_and_scale(sample.dose, sample.weights)
        matrix, target = predictors(sample), (sample.dose - centre) / scale
        censored = np.flatnonzero(sample.on_atom)
        at_low = sample.dose[censored] == limits[0]
        low, high = np.where(at_low, -np.inf, target[censored]), np.where(at_low, target[censored], np.inf)

        def likelihood(mean: Floats, log_sigma: float) -> tuple[Floats, Floats, Floats]:
            sigma = np.exp(log_sigma)
            parts = point_likelihood((target - mean) / sigma, sigma)
            ends = (low - mean[censored]) / sigma, (high - mean[censored]) / sigma
            for part, beyond in zip(parts, interval_likelihood(*ends, sigma), strict=True):
                part[censored] = beyond
            return parts

        point = least_squares_start(predictors, matrix, target, sample.weights)
        penalties = predictors.penalties / np.exp(2 * point[-1])
        point = maximise(likelihood, matrix, sample.weights, penalties, point if start is None else start)
        self.point, self.coefficients = point, point[:-1] * scale
        self.coefficients[0] += centre
        self.sigma = max(np.exp(point[-1]), MIN_SIGMA) * scale * predictors.inflation

    def refit(self, sample: Sample) -> FittedDensity:
        return FittedTobit(sample, self.predictors, self.limits, self.point)

    def _evaluate(self, doses: Floats, rows: Sample) -> Floats:
        (low, high), mean = self.limits, self.predictors.index(rows, self.coefficients)[:, None]
        inside = (doses > low) & (doses < high)
        height = inside / (self.sigma * np.sqrt(2 * np.pi))
        values = np.exp(((doses - mean) / self.sigma) ** 2 / -2) * height
        np.copyto(values, ndtr((low - mean) / self.sigma), where=doses == low)
        np.copyto(values, ndtr((mean - high) / self.sigma), where=doses == high)
        return np.asarray(np.maximum(values, FLOOR, out=values))
