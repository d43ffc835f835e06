"""The default estimator: doubly robust and cross-fitted."""

from typing import Literal

import numpy as np

from doselab.models.arrays import Floats, child_seed
from doselab.models.data.folds import splits
from doselab.models.estimators.base import Estimator, Fit
from doselab.models.estimators.dr.allowances import with_allowances
from doselab.models.estimators.dr.estimate import estimate
from doselab.models.estimators.dr.pieces import Pieces
from doselab.models.estimators.dr.solution import Solution
from doselab.models.estimators.problem import Problem
from doselab.models.learners.outcome import fit_outcome

# The covariance spreads bias over all doses, but a band fails at the one dose where it is worst.
BAND_MARGIN = 1.15
DENSITY_ROWS = 100_000  # the most that a fold's density is fitted on


class DoublyRobust(Estimator):
    """θ(t) = E[μ(t, X)] + E[w · (Y − μ(T, X)) | T = t], with w = f(T) / r(T, X) (Kennedy et al. 2017).

    It is consistent when either the outcome model μ or the density r is right. The `linear` outcome model
    takes the covariates as they are, with no curves and no interactions.
    """

    outcome_model: Literal["flexible", "linear"] = "flexible"

    def fit(self, problem: Problem) -> Fit:
        sample, seed = problem.sample, child_seed(problem.seed, "outcome")
        model = fit_outcome(sample, seed, problem.nodes, self.outcome_model == "flexible")
        balancing = _cross_fitted_weights(problem)
        result = estimate(Solution(Pieces(model, sample)), balancing, problem.target)
        return Fit(
            values=result.values,
            predict=model.predict,
            covariance=with_allowances(result.covariance, result.values, model, problem),
            degrees_of_freedom=result.degrees_of_freedom,
            band_margin=BAND_MARGIN,
            balancing_weights=balancing,
            tuned={
                "link": model.link.name,
                "terms": len(model.coefficients),
                "correction_size": float(np.sqrt(model.scale.shares @ result.correction**2)),
            },
        )


def _cross_fitted_weights(problem: Problem) -> Floats:
    """Stabilised weights, each from a density fitted without its row's fold."""
    sample, gps = problem.sample, np.empty(len(problem.sample))
    for train, test in splits(problem.folds()):
        density = problem.density.refit(sample.take(train).at_most(DENSITY_ROWS, problem.seed))
        gps[test] = density.at(sample.take(test))
    return problem.stabilised_weights(gps)
