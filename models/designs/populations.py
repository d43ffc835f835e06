"""Designs whose rows are a function of standard normals: random ones give a sample, even ones the truth."""

from abc import abstractmethod
from functools import cache
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.interpolate import CubicSpline
from scipy.special import expit, gammaincinv, ndtr, ndtri
from scipy.stats import qmc

from doselab.models.arrays import Floats, Ints
from doselab.models.designs.tables import TableDesign

NORMALS = 8  # the most that one row may use


class PopulationDesign(TableDesign):
    """The curve is `mean` averaged over a Sobol population, which errs far less than a random one."""

    effect: float = 1.0  # 0 leaves the dose without effect on any row
    textbook: ClassVar[bool]  # whether the usual regression, linear in dose and covariates, is exactly right
    by: ClassVar[str]  # the covariate whose groups' curves are of interest
    sobol_points: ClassVar[int] = 2**17

    @abstractmethod
    def population(self, z: Floats) -> pd.DataFrame:
        """Rows without outcomes, one for each column of independent standard normals."""

    @abstractmethod
    def mean(self, table: pd.DataFrame, t: Floats) -> Floats:
        """Each row's expected outcome, were it given its dose in `t`."""

    def average(self, table: pd.DataFrame, doses: Floats) -> Floats:
        """The curve of the rows in `table`."""
        weights = table[self.roles["exposure"]].to_numpy() if "exposure" in self.roles else None
        return np.array([np.average(self.mean(table, np.full(len(table), t)), None, weights) for t in doses])

    def curve(self, t: Floats) -> Floats:
        t, spline = np.asarray(t, dtype=float), _spline(type(self), self.effect)
        values = np.array(spline(t))
        beyond = (t < spline.x[0]) | (t > spline.x[-1])
        if beyond.any():
            values[beyond] = self.average(_sobol_population(self), t[beyond])
        return values


def _sobol_population(design: PopulationDesign) -> pd.DataFrame:
    points = qmc.Sobol(NORMALS, seed=0).random(design.sobol_points)
    return design.population(ndtri(points.T + 2.0**-31))  # the shift keeps every point off zero


@cache
def _spline(kind: type, effect: float) -> CubicSpline:
    design = kind(effect=effect)
    table = _sobol_population(design)
    doses = np.unique(np.quantile(table.dose, expit(np.linspace(-11, 11, 111)), method="nearest"))
    return CubicSpline(doses, design.average(table, doses))


class RateDesign(PopulationDesign):
    """Counts over an exposure; `mean` is the rate per unit of it."""

    @abstractmethod
    def counts(self, rng: Generator, exposure: Floats, rate: Floats) -> Ints: ...

    def table(self, rng: Generator) -> pd.DataFrame:
        table = self.population(rng.normal(size=(NORMALS, self.rows)))
        rate = self.mean(table, table.dose.to_numpy())
        return table.assign(outcome=self.counts(rng, table[self.roles["exposure"]].to_numpy(), rate))


class EventDesign(PopulationDesign):
    """Censored times to an event; `mean` is the risk by the horizon."""

    rounded: ClassVar[bool] = False  # whether events and exits are noted only at the end of a unit of time

    @abstractmethod
    def cumulative_hazard(self, table: pd.DataFrame, t: Floats, time: Floats) -> Floats: ...

    @abstractmethod
    def censoring(self, rng: Generator, table: pd.DataFrame) -> Floats:
        """When each row's follow-up would end without an event."""

    def mean(self, table: pd.DataFrame, t: Floats) -> Floats:
        horizon = np.full(len(table), float(self.roles["horizon"]))
        return np.asarray(-np.expm1(-self.cumulative_hazard(table, t, horizon)))

    def table(self, rng: Generator) -> pd.DataFrame:
        table = self.population(rng.normal(size=(NORMALS, self.rows)))
        dose, tolerated = table.dose.to_numpy(), rng.exponential(size=self.rows)
        end = np.ceil(self.censoring(rng, table)) if self.rounded else self.censoring(rng, table)
        seen = self.cumulative_hazard(table, dose, end) >= tolerated
        low, high = np.zeros(self.rows), end
        for _ in range(36):  # bisection, so that a hazard needs no inverse; censored rows stay at `end`
            middle = (low + high) / 2
            passed = self.cumulative_hazard(table, dose, middle) >= tolerated
            low, high = np.where(passed, low, middle), np.where(passed, middle, high)
        follow_up = np.ceil(high) if self.rounded else high
        return table.assign(outcome=seen.astype(int), **{self.roles["follow_up"]: follow_up})


class PanelDesign(PopulationDesign):
    """Units seen over periods; `mean` is given the unit's and the period's levels."""

    periods: ClassVar[int]
    coverage: ClassVar[float] = 1.0  # about what share of periods a unit is seen in
    persistence: ClassVar[tuple[float, ...]]  # each normal's autocorrelation; 1 is constant within a unit
    error_persistence: ClassVar[float]

    @abstractmethod
    def records(self, z: Floats, period: Ints) -> pd.DataFrame:
        """Rows without outcomes. Those not seen are dropped, and the others keep their index."""

    @abstractmethod
    def outcomes(self, rng: Generator, table: pd.DataFrame, mean: Floats, error: Floats) -> Floats | Ints:
        """Outcomes about `mean`, given a serially correlated standard normal error."""

    def population(self, z: Floats) -> pd.DataFrame:
        # The normals are stationary, so a row's law does not depend on their persistence.
        return self.records(z[1 : 1 + len(self.persistence)], (ndtr(z[0]) * self.periods).astype(int))

    def table(self, rng: Generator) -> pd.DataFrame:
        units = int(self.rows // (self.periods * self.coverage))
        kept = np.array([*self.persistence, self.error_persistence])[:, None]
        paths = rng.normal(size=(len(kept), units, self.periods))
        for step in range(1, self.periods):
            paths[..., step] = kept * paths[..., step - 1] + np.sqrt(1 - kept**2) * paths[..., step]
        z = paths.reshape(len(kept), -1)
        unit, period = np.divmod(np.arange(units * self.periods), self.periods)
        table = self.records(z[:-1], period)
        table.insert(0, self.roles["fixed_effects"][0], 1 + unit[table.index])
        outcome = self.outcomes(rng, table, self.mean(table, table.dose.to_numpy()), z[-1, table.index])
        return table.assign(outcome=outcome).reset_index(drop=True)


def as_uniform(z: Floats, low: float, high: float) -> Floats:
    return np.asarray(low + (high - low) * ndtr(z))


def as_gamma(z: Floats, shape: float) -> Floats:
    """Gamma variates of mean 1."""
    return np.asarray(gammaincinv(shape, ndtr(z)) / shape)


def as_flag(z: Floats, share: float | Floats) -> Ints:
    """1 for the highest `share` of a standard normal."""
    return np.asarray(ndtr(-z) < share, dtype=int)


def as_label(z: Floats, **shares: float) -> pd.Series:
    """The labels in order, from the lowest z to the highest."""
    cuts = np.cumsum(list(shares.values()))[:-1]
    return pd.Series(np.array(list(shares))[np.searchsorted(cuts, ndtr(z))])


def hinge(x: Floats, width: float) -> Floats:
    """max(x, 0), with the corner rounded over about `width`."""
    return np.asarray(width * np.logaddexp(0, x / width))
