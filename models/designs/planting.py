"""Outcomes of the same kind as a real table's, around planted means."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.special import expit, logit

from doselab.models.arrays import Floats, excess_variance, weighted_sd
from doselab.models.data.sample import Sample
from doselab.models.families.kinds import family_of

RISK_LIMITS = (0.001, 0.999)
LEAST_RATE = 0.05  # of the mean


@dataclass(frozen=True, eq=False)
class Planter:
    rows: Sample  # the observed ones, with no gaps
    level: float  # the real mean
    residuals: Floats  # held out

    def means(self, untreated: Floats, planted: Floats) -> Floats:
        """`planted` is in SDs of the outcome, or for a rate in the logarithm of its ratio."""
        rows = self.rows
        if rows.exposure is not None:
            untreated = np.maximum(untreated, LEAST_RATE * self.level)
            if self._is_trials:
                return np.asarray(expit(logit(np.minimum(untreated, RISK_LIMITS[1])) + planted))
            return np.asarray(untreated * np.exp(planted))
        spread = weighted_sd(rows.outcome, rows.weights)
        if rows.binary_outcome:
            return np.asarray(expit(logit(untreated.clip(*RISK_LIMITS)) + planted / spread))
        return np.asarray(untreated + planted * spread)

    def draw(self, means: Floats, random: Generator) -> Sample:
        rows = self.rows
        if rows.exposure is not None:
            return replace(rows, outcome=self._counts(means, rows.exposure, random) / rows.exposure)
        if rows.follow_up is not None:
            return self._spells(means, rows.follow_up, random)
        if rows.binary_outcome:
            return replace(rows, outcome=(random.random(len(rows)) < means).astype(float))
        signs = random.choice([-1.0, 1.0], rows.clusters.max() + 1)[rows.clusters]
        return replace(rows, outcome=means + signs * self.residuals)

    @property
    def _is_trials(self) -> bool:
        return family_of(self.rows).limits[1] == 1

    def _counts(self, rates: Floats, exposure: Floats, random: Generator) -> Floats:
        """Binomial, or negative binomial with the real table's overdispersion."""
        if self._is_trials:
            return np.asarray(random.binomial(exposure.astype(int), rates), float)
        expected = exposure * np.maximum(self.rows.outcome - self.residuals, LEAST_RATE * self.level)
        excess = max(excess_variance(exposure * self.rows.outcome, expected), 1e-9)
        return np.asarray(
            random.poisson(exposure * rates * random.gamma(1 / excess, excess, len(rates))), float
        )

    def _spells(self, risks: Floats, times: Floats, random: Generator) -> Sample:
        """Exponential times. A row is lost when it really was, or if it had the event, with a later one."""
        rows, horizon = self.rows, self.rows.roles.horizon[-1]
        exits = np.append(np.sort(times[rows.outcome == 0]), np.inf)
        later = exits[random.integers(np.searchsorted(exits, times), len(exits))]
        ends = np.minimum(np.where(rows.outcome == 0, times, later), horizon)
        event_times = horizon * random.exponential(size=len(rows)) / -np.log1p(-risks)
        return replace(rows, outcome=1.0 * (event_times <= ends), follow_up=np.minimum(event_times, ends))
