"""What every curve estimator provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from doselab.models.arrays import Floats
from doselab.models.options import Options
from doselab.models.problem import Problem
from doselab.models.sample import Sample
from doselab.models.tuning import Search


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit:
    """An estimator's answer to one problem. It must pickle, to reach other workers."""

    values: Floats  # the curve at the problem's nodes
    predict: Callable[[Sample], Floats]  # the expected outcome of rows at their own doses
    tuned: Mapping[str, Any] = field(default_factory=dict)  # recorded as the run's parameters
    searches: Sequence[Search] = ()
    state: Any = None  # whatever else `refit` needs
    covariance: Floats | None = None  # None leaves the intervals to resampling
    degrees_of_freedom: float | None = None  # of that covariance
    band_margin: float = 1.0  # widens the band beyond what that covariance asks
    balancing_weights: Floats | None = None  # per row, when the estimator reweights them


class Estimator(Options, ABC):
    """A way to estimate the curve, and its settings."""

    uses_population: ClassVar[bool] = True  # whether it can give the curve of other covariate rows
    adjusts: ClassVar[bool] = True  # whether it reads the covariates or the density at all

    @abstractmethod
    def fit(self, problem: Problem) -> Fit:
        """Tune and fit."""

    def refit(self, problems: Sequence[Problem], tuned: Fit) -> list[Fit]:
        """Fit folds or resamples with the settings of `tuned` held fixed. No fit may depend on another."""
        return [self.fit(problem) for problem in problems]
