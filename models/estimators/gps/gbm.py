"""The paper's gradient boosting on the dose and the GPS, with LightGBM."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field

from doselab.models.arrays import Floats, child_seed
from doselab.models.estimators.base import Fit
from doselab.models.estimators.gps.binning import (
    DEFAULT_FOLDS,
    Bins,
    as_float32,
    fold_rows,
    to_bins,
    validation_bins,
)
from doselab.models.estimators.gps.extremes import LEAF_ROWS, end_lines, floored_share
from doselab.models.estimators.gps.model import GpsFeatures, GpsModel, Surface
from doselab.models.estimators.problem import Problem
from doselab.models.runtime.tuning import Search, search

if TYPE_CHECKING:
    from lightgbm import Booster, Dataset
    from optuna import Trial

SPLITS, RATES = (1, 7), (0.05, 0.3)
FIRST_TRIAL = {"splits": 3, "learning_rate": 0.1}
WORTHWHILE_GAIN = 1e-4  # of the held-out error; smaller gains do not put off the early stop

# One thread: a tree this small takes less time than waking a second, and sums keep one order.
_LIGHTGBM = {
    "objective": "l2",
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
    "min_data_in_leaf": 0,
    "min_data_in_bin": 1,
    "min_sum_hessian_in_leaf": LEAF_ROWS * (1 - 1e-4),
    "feature_pre_filter": False,
}


class Gbm(GpsModel):
    """Boosted trees. The number of trees is always tuned; `splits` and `learning_rate` are unless given.

    Trials are scored by cross-validation in `folds` folds. Without `folds` they are scored on the split's
    validation rows, or in five folds when there are none.
    """

    splits: Annotated[int, Field(ge=1, le=255)] | None = None
    learning_rate: Annotated[float, Field(gt=0, le=1)] | None = None
    max_trees: Annotated[int, Field(ge=1)] = 5000
    folds: Annotated[int, Field(ge=2)] | None = None
    trials: Annotated[int, Field(ge=1)] = 8

    def fit(self, problem: Problem) -> Fit:
        floored = 0.0 if self.gps_range else floored_share(problem)  # a range bounds the GPS already
        features = GpsFeatures(problem, self, floored)
        rows = len(features.training.outcome)
        study = self._tune(features)
        best = self._given() | study.best
        tuned = {name: best[name] for name in (*FIRST_TRIAL, "trees")} | {"floored_share": floored}
        return _grow(features, tuned, rows, [study])

    def refit(self, problems: Sequence[Problem], hyperparameters: tuple[dict[str, Any], int]) -> list[Fit]:
        tuned, rows = hyperparameters
        return [_grow(GpsFeatures(each, self, tuned["floored_share"]), tuned, rows) for each in problems]

    def _given(self) -> dict[str, Any]:
        return self.model_dump(include=set(FIRST_TRIAL), exclude_none=True)

    def _tune(self, features: GpsFeatures) -> Search:
        problem, given = features.problem, self._given()
        folds = self._folds(features)

        def objective(trials: Sequence[Trial]) -> list[float | None]:
            (trial,) = trials
            splits = self.splits or trial.suggest_int("splits", *SPLITS)
            rate = self.learning_rate or trial.suggest_float("learning_rate", *RATES, log=True)
            return [self._score(trial, folds, splits, rate)]

        first = {name: value for name, value in FIRST_TRIAL.items() if name not in given}
        trials, seed = self.trials if first else 1, child_seed(problem.seed, "gbm")
        return search("gbm", objective, trials=trials, seed=seed, first=[first], rows=problem.sample)

    def _folds(self, features: GpsFeatures) -> list[_Fold]:
        rows, size = features.training, len(features.training.outcome)
        if self.folds is None and (validation := validation_bins(features)):
            return [_Fold(to_bins(rows), validation, size, 1.0, self)]
        return [
            _Fold(to_bins(rows, train), to_bins(rows, held), size, rows.weights[held].sum() / size, self)
            for train, held in fold_rows(features, self.folds or DEFAULT_FOLDS)
        ]

    def _score(self, trial: Trial, folds: list[_Fold], splits: int, rate: float) -> float | None:
        """The lowest held-out error along one boosting pass, in which all folds grow in step."""
        boosters = [_booster(fold.training, splits, rate).add_valid(fold.held_out, "held") for fold in folds]
        rivals = [(done.value, done.user_attrs["trees"]) for done in trial.study.trials if done.value]
        to_beat, their_trees = min(rivals, default=(np.inf, 0))
        patience = 20 + 2 / rate
        least, best_trees, mark, marked_at = np.inf, 0, np.inf, 0
        for trees in range(1, self.max_trees + 1):
            error = 0.0
            for fold, booster in zip(folds, boosters, strict=True):
                booster.update()
                error += fold.share * (booster.eval_valid()[0][2] + fold.within_variance)
            if error < least:
                least, best_trees = error, trees
            if error < mark * (1 - WORTHWHILE_GAIN):
                mark, marked_at = error, trees
            if trees - marked_at > patience:
                break
            if least > to_beat and trees > 100 + 2 * their_trees:
                return None
        trial.set_user_attr("trees", best_trees)
        return float(least)


class _Fold:
    """Binned once, for all trials."""

    def __init__(self, training: Bins, held_out: Bins, rows: int, share: float, model: GpsModel) -> None:
        start = end_lines(training, rows, model)
        self.training = _dataset(training, start, rows)
        self.held_out = _dataset(held_out, start, rows, self.training)
        self.share, self.within_variance = share, held_out.within_variance


def _dataset(bins: Bins, start: Surface, rows: int, binned_like: Dataset | None = None) -> Dataset:
    """The weights sum to `rows` in a fold or a resample too, so a leaf's least share stays the same."""
    from lightgbm import Dataset

    residuals, weights = as_float32(bins.outcome - start(bins.features)), bins.shares * rows
    return Dataset(bins.features, residuals, binned_like, weights, params=dict(_LIGHTGBM))


def _booster(training: Dataset, splits: int, rate: float) -> Booster:
    from lightgbm import Booster

    return Booster(_LIGHTGBM | {"num_leaves": splits + 1, "learning_rate": rate}, training)


def _grow(features: GpsFeatures, tuned: dict[str, Any], rows: int, searches: Sequence[Search] = ()) -> Fit:
    bins = to_bins(features.training)
    start = end_lines(bins, rows, features.model)
    booster = _booster(_dataset(bins, start, rows), tuned["splits"], tuned["learning_rate"])
    for _ in range(tuned["trees"]):
        booster.update()
    surface = partial(_predict, start, booster.free_dataset())
    predict = partial(features.predict, surface)
    return Fit(
        values=features.curve(surface),
        predict=predict,
        tuned=tuned,
        searches=searches,
        hyperparameters=(tuned, rows),
    )


def _predict(start: Surface, booster: Booster, features: Floats) -> Floats:
    return np.asarray(start(features) + booster.predict(as_float32(features), num_threads=1))
