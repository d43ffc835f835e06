"""The first set of held-out designs, written without sight of any estimator."""

from abc import abstractmethod
from functools import cache
from typing import ClassVar, TypeAlias

import numpy as np
from numpy.random import Generator
from scipy import stats
from scipy.special import expit, ndtr, ndtri

from doselab.models.arrays import Floats
from doselab.models.designs.laws import Hurdle, Law, Squashed
from doselab.models.designs.mechanism import Mechanism, RowCount

Traits: TypeAlias = tuple[Floats, ...]
POPULATION_BLOCKS, BLOCK_ROWS = 8, 2**15


class Story(Mechanism):
    """Covariates made from `width` independent normals, so that the curve is a mean over Sobol points."""

    width: ClassVar[int]

    @abstractmethod
    def measured(self, z: Floats) -> Floats:
        """The covariates of each row of standard normals."""

    @abstractmethod
    def traits(self, x: Floats) -> Traits:
        """The few summaries of each row that its mean outcome depends on."""

    @abstractmethod
    def response(self, t: Floats, traits: Traits) -> Floats:
        """E[Y(t) | x] for each row, where `t` is one dose or a dose for each row."""

    @abstractmethod
    def scatter(self, rng: Generator, mean: Floats, t: Floats, x: Floats) -> Floats:
        """Outcomes whose expectation is `mean`."""

    def covariates(self, rng: Generator, rows: int) -> Floats:
        return self.measured(rng.normal(size=(rows, self.width)))

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        return np.asarray(self.scatter(rng, self.response(t, self.traits(x)), t, x), float)

    def curve(self, t: Floats) -> Floats:
        traits = _population(type(self))
        return np.array([self.response(dose, traits).mean() for dose in t[:, None]])


@cache
def _population(kind: type[Story]) -> Traits:
    design, sobol = kind(), stats.qmc.Sobol(kind.width, seed=0)
    # Half a step off Sobol's grid, so that no point is 0.
    points = (sobol.random(BLOCK_ROWS) + 2.0**-31 for _ in range(POPULATION_BLOCKS))
    blocks = [design.traits(design.measured(ndtri(block))) for block in points]
    return tuple(np.concatenate(parts) for parts in zip(*blocks, strict=True))


def chained(z: Floats, correlation: float) -> Floats:
    """Standard normals with `correlation` between neighbouring columns, fading with distance."""
    linked = z.copy()
    for j in range(1, z.shape[1]):
        linked[:, j] = correlation * linked[:, j - 1] + np.sqrt(1 - correlation**2) * z[:, j]
    return linked


def graded(z: Floats, *cuts: float) -> Floats:
    """An ordinal scale: how many of `cuts` each value exceeds."""
    return np.asarray(np.digitize(z, cuts), float)


def bump(east: Floats, north: Floats, centre: tuple[float, float], radius: float) -> Floats:
    """A round hill of height 1 on a map."""
    return np.asarray(np.exp(-((east - centre[0]) ** 2 + (north - centre[1]) ** 2) / (2 * radius**2)))


class HotelPricing(Story):
    """Rooms booked against the nightly rate, which managers raise in the two high seasons and for events."""

    rows: RowCount = 2000
    width = 7

    def measured(self, z: Floats) -> Floats:
        stars, reviews, size = chained(z[:, 3:6], 0.5).T
        day, weekend, event = np.ceil(365 * ndtr(z[:, 0])), z[:, 1] > 0.57, z[:, 2] > 1.2
        hotel = [2 + graded(stars, -0.8, 0.4, 1.3), 5 + 5 * ndtr(reviews), np.exp(4.5 + 0.4 * size)]
        return np.column_stack([day, weekend, event, *hotel, np.exp(z[:, 6])])

    def traits(self, x: Floats) -> Traits:
        angle = 2 * np.pi * x[:, 0] / 365
        season = 0.8 * np.cos(2 * angle - 0.5) - 0.5 * np.cos(angle)
        return season + x[:, 1] * (0.3 + 0.4 * season) + 0.7 * x[:, 2], x[:, 3] - 3.2, x[:, 4] - 7.5

    def dose_law(self, x: Floats) -> Law:
        demand, stars, _ = self.traits(x)
        return stats.lognorm(0.24, scale=120 * np.exp(0.15 * demand + 0.07 * stars))

    def response(self, t: Floats, traits: Traits) -> Floats:
        demand, stars, reviews = traits
        return np.asarray(22 * np.exp(0.35 * demand + 0.05 * reviews - (0.9 - 0.2 * stars) * np.log(t / 120)))

    def scatter(self, rng: Generator, mean: Floats, t: Floats, x: Floats) -> Floats:
        return np.asarray(rng.poisson(rng.gamma(15, mean / 15)), float)


class RenalDosing(Story):
    """Remission against a drug's dose, which follows kidney clearance: a ratio of age, weight and a lab."""

    rows: RowCount = 3000
    width = 10

    def measured(self, z: Floats) -> Floats:
        female, age = z[:, 0] > 0, 30 + 55 * ndtr(z[:, 1])
        weight = np.exp(4.4 - 0.15 * female + 0.18 * z[:, 2])
        creatinine = np.exp(0.1 * z[:, 1] + 0.28 * z[:, 3])
        stage = graded(0.3 * z[:, 1] + z[:, 4], -0.7, 0.3, 1.2)
        return np.column_stack([female, age, weight, creatinine, stage, np.exp(0.5 * chained(z[:, 5:], 0.4))])

    def traits(self, x: Floats) -> Traits:
        female, age, weight, creatinine, stage = x[:, :5].T
        clearance = (140 - age) * weight * (1 - 0.15 * female) / (72 * creatinine)
        return np.tanh(1.8 * np.log(clearance / 75)), np.asarray(stage >= 2, float)

    def dose_law(self, x: Floats) -> Law:
        kidney, advanced = self.traits(x)
        return stats.gamma(4, scale=12 * np.exp(0.42 * kidney - 0.2 * advanced))

    def response(self, t: Floats, traits: Traits) -> Floats:
        kidney, advanced = traits
        return np.asarray(expit(-1.5 + 1.5 * kidney - advanced + 2.4 * t**2 / (t**2 + 28**2)))

    def scatter(self, rng: Generator, mean: Floats, t: Floats, x: Floats) -> Floats:
        return np.asarray(rng.binomial(1, mean), float)


class UrbanSoot(Story):
    """Lung function against soot, which is harmless up to a limit and gathers in the poorer districts."""

    rows: RowCount = 2500
    width = 5

    def measured(self, z: Floats) -> Floats:
        return np.column_stack([ndtr(z[:, :2]), 20 + 50 * ndtr(z[:, 2]), z[:, 3] > 0.8, np.exp(z[:, 4] / 2)])

    def traits(self, x: Floats) -> Traits:
        east, north, age, smoker, _ = x.T
        works = bump(east, north, (0.25, 0.7), 0.16) + 0.9 * bump(east, north, (0.75, 0.3), 0.13)
        road = np.exp(-(((north - 0.15 - 0.6 * east) / 0.12) ** 2))
        return works + 0.5 * road, 3 * np.sin(4 * east) * north - 0.12 * (age - 45) - 4 * smoker

    def dose_law(self, x: Floats) -> Law:
        return stats.gamma(9, scale=(10 + 8 * self.traits(x)[0]) / 9)

    def response(self, t: Floats, traits: Traits) -> Floats:
        blight, health = traits
        return np.asarray(98 - 13 * blight + health - 0.55 * np.maximum(t - 14, 0))

    def scatter(self, rng: Generator, mean: Floats, t: Floats, x: Floats) -> Floats:
        return rng.normal(mean, 4)


class TutoringHours(Story):
    """Exam marks against tutoring, which many never get, and which the weakest and the strongest seek."""

    rows: RowCount = 1500
    width = 16

    def measured(self, z: Floats) -> Floats:
        marks = 60 + 12 * chained(z[:, :6], 0.6)
        home = chained(z[:, 6:10], 0.4)
        family = [np.exp(3.8 + 0.6 * home[:, 0]), graded(home[:, 1], -1, 0, 1), home[:, 2:] > 0.3]
        return np.column_stack([marks, *family, z[:, 10] > 0, graded(z[:, 11:], -1.2, -0.4, 0.4, 1.2)])

    def traits(self, x: Floats) -> Traits:
        ability = (x[:, :6] - 60) @ [0.3, 0.1, 0.25, 0.2, 0.1, 0.3] / 11
        return np.tanh(ability), 1 - np.exp(-(ability**2)), np.log(x[:, 6] / 45) + 0.3 * (x[:, 7] - 1.5)

    def dose_law(self, x: Floats) -> Law:
        _, unusual, means = self.traits(x)
        treated = expit(-0.3 + 2 * unusual + 0.6 * means + 0.6 * x[:, 10])  # the last is a lottery's voucher
        return Hurdle(treated, stats.gamma(2.5, scale=6 * np.exp(0.7 * unusual + 0.15 * means)))

    def response(self, t: Floats, traits: Traits) -> Floats:
        ability, unusual, means = traits
        gain = (7 - 3 * ability) * (1 - np.exp(-t / 18))
        return np.asarray(50 + 9 * ability + 12 * unusual + 2.5 * means + gain)

    def scatter(self, rng: Generator, mean: Floats, t: Floats, x: Floats) -> Floats:
        return rng.normal(mean, 6)


class NitrogenYield(Story):
    """Wheat yield against fertiliser, as a share of the legal cap. The scarcest resource limits both."""

    rows: RowCount = 800
    width = 6

    def measured(self, z: Floats) -> Floats:
        soil = chained(z[:, :4], 0.25)
        resources = np.exp([6.3, 3, 5] + soil[:, :3] * [0.3, 0.4, 0.35])
        return np.column_stack([resources, 6.5 + 0.5 * soil[:, 3], z[:, 4] > 0.5, np.exp(2 + z[:, 5])])

    def traits(self, x: Floats) -> Traits:
        return (x[:, :3] / [550, 20, 150]).min(axis=1).clip(max=1.4) - 0.8, (x[:, 3] - 6.5) ** 2

    def dose_law(self, x: Floats) -> Law:
        supply, acidity = self.traits(x)
        share = expit(1.9 * supply - 0.3 * acidity + 0.3 * x[:, 4])
        return stats.beta(6 * share, 6 * (1 - share))

    def response(self, t: Floats, traits: Traits) -> Floats:
        supply, acidity = traits
        return np.asarray(7 + 4 * supply - 0.6 * acidity - 7 * (t - 0.55 - 0.25 * supply) ** 2)

    def scatter(self, rng: Generator, mean: Floats, t: Floats, x: Floats) -> Floats:
        return rng.normal(mean, 0.35 + 0.7 * t)


class SearchAdvertising(Story):
    """Sales against log spend on advertising, which barely works but is aimed at two kinds of good market."""

    rows: RowCount = 5000
    width = 40

    def measured(self, z: Floats) -> Floats:
        x = chained(z, 0.4)
        x[:, 24:32] = np.exp(0.7 * x[:, 24:32])
        x[:, 32:] = x[:, 32:] > 0.5
        return x

    def traits(self, x: Floats) -> Traits:
        intent = x[:, 0:16:2] @ [0.45, -0.35, 0.4, 0.3, -0.3, 0.35, 0.25, -0.4]
        niche = x[:, [5, 11, 17, 19, 21, 23]] @ [0.4, 0.4, -0.45, 0.35, 0.4, -0.4]
        return np.tanh(1.5 * intent), np.exp(-(niche**2)), x[:, 33]

    def dose_law(self, x: Floats) -> Law:
        intent, fit, _ = self.traits(x)
        return stats.t(5, 3 + 0.5 * intent + 1.1 * fit + 0.3 * np.log(x[:, 27]), 0.85)

    def response(self, t: Floats, traits: Traits) -> Floats:
        intent, fit, branded = traits
        return np.asarray(20 + 1.8 * intent + 4 * fit + intent * fit + branded + 0.15 * t)

    def scatter(self, rng: Generator, mean: Floats, t: Floats, x: Floats) -> Floats:
        return mean + 1.3 * rng.standard_t(4, len(t))


class NurseStaffing(Story):
    """A stay's cost against nursing hours. It drops once there are enough for a second nurse at night."""

    rows: RowCount = 4000
    width = 12

    def measured(self, z: Floats) -> Floats:
        ill = chained(z[:, :8], 0.35)
        chart = [40 + 55 * ndtr(ill[:, 0]), np.exp(0.4 + 0.5 * ill[:, 1]), graded(ill[:, 2], -0.5, 0.3, 1)]
        return np.column_stack([*chart, 125 - 18 * ill[:, 3], ill[:, 4:] > 0.6, z[:, 8:]])

    def traits(self, x: Floats) -> Traits:
        age, lactate, burden, pressure, surgery, diabetes = x[:, :6].T
        shock, frail = (lactate > 2.2) | (pressure < 100), (age > 72) & (burden >= 2)
        return np.asarray(shock + 0.8 * frail + 0.6 * surgery * diabetes), 0.1 * burden + 0.2 * surgery

    def dose_law(self, x: Floats) -> Law:
        acuity, _ = self.traits(x)
        return stats.norm(7.5 + 1.3 * acuity + 0.4 * x[:, 8], 1.6 + 0.25 * acuity)

    def response(self, t: Floats, traits: Traits) -> Floats:
        acuity, routine = traits
        return np.asarray(8 * np.exp(0.5 * acuity + routine + 0.015 * (t - 8)) * (1 - 0.25 * (t > 8.5)))

    def scatter(self, rng: Generator, mean: Floats, t: Floats, x: Floats) -> Floats:
        return mean * rng.lognormal(-(0.5**2) / 2, 0.5, len(t))


class IrrigationTiming(Story):
    """Fruit sugar against the share of the season under irrigation. The confounding is plainly linear."""

    rows: RowCount = 500
    width = 8

    def measured(self, z: Floats) -> Floats:
        x = chained(z, 0.3)
        x[:, 5] = x[:, 5] > 0
        return x

    def traits(self, x: Floats) -> Traits:
        return (x[:, :6] @ [0.9, 0.5, -0.6, 0.4, 0, 0.8],)

    def dose_law(self, x: Floats) -> Law:
        return Squashed(stats.norm(x[:, :5] @ [0.3, 0.2, -0.25, 0.1, 0.2], 0.8))

    def response(self, t: Floats, traits: Traits) -> Floats:
        return np.asarray(20 + traits[0] - 1.5 * t + 0.8 * np.sin(10 * t))

    def scatter(self, rng: Generator, mean: Floats, t: Floats, x: Floats) -> Floats:
        return rng.normal(mean, 0.9)
