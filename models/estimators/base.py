"""What every curve estimator provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from doselab.models.arrays import Floats
from doselab.models.data.roles import Roles
from doselab.models.data.sample import Sample
from doselab.models.errors import InputError
from doselab.models.estimators.problem import Problem
from doselab.models.inference.scores import Scores
from doselab.models.options import Options
from doselab.models.runtime.tuning import Search

if TYPE_CHECKING:
    from doselab.models.estimators.dr.surface import InfluenceSurface

Adjustment = Literal["model", "weights", "nothing"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit:
    """An estimator's answer to one problem."""

    values: Floats  # (nodes,): the curve
    predict: Callable[[Sample], Floats]  # the expected outcome of rows at their own doses
    tuned: Mapping[str, Any] = field(default_factory=dict)  # recorded as the run's parameters
    searches: Sequence[Search] = ()
    hyperparameters: Any = None  # all that `refit` holds fixed; it must pickle, to reach the workers
    covariance: Floats | None = None  # (nodes, nodes); None leaves the intervals to resampling
    degrees_of_freedom: float | None = None  # of that covariance
    scores: Scores | None = None  # None leaves the slope and the flat test to the curve itself
    surfaces: Sequence["InfluenceSurface"] = ()  # whose average is the curve: one for each imputation
    balancing_weights: Floats | None = None  # (rows,), when the estimator reweights them


class Estimator(Options, ABC):
    """A way to estimate the curve, and its settings."""

    # What removes the confounding. Only an outcome model can give the curve of other covariate rows.
    adjusts_by: ClassVar[Adjustment] = "model"
    absorbs_levels: ClassVar[bool] = False

    def check_roles(self, name: str, roles: Roles) -> None:
        if roles.fixed_effects and self.adjusts_by != "nothing" and not self.absorbs_levels:
            raise InputError(f"The estimator {name!r} cannot honour `fixed_effects`. Use 'dr'.")

    @abstractmethod
    def fit(self, problem: Problem) -> Fit:
        """Tune and fit."""

    def refit(self, problems: Sequence[Problem], hyperparameters: Any) -> list[Fit]:
        """Fit folds or resamples with an earlier fit's hyperparameters. No fit may depend on another."""
        return [self.fit(problem) for problem in problems]
