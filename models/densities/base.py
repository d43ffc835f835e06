"""What every density of the dose given the covariates, the generalized propensity score, provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

from doselab.models.arrays import Floats
from doselab.models.options import Options
from doselab.models.sample import Sample
from doselab.models.tuning import Search


class FittedDensity(ABC):
    """r(t, x): a probability at each of the sample's atoms, and a density per unit of dose elsewhere."""

    name: str
    tuned: Mapping[str, Any] = MappingProxyType({})  # recorded as the run's parameters
    searches: Sequence[Search] = ()

    @abstractmethod
    def at(self, rows: Sample) -> Floats:
        """r(tᵢ, xᵢ) for each row. The rows may be new, or the training rows themselves."""

    @abstractmethod
    def matrix(self, doses: Floats, rows: Sample) -> Floats:
        """r(t, xᵢ) with a line for each row and a column for each dose."""

    @abstractmethod
    def refit(self, sample: Sample) -> "FittedDensity":
        """A new fit to a fold or a resample, with the tuned settings held fixed."""


class Density(Options, ABC):
    """A family of densities, and its settings."""

    @abstractmethod
    def fit(self, sample: Sample, seed: int) -> FittedDensity:
        """Tune and fit. Raises `InputError` when the family cannot describe these doses."""
