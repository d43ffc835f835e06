"""A rehearsal on the user's own covariates and doses, with a planted curve."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field, InstanceOf, PrivateAttr
from scipy.special import expit

from doselab.models.arrays import Floats
from doselab.models.data.folds import assign_folds, splits
from doselab.models.data.sample import Sample
from doselab.models.designs.base import Design, Draw
from doselab.models.designs.planting import Planter
from doselab.models.diagnostics.scorer import scored_doses
from doselab.models.errors import InputError
from doselab.models.learners.additive import covariate_terms, dose_terms
from doselab.models.missing.imputation import imputed_once
from doselab.models.modelled import as_modelled
from doselab.models.panels.absorber import within_levels
from doselab.models.runtime.caching import weak_cache
from doselab.models.runtime.progress import stage

TRAINING_ROWS = 20_000

# Each spans about 1 while its argument goes from 0 to 1.
SHAPES: dict[str, Callable[[Floats], Floats]] = {
    "flat": np.zeros_like,
    "linear": lambda position: position,
    "saturating": lambda position: np.tanh(3 * position),
    "hump": lambda position: np.exp(-(((position - 0.5) / 0.25) ** 2)),
    "step": lambda position: expit(20 * (position - 0.5)),
}


class _Background(NamedTuple):
    """What the real outcome holds apart from the effect of the dose."""

    planter: Planter
    confounding: Floats  # g(xᵢ) and any levels, with mean 0


class Rehearsal(Design):
    """Y = level + `effect` × sd(Y) × `curve`(T) + `confounding` × g(X) + noise.

    g is fitted to the real outcome. The noise is that fit's held-out residuals, with a random sign for each
    cluster, which keeps their spread, tails and correlation. A binary outcome is drawn from a risk instead,
    with the curve added to its log odds. So are counts and times to an event, each by its own law.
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
        (planter, confounding), random = self._background, np.random.default_rng(seed)
        sample, untreated = planter.rows, planter.level + self.confounding * confounding
        doses = scored_doses(sample)

        def expected(at: Any) -> Floats:
            shape = SHAPES[self.curve]((at - doses[0]) / (doses[-1] - doses[0]))
            return planter.means(untreated, self.effect * shape)

        def truth(at: Floats) -> Floats:
            return np.array([np.average(expected(dose), weights=sample.weights) for dose in at])

        train, test = (planter.draw(expected(sample.dose), random) for _ in range(2))
        return Draw(sample=train, test=test, doses=doses, truth=truth)


@weak_cache
def _fit_background(sample: Sample) -> _Background:
    """Ridge regression and then shallow trees, on five folds. It is no estimator's own model."""
    from lightgbm import LGBMRegressor
    from sklearn.linear_model import RidgeCV

    given = replace(imputed_once(sample, 0).observed_rows(), wild_rows=())
    sample = as_modelled(given, 0)[-1]
    doses, within = dose_terms(sample), within_levels(sample.panel, sample.weights)
    plain = np.hstack([doses, *covariate_terms(sample)])
    terms, outcome = within(plain), within(sample.outcome)
    folds, random = list(splits(assign_folds(sample, 5, 0))), np.random.default_rng(0)
    confounding, residuals = np.zeros(len(sample)), np.empty(len(sample))
    with stage("Fitting the rehearsal's confounding", len(folds)) as advance:
        for train, test in folds:
            rows = random.permutation(train)[:TRAINING_ROWS]
            ridge = RidgeCV(np.logspace(-1, 5, 13)).fit(terms[rows], outcome[rows], sample.weights[rows])
            left = outcome - ridge.predict(terms)
            trees = LGBMRegressor(num_leaves=6, learning_rate=0.03, n_jobs=1, random_state=0, verbose=-1)
            bends = trees.fit(sample.design[rows], left[rows], sample.weights[rows]).booster_.predict(
                sample.design
            )
            width = doses.shape[1]
            levels = (sample.outcome - outcome) - (plain - terms) @ ridge.coef_
            confounding += (plain[:, width:] @ ridge.coef_[width:] + bends + levels) / len(folds)
            residuals[test] = (left - bends)[test]
            advance(1)
    planter = Planter(given, float(np.average(sample.outcome, weights=sample.weights)), residuals)
    return _Background(planter, confounding - np.average(confounding, weights=sample.weights))
