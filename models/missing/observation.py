"""The correction for rows that lack a dose or an outcome.

Write R = 1 for a row that has both. The treatment "dose t, and observed" has the propensity score

    r(t | x, R = 1) · π(x),    π(x) = P(R = 1 | x),

so with it in place of the GPS, and all rows as the population, every estimator gives the curve of all rows.
That needs R to be unrelated to the outcome, given the dose and the covariates. `dr` stays doubly robust.
"""

from copy import copy
from dataclasses import replace

import numpy as np

from doselab.models.arrays import Floats
from doselab.models.data.sample import Sample
from doselab.models.densities.base import Density, FittedDensity
from doselab.models.densities.boosted import FITTING_ROWS, TUNING_ROWS, BoostedLogistic

LEAST_CHANCE = 0.01


def fit_density(density: Density, rows: Sample, seed: int) -> FittedDensity:
    """The density of the observed rows, corrected if there are others."""
    fitted = density.fit(rows.observed_rows(), seed)
    if rows.observed.all():
        return fitted
    flagged = _flagged(rows)
    return _AmongObserved(
        fitted, BoostedLogistic.tune(flagged.at_most(TUNING_ROWS, seed), 1.0, seed), flagged
    )


class _AmongObserved(FittedDensity):
    def __init__(self, density: FittedDensity, chance: BoostedLogistic, flagged: Sample) -> None:
        self._density, self._chance = density, chance.refit(flagged.at_most(FITTING_ROWS, 0))
        self._share = float(np.average(flagged.dose, weights=flagged.weights))
        self.name, self.tuned, self.searches = density.name, density.tuned, density.searches

    @property
    def of_dose(self) -> FittedDensity:
        return self._density

    def observed_ratio(self, rows: Sample) -> Floats:
        return np.maximum(self._chance(rows), LEAST_CHANCE) / self._share

    def at(self, rows: Sample) -> Floats:
        return self._density.at(rows) * self.observed_ratio(rows)

    def matrix(self, doses: Floats, rows: Sample) -> Floats:
        return self._density.matrix(doses, rows) * self.observed_ratio(rows)[:, None]

    def marginal(self, sample: Sample) -> Floats:
        return self._density.marginal(sample)

    def refit(self, sample: Sample) -> FittedDensity:
        """Observed rows alone say nothing of π, and leave it as it is."""
        density = self._density.refit(sample.observed_rows())
        if not sample.observed.all():
            return _AmongObserved(density, self._chance, _flagged(sample))
        other = copy(self)
        other._density = density
        return other


def _flagged(rows: Sample) -> Sample:
    """With R in place of the dose, so that R = 1 can be modelled as an atom is."""
    return replace(rows, dose=rows.observed.astype(float), atoms=())
