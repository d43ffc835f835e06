"""Distributions of the dose given the covariates."""

from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.random import Generator
from scipy.special import expit, logit

from doselab.models.arrays import Floats

ScipyLaw: TypeAlias = Any  # a frozen distribution, for which SciPy publishes no type


class OwnLaw(Protocol):
    """A distribution for each row. `pdf` is a probability at a point mass, and a density elsewhere."""

    def rvs(self, *, size: int, random_state: Generator) -> Floats: ...

    def pdf(self, doses: Floats, /) -> Floats: ...


Law: TypeAlias = OwnLaw | ScipyLaw


@dataclass(frozen=True)
class Censored:
    """`latent`, with whatever falls beyond `low` or `high` moved onto that limit."""

    latent: ScipyLaw
    low: float = 0.0
    high: float = np.inf

    def rvs(self, *, size: int, random_state: Generator) -> Floats:
        doses: Floats = self.latent.rvs(size=size, random_state=random_state)
        return doses.clip(self.low, self.high)

    def pdf(self, doses: Floats, /) -> Floats:
        return np.asarray(
            np.select(
                [doses == self.low, doses == self.high, (doses > self.low) & (doses < self.high)],
                [self.latent.cdf(self.low), self.latent.sf(self.high), self.latent.pdf(doses)],
            )
        )


@dataclass(frozen=True)
class Squashed:
    """The inverse logit of `latent`."""

    latent: Law

    def rvs(self, *, size: int, random_state: Generator) -> Floats:
        return np.asarray(expit(self.latent.rvs(size=size, random_state=random_state)))

    def pdf(self, doses: Floats, /) -> Floats:
        inside = (doses > 0) & (doses < 1)
        shares = np.where(inside, doses, 0.5)
        return np.where(inside, self.latent.pdf(logit(shares)) / (shares * (1 - shares)), 0.0)


@dataclass(frozen=True)
class Hurdle:
    """Zero, or with probability `treated` a draw from `positive`."""

    treated: Floats
    positive: Law

    def rvs(self, *, size: int, random_state: Generator) -> Floats:
        amounts = self.positive.rvs(size=size, random_state=random_state)
        return np.where(random_state.random(size) < self.treated, amounts, 0.0)

    def pdf(self, doses: Floats, /) -> Floats:
        return np.where(doses == 0, 1 - self.treated, self.treated * self.positive.pdf(doses))


@dataclass(frozen=True)
class Rounded:
    """`latent` at the nearest whole number from 0 to `top`, whose mass covers the doses that round to it."""

    latent: ScipyLaw
    top: int

    def rvs(self, *, size: int, random_state: Generator) -> Floats:
        doses: Floats = self.latent.rvs(size=size, random_state=random_state)
        return doses.clip(0, self.top).round()

    def pdf(self, doses: Floats, /) -> Floats:
        levels = doses.round()
        upper = self.latent.cdf(np.where(levels == self.top, np.inf, levels + 0.5))
        lower = self.latent.cdf(np.where(levels == 0, -np.inf, levels - 0.5))
        return np.where((levels >= 0) & (levels <= self.top), upper - lower, 0.0)
