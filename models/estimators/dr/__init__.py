"""The default estimator: doubly robust and cross-fitted."""

from typing import Literal

import numpy as np

from doselab.models.arrays import Floats, capped, child_seed
from doselab.models.estimators.base import Estimator, Fit
from doselab.models.estimators.dr.estimate import estimate
from doselab.models.estimators.dr.solution import Solution
from doselab.models.folds import splits
from doselab.models.outcome import fit_outcome
from doselab.models.problem import Problem

DENSITY_ROWS = 50_000


class DoublyRobust(Estimator):
    """θ(t) = E[μ(t, X)] + E[w · (Y − μ(T, X)) | T = t], with w = f(T) / r(T, X) (Kennedy et al. 2017).

    It is consistent when either the outcome model μ or the density r is right. The `linear` outcome model
    takes the covariates as they are, with no curves and no interactions.
    """

    outcome_model: Literal["flexible", "linear"] = "flexible"

    def fit(self, problem: Problem) -> Fit:
        seed = child_seed(problem.seed, "outcome")
        model = fit_outcome(problem.sample, seed, problem.nodes, self.outcome_model == "flexible")
        balancing = _cross_fitted_weights(problem)
        result = estimate(Solution(model, problem.sample), balancing, problem.population)
        return Fit(
            values=result.values,
            predict=model.predict,
            covariance=result.covariance,
            degrees_of_freedom=result.degrees_of_freedom,
            balancing_weights=balancing,
            state=result,
            tuned={"link": model.link.name, "terms": len(model.coefficients), "trees": model.uses_trees, "noise": model.noise * model.link.unit**2},
        )


def _cross_fitted_weights(problem: Problem) -> Floats:
    """Stabilised weights, each from a density fitted without its row's fold."""
    sample, gps = problem.sample, np.empty(len(problem.sample))
    for train, test in splits(problem.folds()):
        density = problem.density.refit(sample.take(train).at_most(DENSITY_ROWS, problem.seed))
        gps[test] = density.at(sample.take(test))
    return capped(problem.density.marginal(sample) / gps)
