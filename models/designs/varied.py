"""Development designs for the shape of the curve and of the confounding."""

from functools import cache

import numpy as np
from numpy.random import Generator
from scipy import stats
from scipy.special import expit

from doselab.models.arrays import Floats
from doselab.models.designs.laws import Hurdle, Law
from doselab.models.designs.mechanism import (
    Mechanism,
    Resampled,
    RowCount,
    equicorrelated_normals,
    over_normal,
)

MEAN_ABS_NORMAL = (2 / np.pi) ** 0.5


class Kink(Mechanism):
    """No effect up to a dose of 5.5, then a straight line."""

    def covariates(self, rng: Generator, rows: int) -> Floats:
        return equicorrelated_normals(rng, rows, 8, 0.3)

    def dose_law(self, x: Floats) -> Law:
        return stats.norm(4.5 + 0.8 * x[:, 0] + 0.6 * np.abs(x[:, 1]) + 0.5 * np.sin(1.5 * x[:, 4]), 1.2)

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        smooth = x[:, 0] + 0.5 * (x[:, 2] * x[:, 3] - 0.3) + np.sin(1.5 * x[:, 4])
        return np.asarray(rng.normal(self.curve(t) + smooth + np.abs(x[:, 1]) - MEAN_ABS_NORMAL, 1.5))

    def curve(self, t: Floats) -> Floats:
        return np.asarray(1.2 * np.maximum(t - 5.5, 0))


class Threshold(Mechanism):
    """A step at a dose of 6, under confounding that is itself made of steps."""

    rows: RowCount = 1500

    def covariates(self, rng: Generator, rows: int) -> Floats:
        return np.column_stack([rng.random((rows, 4)), rng.random((rows, 3)) < [0.3, 0.5, 0.15]])

    def dose_law(self, x: Floats) -> Law:
        share = expit(-0.5 + 0.8 * (x[:, 0] > 0.6) + 1.2 * x[:, 1] * x[:, 2] + 0.4 * x[:, 4] - 0.5 * x[:, 5])
        return stats.beta(5 * share, 5 * (1 - share), scale=10)

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        baseline = 2 * (x[:, 0] > 0.6) * (1 + x[:, 4]) + 3 * x[:, 1] * x[:, 2] - 1.5 * x[:, 5]
        return rng.normal(self.curve(t) + baseline - 1.04, 1.5)

    def curve(self, t: Floats) -> Floats:
        return 0.1 * t + 2 * (t > 6)


class Saturation(Mechanism):
    """A lognormal dose, and an Emax curve whose ceiling and half-way dose depend on the covariates."""

    def covariates(self, rng: Generator, rows: int) -> Floats:
        return rng.normal(size=(rows, 6))

    def dose_law(self, x: Floats) -> Law:
        return stats.lognorm(0.8, scale=np.exp(x[:, :3] @ [0.4, 0.3, -0.3]))

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        baseline = np.tanh(x[:, 0] + x[:, 3]) - 0.7 * x[:, 2]
        return np.asarray(rng.normal((5 + 1.5 * x[:, 1]) * self._occupancy(t, x[:, 0]) + baseline))

    def curve(self, t: Floats) -> Floats:
        return 5 * over_normal(self._occupancy, t)

    def _occupancy(self, t: Floats, clearance: Floats) -> Floats:
        return np.asarray(t / (t + np.exp(0.6 * clearance)))


@cache
def _nhefs() -> Floats:
    from causaldata import nhefs

    columns = "age wt71 ht smokeintensity smokeyrs sex race education exercise active".split()  # noqa: SIM905
    return np.asarray(nhefs.load_pandas().data[columns], float)


class NhefsCovariates(Resampled):
    """The people of NHEFS, with a made-up gamma dose whose benefit peaks, and fades with age."""

    def table(self) -> Floats:
        return _nhefs()

    def dose_law(self, x: Floats) -> Law:
        age, weight, height, cigarettes, _, sex, _, education, exercise, _ = x.T
        habits = 0.25 * np.log(cigarettes / 20) + 0.08 * (education - 3) - 0.15 * exercise
        body = 0.012 * (age - 44) + 0.025 * (weight / (height / 100) ** 2 - 25) - 0.2 * sex
        return stats.gamma(3, scale=4 * np.exp(habits + body))

    def response(self, t: Floats, x: Floats) -> Floats:
        age, weight, height, cigarettes, years, sex, _, _, _, active = x.T
        body = -0.004 * (age - 30) ** 2 - 0.4 * np.maximum(weight / (height / 100) ** 2 - 26, 0)
        habits = 0.5 * np.sqrt(cigarettes * years / 20) * (1 - 0.5 * sex) - 0.6 * active
        return np.asarray(body + habits + t * np.exp(-t / 12) * (1.6 - 0.015 * age))

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        return self.response(t, x) + 2.5 * rng.standard_t(5, len(t))


class NoEffect(Mechanism):
    """A flat curve under strong, non-linear confounding. The dose has heavy tails and an uneven spread."""

    def covariates(self, rng: Generator, rows: int) -> Floats:
        return rng.normal(size=(rows, 12))

    def dose_law(self, x: Floats) -> Law:
        return stats.t(6, 0.6 * self._need(x) + 0.5 * x[:, 5], np.exp(0.25 * x[:, 0]))

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        return rng.normal(1.5 * self._need(x) + 0.5 * x[:, 6], 1 + 0.5 * np.abs(x[:, 1]))

    def curve(self, t: Floats) -> Floats:
        return np.zeros(len(t))

    def _need(self, x: Floats) -> Floats:
        return np.asarray(np.maximum(x[:, 0], x[:, 1]) - np.pi**-0.5 + np.tanh(x[:, 2] * x[:, 3] + x[:, 4]))


class JumpAtZero(Mechanism):
    """A third get nothing. Any dose at all adds 1.5, and more of it adds little."""

    rows: RowCount = 1500

    def covariates(self, rng: Generator, rows: int) -> Floats:
        return np.column_stack([rng.normal(size=(rows, 5)), rng.exponential(size=rows)])

    def dose_law(self, x: Floats) -> Law:
        amount = stats.gamma(1.5, scale=2 * np.exp(0.3 * x[:, 0] - 0.3 * x[:, 2]))
        return Hurdle(expit(0.3 + x[:, 0] - 0.6 * x[:, 1] + 0.6 * x[:, 5]), amount)

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        baseline = np.exp(0.6 * x[:, 0] - 0.18) - 0.8 * x[:, 2] + np.sqrt(x[:, 5] * 4 / np.pi) - 2
        return np.asarray(rng.normal(self.curve(t) + 0.7 * (t > 0) * x[:, 1] + baseline, 1.5))

    def curve(self, t: Floats) -> Floats:
        return 1.5 * (t > 0) + 0.6 * np.log1p(t)
