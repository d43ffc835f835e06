"""The correction for rows that lack a dose or an outcome.

Write R = 1 for a row that has both, and π(x) = P(R = 1 | x). Weighted by 1 / π, the observed rows have the
covariates of all rows, and the density r(t | x, R = 1) of their own doses. So the usual estimators apply, if
R is unrelated to the outcome given the dose and the covariates. `dr` averages its outcome model over all
rows, and has 1 / π in its weights, so it needs either that model or both of r and π.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from doselab.models.arrays import Floats
from doselab.models.data.sample import Sample
from doselab.models.densities.boosted import FITTING_ROWS, TUNING_ROWS, BoostedLogistic

LEAST_UNOBSERVED = 10  # fewer rows cannot show who goes missing
LEAST_CHANCE = 0.01


@dataclass(frozen=True, eq=False)
class Observation:
    """A model of π, or none where every row is as likely to be observed."""

    chance: BoostedLogistic | None = None

    @classmethod
    def fit(cls, rows: Sample, seed: int) -> Self:
        if np.count_nonzero(~rows.observed) < LEAST_UNOBSERVED:
            return cls()
        return cls(BoostedLogistic.tune(_flagged(rows).at_most(TUNING_ROWS, seed), 1.0, seed)).refit(rows)

    def refit(self, rows: Sample) -> Self:
        return replace(
            self, chance=self.chance and self.chance.refit(_flagged(rows).at_most(FITTING_ROWS, 0))
        )

    def chances(self, rows: Sample) -> Floats:
        """(rows,): π(xᵢ)."""
        return np.ones(len(rows)) if self.chance is None else self.chance(rows)

    def weights(self, observed: Sample) -> Floats:
        """(rows,): 1 / π(xᵢ), scaled to a weighted mean of 1."""
        inverse = 1 / np.maximum(self.chances(observed), LEAST_CHANCE)
        return np.asarray(inverse / np.average(inverse, weights=observed.weights))


def _flagged(rows: Sample) -> Sample:
    """With R in place of the dose, so that R = 1 can be modelled as an atom is."""
    return replace(rows, dose=rows.observed.astype(float), atoms=())
