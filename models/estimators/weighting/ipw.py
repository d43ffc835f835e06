"""A marginal structural model: the outcome against the dose, weighted to be independent of the covariates."""

from typing import Literal

from doselab.models.arrays import Floats
from doselab.models.estimators.problem import Problem
from doselab.models.estimators.weighting.dose_regression import DoseRegression


class Ipw(DoseRegression):
    """Stabilised weights f(t) / r(t, x) (Robins, Hernán and Brumback 2000), or entropy-balancing ones."""

    weighting: Literal["stabilised", "entropy"] = "stabilised"

    def balancing_weights(self, problem: Problem) -> Floats:
        if self.weighting == "entropy":
            from doselab.models.estimators.weighting.entropy_balancing import entropy_weights

            base = problem.observation_weights
            return base * entropy_weights(problem.sample.take(slice(None), base))
        return problem.stabilised_weights(problem.gps)
