"""A rehearsal on the user's own covariates and doses, with a planted curve."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, InstanceOf, PrivateAttr
from scipy.special import expit, logit

from doselab.models.arrays import Floats, weighted_sd
from doselab.models.data.folds import assign_folds, splits
from doselab.models.data.sample import Sample
from doselab.models.designs.base import Design, Draw
from doselab.models.diagnostics.scorer import scored_doses
from doselab.models.errors import InputError
from doselab.models.learners.additive import covariate_terms, dose_terms
from doselab.models.missing.imputation import imputed_once
from doselab.models.runtime.caching import weak_cache
from doselab.models.runtime.progress import stage

TRAINING_ROWS = 20_000
RISK_LIMITS = (0.001, 0.999)

# Each spans about 1 while its argument goes from 0 to 1.
SHAPES: dict[str, Callable[[Floats], Floats]] = {
    "flat": np.zeros_like,
    "linear": lambda position: position,
    "saturating": lambda position: np.tanh(3 * position),
    "hump": lambda position: np.exp(-(((position - 0.5) / 0.25) ** 2)),
    "step": lambda position: expit(20 * (position - 0.5)),
}


@dataclass(frozen=True, eq=False)
class _Background:
    """What the real outcome holds apart from the effect of the dose."""

    rows: Sample  # the observed ones, imputed once
    confounding: Floats  # g(xᵢ), with mean 0
    residuals: Floats


class Rehearsal(Design):
    """Y = level + `effect` × sd(Y) × `curve`(T) + `confounding` × g(X) + noise.

    g is fitted to the real outcome. The noise is that fit's held-out residuals, with a random sign for each
    cluster, which keeps their spread, tails and correlation. A binary outcome is drawn from a risk instead,
    with the curve added to its log odds.
    """

    sample: InstanceOf[Sample] = Field(exclude=True, repr=False)
    curve: Literal["flat", "linear", "saturating", "hump", "step"] = "saturating"
    effect: float = 0.5
    confounding: Annotated[float, Field(ge=0)] = 1.0
    _background: _Background = PrivateAttr()

    def model_post_init(self, context: Any, /) -> None:
        if self.sample.roles.outcome is None:
            raise InputError(
                "A rehearsal fits its confounding to the outcome, so it needs an outcome column."
            )
        # Fitted here, so that it travels to the workers with the design.
        self._background = _fit_background(self.sample)

    def draw(self, seed: int) -> Draw:
        sample, random = self._background.rows, np.random.default_rng(seed)
        doses = scored_doses(sample)
        level, spread = (
            np.average(sample.outcome, weights=sample.weights),
            weighted_sd(sample.outcome, sample.weights),
        )
        untreated = level + self.confounding * self._background.confounding

        def expected(at: Any) -> Floats:
            planted = self.effect * SHAPES[self.curve]((at - doses[0]) / (doses[-1] - doses[0]))
            if sample.binary_outcome:
                return np.asarray(expit(logit(untreated.clip(*RISK_LIMITS)) + planted / spread))
            return np.asarray(untreated + planted * spread)

        def fresh() -> Sample:
            means = expected(sample.dose)
            if sample.binary_outcome:
                return replace(sample, outcome=(random.random(len(sample)) < means).astype(float))
            signs = random.choice([-1.0, 1.0], sample.clusters.max() + 1)[sample.clusters]
            return replace(sample, outcome=means + signs * self._background.residuals)

        def truth(at: Floats) -> Floats:
            return np.array([np.average(expected(dose), weights=sample.weights) for dose in at])

        return Draw(sample=fresh(), test=fresh(), doses=doses, truth=truth)


@weak_cache
def _fit_background(sample: Sample) -> _Background:
    """Ridge regression and then shallow trees, on five folds. It is no estimator's own model."""
    from lightgbm import LGBMRegressor
    from sklearn.linear_model import RidgeCV

    sample = replace(imputed_once(sample, 0).observed_rows(), wild_rows=())
    doses = dose_terms(sample)
    terms = np.hstack([doses, *covariate_terms(sample)])
    folds, random = list(splits(assign_folds(sample, 5, 0))), np.random.default_rng(0)
    confounding, residuals = np.zeros(len(sample)), np.empty(len(sample))
    with stage("Fitting the rehearsal's confounding", len(folds)) as advance:
        for train, test in folds:
            rows = random.permutation(train)[:TRAINING_ROWS]
            ridge = RidgeCV(np.logspace(-1, 5, 13)).fit(
                terms[rows], sample.outcome[rows], sample.weights[rows]
            )
            left = sample.outcome - ridge.predict(terms)
            trees = LGBMRegressor(num_leaves=6, learning_rate=0.03, n_jobs=1, random_state=0, verbose=-1)
            bends = trees.fit(sample.design[rows], left[rows], sample.weights[rows]).booster_.predict(
                sample.design
            )
            width = doses.shape[1]
            confounding += (terms[:, width:] @ ridge.coef_[width:] + bends) / len(folds)
            residuals[test] = (left - bends)[test]
            advance(1)
    return _Background(sample, confounding - np.average(confounding, weights=sample.weights), residuals)
