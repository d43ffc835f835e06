"""The paper's neural net on the dose and the GPS. PyTorch is imported at the first fit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from doselab.models.arrays import Floats, child_seed, effective_size
from doselab.models.errors import InputError
from doselab.models.estimators.base import Fit
from doselab.models.estimators.gps.binning import Bins, fold_rows, to_bins, validation_bins
from doselab.models.estimators.gps.model import GpsFeatures, GpsModel
from doselab.models.estimators.problem import Problem
from doselab.models.runtime.tuning import Search, search

if TYPE_CHECKING:
    from optuna import Trial

    from doselab.models.estimators.gps.nn.network import Network
    from doselab.models.estimators.gps.nn.training import Nets

DEFAULT_STEPS = {"levenberg_marquardt": 200, "gradient_descent": 100_000}
RESTARTS_AT_ONCE = 10

Units = Annotated[int, Field(ge=1, le=32)]


class Nn(GpsModel):
    """A tanh net with a linear output, He initialisation and full-batch training.

    Each restart is a trial, scored on the split's validation rows, or else on a fifth of the clusters; the
    winner then trains on with those. Levenberg-Marquardt finds the most probable weights under a normal
    prior of precision `weight_decay`, within `steps` steps. `gradient_descent` is the paper's literal method:
    exactly `steps` steps of size `learning_rate` down the plain squared error.
    """

    hidden: Annotated[tuple[Units, ...], Field(min_length=1, max_length=3)] = (4, 2)
    restarts: Annotated[int, Field(ge=1)] = 5
    optimiser: Literal["levenberg_marquardt", "gradient_descent"] = "levenberg_marquardt"
    steps: Annotated[int, Field(ge=1)] | None = None
    weight_decay: Annotated[float, Field(ge=0)] = 1.0
    learning_rate: Annotated[float, Field(gt=0)] = 0.01

    @model_validator(mode="after")
    def _check_installed(self) -> Self:
        if not (find_spec("torch") and find_spec("pytorch_lightning")):
            raise InputError(
                "nn needs torch and pytorch-lightning. Install them, or choose another estimator."
            )
        return self

    def fit(self, problem: Problem) -> Fit:
        features = GpsFeatures(problem, self)
        rows, every_row = features.training, to_bins(features.training)
        penalty = float(np.float32(self.weight_decay / effective_size(rows.weights)))
        if validation := validation_bins(features):
            study = self._tune(problem, every_row, validation, penalty)
            weights = np.array(study.best["weights"])
        else:
            training, held_out = (to_bins(rows, part) for part in fold_rows(features)[0])
            study = self._tune(problem, training, held_out, penalty)
            (weights,) = self._train([np.array(study.best["weights"])], [every_row], penalty).fitted
        fit, start = self._as_fit(features, weights), study.best["start"]
        return replace(fit, tuned={"start": start}, searches=[study], hyperparameters=(start, penalty))

    def refit(self, problems: Sequence[Problem], hyperparameters: tuple[int, float]) -> list[Fit]:
        """Each begins at the winner's random weights, since its fitted ones have seen the held-out rows."""
        start, penalty = hyperparameters
        features = [GpsFeatures(problem, self) for problem in problems]
        starts = [self._network.he_weights(start)] * len(problems)
        nets = self._train(starts, [to_bins(each.training) for each in features], penalty)
        return [self._as_fit(*pair) for pair in zip(features, nets.fitted, strict=True)]

    def _tune(self, problem: Problem, training: Bins, validation: Bins, penalty: float) -> Search:
        def objective(trials: Sequence[Trial]) -> list[float | None]:
            starts = [self._network.he_weights(trial.suggest_int("start", 0, 2**31 - 1)) for trial in trials]
            nets = self._train(starts, [training] * len(trials), penalty, validation)
            for trial, weights, steps in zip(trials, nets.fitted, nets.steps_taken.tolist(), strict=True):
                trial.set_user_attr("weights", np.nan_to_num(weights).tolist())
                trial.set_user_attr("steps", steps)
            return nets.losses()

        # Given outright, since a sampler would look for order among the seeds.
        first = [{"start": child_seed(problem.seed, "restart", number)} for number in range(self.restarts)]
        return search(
            "nn",
            objective,
            trials=self.restarts,
            seed=problem.seed,
            batch=RESTARTS_AT_ONCE,
            first=first,
            rows=problem.sample,
        )

    def _train(
        self, starts: list[Floats], data: list[Bins], penalty: float, validation: Bins | None = None
    ) -> Nets:
        from doselab.models.estimators.gps.nn.training import LevenbergMarquardtNets, SgdNets

        steps = self.steps or DEFAULT_STEPS[self.optimiser]
        if self.optimiser == "gradient_descent":
            return SgdNets(self._network, starts, validation, self.learning_rate).run(data, steps)
        return LevenbergMarquardtNets(self._network, starts, validation, penalty).run(data, steps)

    def _as_fit(self, features: GpsFeatures, weights: Floats) -> Fit:
        surface = partial(self._network.predict, weights)
        return Fit(values=features.curve(surface), predict=partial(features.predict, surface))

    @property
    def _network(self) -> Network:
        from doselab.models.estimators.gps.nn.network import Network

        return Network(self.hidden)
