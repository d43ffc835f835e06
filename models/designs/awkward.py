"""Development designs for the kind of data: other outcomes, few doses, clusters, weights and few rows."""

from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic import Field
from scipy import stats
from scipy.special import expit

from doselab.models.arrays import Floats
from doselab.models.data.sample import Sample
from doselab.models.designs.laws import Law, Rounded
from doselab.models.designs.mechanism import Mechanism, RowCount, equicorrelated_normals, over_normal


class Binary(Mechanism):
    """A J-shaped risk, from about 10% to 40%."""

    rows: RowCount = 2000

    def covariates(self, rng: Generator, rows: int) -> Floats:
        return np.column_stack([rng.normal(size=(rows, 7)), rng.random(rows) < 0.4])

    def dose_law(self, x: Floats) -> Law:
        return stats.gamma(4, scale=0.6 * np.exp(0.25 * x[:, 0] + 0.15 * x[:, 1] + 0.3 * x[:, 7]))

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        frailty = x[:, :4] @ [0.7, 0.5, -0.5, 0.1]  # of variance 1
        return (rng.random(len(t)) < self._risk(t, frailty, x[:, 7])).astype(float)

    def curve(self, t: Floats) -> Floats:
        return over_normal(lambda t, z: 0.6 * self._risk(t, z, 0.0) + 0.4 * self._risk(t, z, 1.0), t)

    def _risk(self, t: Floats, frailty: Floats, group: Floats | float) -> Floats:
        return np.asarray(expit(-2.8 + np.log(t / 1.5) ** 2 + frailty + group * (0.4 + 0.1 * t)))


class Cost(Mechanism):
    """A cost: zero for a fifth of the rows, and lognormal with a long tail for the rest."""

    rows: RowCount = 2000

    def covariates(self, rng: Generator, rows: int) -> Floats:
        return np.column_stack([rng.normal(size=(rows, 6)), rng.poisson(1.5, rows)])

    def dose_law(self, x: Floats) -> Law:
        return stats.weibull_min(1.5, scale=3 * np.exp(0.3 * x[:, 0] - 0.2 * x[:, 1] + 0.12 * x[:, 6]))

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        # Each factor has mean 1.
        case_mix = np.exp(x[:, :3] @ [0.4, -0.3, 0.3] - 0.17) * (1 + x[:, 6]) / 2.5
        luck = (rng.random(len(t)) < 0.8) / 0.8 * rng.lognormal(-0.5, 1, len(t))
        return np.asarray(self.curve(t) * case_mix * luck)

    def curve(self, t: Floats) -> Floats:
        return np.asarray(6 + 8 * np.exp(-t / 3))


class FewDoses(Mechanism):
    """Six doses, from 0 to 5, and an overdispersed count. It is scored at each of them."""

    def covariates(self, rng: Generator, rows: int) -> Floats:
        return rng.normal(size=(rows, 5))

    def dose_law(self, x: Floats) -> Law:
        return Rounded(stats.logistic(2.2 + 0.7 * x[:, 0] + 0.5 * np.tanh(2 * x[:, 1]), 0.8), top=5)

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        rate = self.curve(t) * np.exp(0.4 * x[:, 0] - 0.08) * (1 + 0.5 * np.tanh(x[:, 1] + x[:, 2]))
        return rng.poisson(rate * rng.gamma(4, 0.25, len(t))).astype(float)

    def curve(self, t: Floats) -> Floats:
        return np.asarray(6 - 3 * expit(2 * (t - 2)))

    def scored_doses(self, sample: Sample) -> Floats:
        return np.unique(sample.dose)


class Clustered(Mechanism):
    """Clusters of unequal size. Each has one dose, two covariates of its own, and a shock to its outcomes."""

    rows: RowCount = 2000
    clusters: Annotated[int, Field(ge=5)] = 80

    def covariates(self, rng: Generator, rows: int) -> Floats:
        return rng.normal(size=(rows, 5))

    def dose_law(self, x: Floats) -> Law:
        return stats.norm(4 + 0.7 * x[:, 0] - 0.4 * x[:, 1])

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        return rng.normal(self.curve(t) + x @ [1, -0.5, 0.8, 0.4, 0] + 0.2 * (t - 4) * x[:, 2], 1.5)

    def curve(self, t: Floats) -> Floats:
        return t - 0.15 * (t - 4) ** 2

    def sample(self, rng: Generator) -> Sample:
        cluster = rng.choice(self.clusters, self.rows, p=rng.dirichlet(np.full(self.clusters, 3.0)))
        shared, x = self.covariates(rng, self.clusters), self.covariates(rng, self.rows)
        x[:, :2] = shared[cluster, :2]
        t = self.dose_law(shared).rvs(size=self.clusters, random_state=rng)[cluster]
        y = self.outcome(rng, t, x) + rng.normal(0, 0.6, self.clusters)[cluster]
        return Sample.from_arrays(x, t, y, clusters=cluster)


class Weighted(Mechanism):
    """A survey that oversamples on a covariate, and on an unrecorded stratum that responds more."""

    rows: RowCount = 1500

    def covariates(self, rng: Generator, rows: int) -> Floats:
        return rng.normal(size=(rows, 6))

    def dose_law(self, x: Floats) -> Law:
        return stats.norm(0.6 * x[:, 0] + 0.4 * x[:, 1] + 0.2 * x[:, 2] ** 2)

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        return self._outcome(rng, t, x, stratum=rng.binomial(1, 0.2, len(t)).astype(float))

    def curve(self, t: Floats) -> Floats:
        return np.asarray(np.tanh(t) + 0.2 * t)

    def sample(self, rng: Generator) -> Sample:
        x, stratum = self.covariates(rng, self.rows), rng.binomial(1, 0.5, self.rows).astype(float)
        x[:, 0] += 0.5
        t = self.dose_law(x).rvs(size=self.rows, random_state=rng)
        weights = np.exp(-0.5 * x[:, 0]) * np.where(stratum, 0.2, 0.8)
        return Sample.from_arrays(x, t, self._outcome(rng, t, x, stratum), weights=weights)

    def _outcome(self, rng: Generator, t: Floats, x: Floats, stratum: Floats) -> Floats:
        baseline = x[:, 0] + 0.5 * x[:, 1] + 0.5 * (x[:, 2] ** 2 - 1)
        return np.asarray(rng.normal(np.tanh(t) + t * (stratum + 0.4 * x[:, 0]) + baseline))


class Small(Mechanism):
    """100 rows, five covariates and a gently concave curve."""

    rows: RowCount = 100

    def covariates(self, rng: Generator, rows: int) -> Floats:
        return equicorrelated_normals(rng, rows, 5, 0.25)

    def dose_law(self, x: Floats) -> Law:
        return stats.gamma(6, scale=0.5 * np.exp(0.2 * x[:, 0] + 0.15 * x[:, 1]))

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        return rng.normal(self.curve(t) + x[:, :3] @ [1, 0.5, -0.5] + 0.3 * (x[:, 1] ** 2 - 1))

    def curve(self, t: Floats) -> Floats:
        return 2 * np.sqrt(t)
