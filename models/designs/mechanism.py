"""A design written as its structural equations: covariates, then a dose, then an outcome."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated, Self

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from numpy.random import Generator
from pydantic import Field

from doselab.models.arrays import Floats
from doselab.models.data.sample import Sample
from doselab.models.designs.base import Design, Draw
from doselab.models.designs.laws import Law

RowCount = Annotated[int, Field(ge=20)]
SCORED_DOSES = 25


class Mechanism(Design):
    """Define the four equations. The samples, the scored doses and the oracle density follow from them."""

    rows: RowCount = 1000

    @abstractmethod
    def covariates(self, rng: Generator, rows: int) -> Floats:
        """RowCount from the population that the curve is about."""

    @abstractmethod
    def dose_law(self, x: Floats) -> Law:
        """The distribution of each row's dose."""

    @abstractmethod
    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        """A draw of each row's outcome, were it given the dose in `t`."""

    @abstractmethod
    def curve(self, t: Floats) -> Floats:
        """E[Y(t)]."""

    def realise(self, rng: Generator) -> Self:
        """This design with anything settled that each replicate draws anew, such as coefficients."""
        return self

    def sample(self, rng: Generator) -> Sample:
        x = self.covariates(rng, self.rows)
        t = self.dose_law(x).rvs(size=self.rows, random_state=rng)
        return Sample.from_arrays(x, t, self.outcome(rng, t, x))

    def scored_doses(self, sample: Sample) -> Floats:
        low, high = np.percentile(sample.dose, [5, 95])
        return np.linspace(low, high, SCORED_DOSES)

    def oracle(self, t: Floats, x: Floats) -> Floats:
        return self.dose_law(x).pdf(t)

    def draw(self, seed: int) -> Draw:
        setting, training, testing = np.random.default_rng(seed).spawn(3)
        design = self.realise(setting)
        sample = design.sample(training)
        return Draw(
            sample=sample,
            test=design.sample(testing),
            doses=design.scored_doses(sample),
            truth=design.curve,
            oracle=design.oracle,
        )


class Resampled(Mechanism):
    """Covariates drawn from a real table. The table is the population, so the curve is a mean over it."""

    @abstractmethod
    def table(self) -> Floats: ...

    @abstractmethod
    def response(self, t: Floats, x: Floats) -> Floats:
        """E[Y(t) | x] for each row."""

    def covariates(self, rng: Generator, rows: int) -> Floats:
        return self.table()[rng.integers(len(self.table()), size=rows)]

    def curve(self, t: Floats) -> Floats:
        table = self.table()
        return np.array([self.response(np.full(len(table), dose), table).mean() for dose in t])


def over_normal(response: Callable[[Floats, Floats], Floats], t: Floats) -> Floats:
    """The mean of a smooth `response(t, z)` over a standard normal z, by quadrature."""
    nodes, weights = hermegauss(60)
    return np.asarray(response(t[:, None], nodes) @ weights / weights.sum())


def equicorrelated_normals(rng: Generator, rows: int, columns: int, correlation: float) -> Floats:
    """Standard normals with the same correlation between every pair."""
    shared, own = rng.normal(size=(rows, 1)), rng.normal(size=(rows, columns))
    return np.asarray(np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own)
