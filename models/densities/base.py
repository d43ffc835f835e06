"""What every density of the dose given the covariates, the generalized propensity score, provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from doselab.models.arrays import Floats
from doselab.models.data.sample import Sample
from doselab.models.options import Options
from doselab.models.runtime.tuning import Search

MARGINAL_ROWS = 5_000


class FittedDensity(ABC):
    """r(t, x): a probability at each of the sample's atoms, and a density per unit of dose elsewhere."""

    name: str
    tuned: Mapping[str, Any] = MappingProxyType({})  # recorded as the run's parameters
    searches: Sequence[Search] = ()

    @abstractmethod
    def at(self, rows: Sample) -> Floats:
        """(rows,): r(tᵢ, xᵢ). The rows may be new, or the training rows themselves."""

    @abstractmethod
    def matrix(self, doses: Floats, rows: Sample) -> Floats:
        """(rows, doses): r(t, xᵢ)."""

    @abstractmethod
    def refit(self, sample: Sample) -> "FittedDensity":
        """A new fit to a fold or a resample, with the tuned settings held fixed."""

    def marginal(self, sample: Sample) -> Floats:
        """f(tᵢ), the density of each training row's dose with the covariates averaged out."""
        smooth = sample.dose[~sample.on_atom]
        if not len(smooth):
            smooth = sample.dose
        grid = np.union1d(
            np.quantile(smooth, np.linspace(0, 1, 65)), np.linspace(smooth.min(), smooth.max(), 65)
        )
        grid, rows = grid[~np.isin(grid, sample.atoms)], sample.at_most(MARGINAL_ROWS, 0)
        average = rows.weights @ self.matrix(np.concatenate([grid, sample.atoms]), rows) / len(rows)
        values = np.interp(sample.dose, grid, average[: len(grid)]) if len(grid) else np.empty(len(sample))
        for atom, mass in zip(sample.atoms, average[len(grid) :], strict=True):
            values[sample.dose == atom] = mass
        return values


class BroadcastDensity(FittedDensity):
    """A density whose one formula serves both `at` and `matrix`."""

    def at(self, rows: Sample) -> Floats:
        return self._evaluate(rows.dose[:, None], rows)[:, 0]

    def matrix(self, doses: Floats, rows: Sample) -> Floats:
        return self._evaluate(doses[None, :], rows)

    @abstractmethod
    def _evaluate(self, doses: Floats, rows: Sample) -> Floats:
        """(rows, 1) from `doses` of shape (rows, 1), or (rows, doses) from (1, doses)."""


class Density(Options, ABC):
    """A family of densities, and its settings."""

    @abstractmethod
    def fit(self, sample: Sample, seed: int) -> FittedDensity:
        """Tune and fit. Raises `InputError` when the family cannot describe these doses."""
