"""The second set of held-out designs, written without sight of any estimator."""

import numpy as np
from numpy.random import Generator
from scipy import stats
from scipy.special import expit, ndtr

from doselab.models.arrays import Floats
from doselab.models.designs.laws import Censored, Law
from doselab.models.designs.mechanism import RowCount
from doselab.models.designs.unseen_first import Story, Traits, bump, chained, graded


class LoanRates(Story):
    """Default against the interest rate. Lenders price on debt over income and on a credit cut-off."""

    rows: RowCount = 5000
    width = 14

    def measured(self, z: Floats) -> Floats:
        income, debt = np.exp(4 + 0.5 * z[:, 0]), np.exp(3 + 0.45 * z[:, 0] + 0.45 * z[:, 1])
        score = 690 + 15 * z[:, 0] + 50 * z[:, 2]
        history = chained(z[:, 5:], 0.5)
        file = [graded(history[:, :3], 0, 0.8, 1.5), np.exp(history[:, 3:7]), history[:, 7:] > 0]
        return np.column_stack([income, debt, score, z[:, 3] > 0.4, z[:, 4], *file])

    def traits(self, x: Floats) -> Traits:
        income, debt, score, renter = x[:, :4].T
        strain = expit(9 * (debt / income - 0.45))
        return strain * (1 + 0.5 * renter) + 0.6 * (score < 660), 0.2 * x[:, 5] - (score - 690) / 200

    def dose_law(self, x: Floats) -> Law:
        risk, _ = self.traits(x)
        return stats.skewnorm(2, 6 + 1.8 * risk + 0.4 * x[:, 4], 3.6)  # the last is the cost of funds

    def response(self, t: Floats, traits: Traits) -> Floats:
        risk, record = traits
        return np.asarray(expit(-2.9 + 2 * risk + record + 0.16 * np.maximum(t - 10, 0)))

    def scatter(self, rng: Generator, mean: Floats, t: Floats, x: Floats) -> Floats:
        return np.asarray(rng.binomial(1, mean), float)


class ReefFishing(Story):
    """Fish counted against fishing effort. Boats work the winding shelf edge, where fish are plentiful."""

    rows: RowCount = 1200
    width = 3

    def measured(self, z: Floats) -> Floats:
        return np.column_stack([ndtr(z[:, 0]), ndtr(0.3 * z[:, 0] + 0.95 * z[:, 1]), 26 + 1.5 * z[:, 2]])

    def traits(self, x: Floats) -> Traits:
        east, north, warmth = x.T
        shelf = np.exp(-(((north - 0.5 - 0.25 * np.sin(7 * east)) / 0.2) ** 2))
        return shelf + 0.8 * bump(east, north, (0.2, 0.15), 0.12), -0.04 * (warmth - 26) ** 2

    def dose_law(self, x: Floats) -> Law:
        return stats.weibull_min(1.8, scale=10 * np.exp(0.75 * self.traits(x)[0]))

    def response(self, t: Floats, traits: Traits) -> Floats:
        habitat, comfort = traits
        return np.asarray(np.exp(1.7 + 1.3 * habitat + comfort) * (0.45 + 0.55 * np.exp(-t / 9)))

    def scatter(self, rng: Generator, mean: Floats, t: Floats, x: Floats) -> Floats:
        return np.asarray(rng.poisson(mean), float)


class TrainingLoad(Story):
    """Athletes' gains against weekly hours, which help and then harm. Coaches back each one's best event."""

    rows: RowCount = 1000
    width = 9

    def measured(self, z: Floats) -> Floats:
        tests = 50 + 10 * chained(z[:, :4], 0.2)
        return np.column_stack([tests, 16 + 16 * ndtr(z[:, 4]), z[:, 5:7] > 0, np.exp(z[:, 7:] / 2)])

    def traits(self, x: Floats) -> Traits:
        return (x[:, :4].max(axis=1) - 60) / 8, np.exp(-(((x[:, 4] - 24) / 4) ** 2))

    def dose_law(self, x: Floats) -> Law:
        talent, prime = self.traits(x)
        return stats.logistic(13 + 2 * np.tanh(talent) + 2.5 * prime + 0.8 * x[:, 5], 1.7)

    def response(self, t: Floats, traits: Traits) -> Floats:
        talent, prime = traits
        return np.asarray(2.2 * talent + 3 * prime + (3 + 1.5 * prime) * np.exp(-(((t - 13) / 3.5) ** 2)))

    def scatter(self, rng: Generator, mean: Floats, t: Floats, x: Floats) -> Floats:
        return mean + 1.2 * rng.standard_t(3, len(t))


class HomeInsulation(Story):
    """Heating bills against spend on insulation, often nil. Large, leaky homes in the cold spend the most."""

    rows: RowCount = 3000
    width = 11

    def measured(self, z: Floats) -> Floats:
        area, income, people = chained(z[:, :3], 0.45).T
        home = [np.exp(4.7 + 0.3 * area), 1 + 3 * ndtr(z[:, 3]), 1900 + 120 * ndtr(z[:, 4]), z[:, 5] > 0]
        household = [np.exp(3.9 + 0.5 * income), 1 + graded(people, -0.7, 0.2, 0.8, 1.4)]
        return np.column_stack([*home, *household, z[:, 6] > 0.5, chained(z[:, 7:], 0.6)])

    def traits(self, x: Floats) -> Traits:
        area, cold, built, detached, _, people = x[:, :6].T
        return area / 110 * cold / 2.5 * (1 + 0.7 * (built < 1965) * detached), people

    def dose_law(self, x: Floats) -> Law:
        loss, _ = self.traits(x)
        return Censored(stats.norm(2 + 2.8 * np.tanh(loss - 1.1) + np.log(x[:, 4] / 50) + x[:, 6], 3))

    def response(self, t: Floats, traits: Traits) -> Floats:
        loss, people = traits
        return np.asarray(200 + 60 * people + 900 * loss * (1 - 0.45 * t / (t + 3)))

    def scatter(self, rng: Generator, mean: Floats, t: Floats, x: Floats) -> Floats:
        return rng.gamma(5, mean / 5)


class OzoneSeasons(Story):
    """Peak flow against ozone, which does little. Both follow the year, the hour and hot, still air."""

    rows: RowCount = 1800
    width = 6

    def measured(self, z: Floats) -> Floats:
        month = 36 * ndtr(z[:, 0])
        heat = 15 - 6 * np.cos(np.pi * month / 6) + 5 * z[:, 2]
        weather = [heat, np.exp(1 + 0.5 * z[:, 3]), 100 * expit(z[:, 4] - 0.4 * z[:, 2])]
        return np.column_stack([month, np.floor(24 * ndtr(z[:, 1])), *weather, z[:, 5] > 0.57])

    def traits(self, x: Floats) -> Traits:
        month, hour, heat, wind = x[:, :4].T
        stagnant = expit((heat - 19) / 2) * expit(2 * (3 - wind))
        return np.sin(np.pi * (month - 1.5) / 6), np.cos(np.pi * (hour - 15) / 12), stagnant

    def dose_law(self, x: Floats) -> Law:
        spring, afternoon, stagnant = self.traits(x)
        return stats.gumbel_r(38 + 5 * spring + 4 * afternoon + 9 * stagnant, 14 + afternoon)

    def response(self, t: Floats, traits: Traits) -> Floats:
        spring, afternoon, stagnant = traits
        return np.asarray(420 - 20 * spring - 9 * afternoon - 6 * spring * afternoon - 35 * stagnant - t / 12)

    def scatter(self, rng: Generator, mean: Floats, t: Floats, x: Floats) -> Floats:
        return rng.normal(mean, 10 + 0.15 * x[:, 4])


class CouponDepth(Story):
    """Spend against a discount that customers notice at 20%. Two interacting scores set the offer."""

    rows: RowCount = 4000
    width = 30

    def measured(self, z: Floats) -> Floats:
        x = chained(z, 0.5)
        x[:, 12:18] = graded(x[:, 12:18], -1.2, -0.4, 0.4, 1.2)
        x[:, 18:24] = np.exp(0.8 * x[:, 18:24])
        x[:, 24:] = x[:, 24:] > 0.3
        return x

    def traits(self, x: Floats) -> Traits:
        loyalty = x[:, [0, 1, 4, 7]] @ [0.4, 0.3, 0.45, -0.4] + 0.25 * (x[:, 13] - 2)
        thrift = x[:, [2, 6, 9, 11]] @ [-0.4, 0.4, 0.4, 0.3] + 0.5 * np.log(x[:, 20])
        return np.tanh(loyalty * thrift), np.logaddexp(0, 2 * loyalty) / 2, expit(2 * thrift)

    def dose_law(self, x: Floats) -> Law:
        match, loyalty, _ = self.traits(x)
        share = expit(-0.1 - 0.65 * match - 0.4 * np.tanh(loyalty) + 0.35 * x[:, 27])
        return stats.beta(6 * share, 6 * (1 - share), scale=50)

    def response(self, t: Floats, traits: Traits) -> Floats:
        match, loyalty, thrift = traits
        return np.asarray(50 + 12 * match + 9 * loyalty + 0.1 * t + (3 + 8 * thrift) * (t >= 20))

    def scatter(self, rng: Generator, mean: Floats, t: Floats, x: Floats) -> Floats:
        return np.asarray(mean + rng.gamma(2, 6, len(t)) - 12)


class JobCoaching(Story):
    """Log earnings against hours of coaching: a line, under plainly linear confounding by many records."""

    rows: RowCount = 600
    width = 24

    def measured(self, z: Floats) -> Floats:
        x = chained(z, 0.45)
        x[:, 1::4] = x[:, 1::4] > 0.2
        x[:, 3::4] = graded(x[:, 3::4], -0.7, 0.7)
        return x

    def traits(self, x: Floats) -> Traits:
        return x[:, :16] @ (0.3 * 0.85 ** np.arange(16)), x[:, 2]

    def dose_law(self, x: Floats) -> Law:
        prospects, _ = self.traits(x)
        return stats.norm(65 - 7 * prospects + 3 * x[:, 20], 11 + 3 * x[:, 5])

    def response(self, t: Floats, traits: Traits) -> Floats:
        prospects, schooling = traits
        return np.asarray(9.5 + 0.6 * prospects + (0.008 + 0.003 * schooling) * (t - 60))

    def scatter(self, rng: Generator, mean: Floats, t: Floats, x: Floats) -> Floats:
        return rng.laplace(mean, 0.25)


class LatheSpeed(Story):
    """Roughness against spindle speed, with waves of resonance. Operators slow down for awkward alloys."""

    rows: RowCount = 2200
    width = 18

    def measured(self, z: Floats) -> Floats:
        shop = [graded(z[:, 10:13], -0.5, 0.5), z[:, 13:15] > 0, np.exp(0.6 * z[:, 15:])]
        return np.column_stack([chained(z[:, :10], 0.3), *shop])

    def traits(self, x: Floats) -> Traits:
        alloy = x[:, :7] @ [0.5, -0.4, 0.35, 0.45, -0.3, 0.3, 0.4]
        return np.sin(2 * alloy + 0.8), np.tanh(np.log(x[:, 15] / x[:, 16])) ** 2

    def dose_law(self, x: Floats) -> Law:
        awkward, misfit = self.traits(x)
        return stats.t(6, 30 - 3.2 * awkward - 4 * misfit + 1.2 * x[:, 10], 4.5)

    def response(self, t: Floats, traits: Traits) -> Floats:
        awkward, misfit = traits
        return np.asarray(6 + 1.2 * awkward + 1.8 * misfit + 0.02 * t + 0.55 * np.sin(t / 1.8))

    def scatter(self, rng: Generator, mean: Floats, t: Floats, x: Floats) -> Floats:
        return rng.normal(mean, 0.15 * mean)
