"""Designs for a last check of an estimator, written apart from its development."""

from functools import cache

import numpy as np
from numpy.random import Generator
from scipy import stats
from scipy.special import expit, ndtr

from doselab.models.arrays import Floats
from doselab.models.designs.laws import Censored, Hurdle, Law
from doselab.models.designs.mechanism import (
    Mechanism,
    Resampled,
    RowCount,
    equicorrelated_normals,
    over_normal,
)


class HeldOut1(Mechanism):
    """Fertiliser: the yield rises to a plateau, times what the scarcer of water and soil allows."""

    rows: RowCount = 800

    def covariates(self, rng: Generator, rows: int) -> Floats:
        return np.column_stack([rng.random((rows, 3)), rng.normal(size=(rows, 3)), rng.integers(0, 2, rows)])

    def dose_law(self, x: Floats) -> Law:
        mean = 70 + 50 * x[:, 0] + 35 * x[:, 1] + 12 * np.tanh(x[:, 3]) + 15 * x[:, 6]
        return stats.gamma(7, scale=mean / 7)

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        field = 0.8 + 0.6 * np.minimum(x[:, 0], x[:, 1])
        return rng.normal(self.curve(t) * field + 0.3 * x[:, 3] + 0.6 * (x[:, 6] - 0.5), 0.9)

    def curve(self, t: Floats) -> Floats:
        return 4 + 0.03 * np.minimum(t, 125)


class HeldOut2(Mechanism):
    """Pricing: log demand falls with the log price, and drops again once the price reaches 10."""

    rows: RowCount = 1500

    def covariates(self, rng: Generator, rows: int) -> Floats:
        week, weekday = rng.integers(0, 52, rows), rng.integers(0, 7, rows)
        return np.column_stack(
            [week, weekday, rng.random(rows) < 0.2, equicorrelated_normals(rng, rows, 6, 0.4)]
        )

    def dose_law(self, x: Floats) -> Law:
        markup = 0.1 * self._season(x) + 0.06 * (x[:, 1] >= 5) - 0.12 * x[:, 2] + x[:, 3:5] @ [0.09, 0.05]
        return stats.lognorm(0.16, scale=9.5 * np.exp(markup))

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        calendar = 0.4 * self._season(x) * (1 + x[:, 2]) + 0.35 * ((x[:, 1] >= 5) - 2 / 7)
        market = 0.5 * (x[:, 2] - 0.2) + x[:, 3:6] @ [0.25, 0.1, -0.15] + 0.3 * x[:, 3] * np.log(t / 10)
        return rng.normal(self.curve(t) + calendar + market, 0.4 + 0.2 * x[:, 2])

    def curve(self, t: Floats) -> Floats:
        return 5 - 1.2 * np.log(t / 10) - 0.25 * (t >= 10)

    def _season(self, x: Floats) -> Floats:
        return np.cos(2 * np.pi * (x[:, 0] - 30) / 52)


class HeldOut3(Mechanism):
    """Advertising: a very skewed spend with diminishing returns, which are larger in larger markets."""

    rows: RowCount = 2000

    def covariates(self, rng: Generator, rows: int) -> Floats:
        return np.column_stack(
            [rng.lognormal(0, 0.7, (rows, 3)), rng.beta(2, 5, (rows, 3)), rng.normal(size=(rows, 4))]
        )

    def dose_law(self, x: Floats) -> Law:
        return stats.fisk(
            2, scale=5 * x[:, 0] ** 0.6 * x[:, 1] ** 0.3 * np.exp(1.5 * x[:, 3] + 0.15 * x[:, 6]) / 1.5
        )

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        size = np.sqrt(x[:, 0] / np.exp(0.1225))  # of mean 1
        baseline = 1.5 * np.log(x[:, 1]) + 6 * (x[:, 3] - 2 / 7) * (1 + x[:, 4]) + 0.5 * x[:, 7]
        return np.asarray(size * (self.curve(t) + 1.5 * rng.standard_t(5, len(t))) + baseline)

    def curve(self, t: Floats) -> Floats:
        return 4 + 1.5 * t**0.4


@cache
def _workers() -> Floats:
    from causaldata import cps_mixtape

    columns = ["age", "educ", "black", "hisp", "marr", "nodegree", "re74", "re75"]
    return np.asarray(cps_mixtape.load_pandas().data[columns], float)


class HeldOut4(Resampled):
    """Training: workers of the Current Population Survey, who enrol after a dip in earnings."""

    rows: RowCount = 1200

    def table(self) -> Floats:
        return _workers()

    def dose_law(self, x: Floats) -> Law:
        age, school, black, _, married, _, before, last = x.T
        enrols = expit(2.2 - last / 14_000 + (before - last) / 10_000 - 0.02 * (age - 33) + 0.4 * black)
        weeks = 14 * np.exp(0.05 * (school - 12) - 0.2 * married + 0.35 * (last == 0))
        return Hurdle(enrols, stats.weibull_min(1.4, scale=weeks))

    def response(self, t: Floats, x: Floats) -> Floats:
        age, school, black, _, married, dropout, before, last = x.T
        career = 0.25 * school + 0.8 * married - 0.7 * black - 0.004 * (age - 42) ** 2
        history = (0.45 * last + 0.25 * np.maximum(before, last)) / 1000 - 1.2 * ((before == 0) & (last == 0))
        return np.asarray(2 + career + history + (3.5 + 2 * dropout) * t**2 / (t**2 + 144))

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        return self.response(t, x) + rng.laplace(0, 3, len(t))


@cache
def _tumours() -> Floats:
    from sklearn.datasets import load_breast_cancer

    return np.asarray(load_breast_cancer().data, float)


class HeldOut5(Resampled):
    """A drug: 30 collinear tumour measurements (Wisconsin), and a benefit that toxicity overtakes."""

    rows: RowCount = 600

    def table(self) -> Floats:
        return _tumours()

    def dose_law(self, x: Floats) -> Law:
        return stats.skewnorm(3, 38 + 9 * self._severity(x) + 0.5 * (x[:, 1] - 19), 20)

    def response(self, t: Floats, x: Floats) -> Floats:
        severity = self._severity(x)
        baseline = -3 * np.logaddexp(0, 1.5 * severity) - 0.15 * x[:, 21] - 40 * x[:, 24]
        return np.asarray(
            baseline + (9 + 2 * severity) * expit((t - 42) / 9) - 0.0025 * np.maximum(t - 55, 0) ** 2
        )

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        return rng.normal(self.response(t, x), 3)

    def _severity(self, x: Floats) -> Floats:
        return np.log(x[:, 23] / 750) + 7 * (x[:, 27] - 0.115)


class HeldOut6(Mechanism):
    """A supplement that does nothing, taken by the healthy, whose health 40 noisy answers reflect."""

    def covariates(self, rng: Generator, rows: int) -> Floats:
        answers = equicorrelated_normals(rng, rows, 40, 0.2)
        answers[:, 20:] = answers[:, 20:] > 0
        return answers

    def dose_law(self, x: Floats) -> Law:
        return stats.gamma(2.5, scale=np.exp(0.4 * self._health(x) + 0.15 * x[:, 15]))

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        noise = rng.gumbel(-np.euler_gamma, 1, len(t))
        return np.asarray(3 + 2 * np.arctan(self._health(x)) + 0.8 * x[:, 0] * (x[:, 21] == x[:, 22]) + noise)

    def curve(self, t: Floats) -> Floats:
        return np.full(len(t), 3.0)

    def _health(self, x: Floats) -> Floats:
        """Symmetric about zero."""
        loadings = 0.35 * 0.8 ** np.arange(10)
        return np.asarray(x[:, :10] @ loadings + (x[:, 20:30] - 0.5) @ loadings)


class HeldOut7(Mechanism):
    """Temperature: illness rises slowly in the cold and fast in the heat, more so in humid air."""

    rows: RowCount = 2000

    def covariates(self, rng: Generator, rows: int) -> Floats:
        return np.column_stack(
            [rng.uniform(-1, 1, (rows, 3)), rng.exponential(size=(rows, 2)), rng.normal(size=(rows, 3))]
        )

    def dose_law(self, x: Floats) -> Law:
        latitude, coast, humidity, altitude = x[:, :4].T
        return stats.norm(19 - 5 * latitude - 1.5 * altitude + 2 * humidity * coast, 5 - 1.5 * coast)

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        latitude, coast, humidity, altitude, pollution, age = x[:, :6].T
        place = 1.5 * np.sin(2.5 * latitude) + 1.5 * humidity * coast + 2 * np.exp(-altitude) - 1
        heat = 0.25 * humidity * np.maximum(t - 22, 0)
        return np.asarray(
            rng.normal(self.curve(t) * np.exp(0.15 * age - 0.01125) + place + heat + 0.6 * (pollution - 1), 2)
        )

    def curve(self, t: Floats) -> Floats:
        return 8 + 0.18 * np.maximum(14 - t, 0) + 0.5 * np.maximum(t - 22, 0)


class HeldOut8(Mechanism):
    """Tutoring, capped at 20 hours: it helps past a threshold of each pupil's own, and harms one group."""

    rows: RowCount = 500

    def covariates(self, rng: Generator, rows: int) -> Floats:
        return np.column_stack(
            [rng.normal(size=(rows, 4)), rng.random((rows, 2)) < [0.25, 0.5], rng.integers(1, 6, rows)]
        )

    def dose_law(self, x: Floats) -> Law:
        hours = 11 - 2 * x[:, 0] + 1.2 * x[:, 1] - 2 * x[:, 4] + 0.7 * (x[:, 6] - 3)
        return Censored(stats.logistic(hours, 2.6), high=20)

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        gain = (1 - x[:, 4]) * self._gain(t, x[:, 0]) - 0.2 * x[:, 4] * t
        baseline = 14 * (ndtr(0.8 * x[:, 0] + 0.4 * x[:, 1]) - 0.5) + x[:, 2] * x[:, 5] + 0.8 * (x[:, 6] - 3)
        return np.asarray(rng.normal(50 + gain + baseline, 3))

    def curve(self, t: Floats) -> Floats:
        return np.asarray(50 + 0.75 * over_normal(self._gain, t) - 0.05 * t)

    def _gain(self, t: Floats, ability: Floats) -> Floats:
        return np.asarray(8 * expit((t - 9 + 2 * ability) / 1.2))
