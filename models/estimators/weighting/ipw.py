"""A marginal structural model: the outcome against the dose, weighted to be independent of the covariates."""

from typing import Literal

from doselab.models.arrays import Floats, capped
from doselab.models.estimators.problem import Problem
from doselab.models.estimators.weighting.dose_regression import DoseRegression


class Ipw(DoseRegression):
    """Stabilised weights f(t) / r(t, x) (Robins, Hernán and Brumback 2000), or entropy-balancing ones."""

    weighting: Literal["stabilised", "entropy"] = "stabilised"

    def balancing_weights(self, problem: Problem) -> Floats:
        if self.weighting == "entropy":
            from doselab.models.estimators.weighting.entropy_balancing import entropy_weights

            base = 1 / problem.density.observed_ratio(problem.sample)
            return base * entropy_weights(problem.sample.take(slice(None), base))
        return capped(problem.density.marginal(problem.sample) / problem.gps)
