"""The default estimator: doubly robust and cross-fitted."""

from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from doselab.models.arrays import Floats, child_seed
from doselab.models.data.folds import splits
from doselab.models.errors import InputError
from doselab.models.estimators.base import Estimator, Fit
from doselab.models.estimators.dr.blind_spots import blind_covariance
from doselab.models.estimators.dr.scores import alternatives, unshrunk
from doselab.models.estimators.dr.surface import InfluenceSurface
from doselab.models.estimators.problem import Problem
from doselab.models.families.kinds import FamilyName
from doselab.models.inference.scores import Scores
from doselab.models.learners.outcome import OutcomeModel, fit_outcome
from doselab.models.learners.specification import Learner, make_learner
from doselab.models.runtime.threads import batch_threads

DENSITY_ROWS = 100_000  # the most that a fold's density is fitted on


class DoublyRobust(Estimator):
    """θ(t) = E[μ(t, X)] + E[w · (Y − μ(T, X)) | T = t], with w = f(T) / r(T, X) (Kennedy et al. 2017).

    It is consistent when either the outcome model μ or the density r is right. The `linear` outcome model
    takes the covariates as they are, with no curves and no interactions. `family` sets its link.
    """

    outcome_model: Literal["flexible", "linear"] = "flexible"
    learner: Learner = None
    family: FamilyName = "auto"

    absorbs_levels = True

    @model_validator(mode="after")
    def _check_one_model(self) -> Self:
        if self.learner is not None and self.outcome_model != "flexible":
            raise InputError("A learner is the outcome model, so leave out outcome_model.")
        return self

    def fit(self, problem: Problem) -> Fit:
        surface = corrected(self._outcome_model(problem), problem)
        with batch_threads():
            fit = read_curve(surface)
        surface.forget()
        return fit

    def _outcome_model(self, problem: Problem) -> OutcomeModel:
        sample, seed = problem.sample, child_seed(problem.seed, "outcome")
        if self.learner is None:
            return fit_outcome(sample, seed, problem.nodes, self.outcome_model == "flexible", self.family)
        from doselab.models.learners.outcome.custom import fit_learner

        return fit_learner(
            make_learner(self.learner), sample, problem.folds(), seed, problem.nodes, self.family
        )


def corrected(model: OutcomeModel, problem: Problem) -> InfluenceSurface:
    weights = _cross_fitted_weights(problem)
    with batch_threads():
        return InfluenceSurface(model, weights, problem.target)


def read_curve(fit: InfluenceSurface) -> Fit:
    """The surface's average at each node, its average slope and its scores, in the outcome's units."""
    average, link, scale = fit.curve, fit.surface.link, fit.surface.scale
    shapes, shares = alternatives(scale)
    (by_nodes, by_score), size = unshrunk(fit, shapes), len(scale.nodes)
    scores, of_nodes = (
        by_nodes @ average.values + by_score @ fit.residuals.score,
        np.vstack([np.eye(size), by_nodes]),
    )
    [(covariance, freedom)] = fit.uncertainties(
        [fit.of_curve(of_nodes, np.pad(by_score, ((size, 0), (0, 0))))]
    )
    # The blind spots bear on the curve and its slope. The test's null, no effect, has none.
    blind = blind_covariance(fit, average)
    covariance[: size + 1, : size + 1] += of_nodes[: size + 1] @ blind @ of_nodes[: size + 1].T
    covariance *= link.unit**2
    correction = link.unit * average.slopes * fit.correction.bias
    return Fit(
        values=link.in_outcome_units(average.values),
        predict=fit.surface.predict,
        covariance=covariance[:size, :size],
        degrees_of_freedom=1 / float(scale.shares @ (1 / freedom[:size])),
        scores=Scores(link.unit * scores, covariance[size:, size:], freedom[size:], shares),
        surfaces=[fit],
        balancing_weights=fit.balancing,
        tuned={
            "link": link.name,
            "terms": len(fit.posterior.model.variances),
            "correction_size": float(np.sqrt(scale.shares @ correction**2)),
        },
    )


def _cross_fitted_weights(problem: Problem) -> Floats:
    """Stabilised weights, each from a density fitted without its row's fold."""
    sample, gps = problem.sample, np.empty(len(problem.sample))
    for train, test in splits(problem.folds()):
        density = problem.density.refit(sample.take(train).at_most(DENSITY_ROWS, problem.seed))
        gps[test] = density.at(sample.take(test))
    return problem.balancing_weights(gps)
