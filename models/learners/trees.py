"""Boosted trees for what a smooth model leaves: thresholds and interactions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from doselab.models.arrays import Floats, Ints
from doselab.models.data.folds import splits
from doselab.models.learners.tree_tables import MAX_LEAVES, TreeTable, predict

MAX_TREES = 200
PATIENCE = 8
MIN_GAIN = 0.005  # of the held-out squared error; stopping at the best round gains less than this by luck
WORTH_TABLES_ROWS = 4_000


@dataclass(frozen=True, eq=False)
class Trees:
    """The average of one or more boosters of `count` trees. With no trees it predicts zero."""

    boosters: tuple[Any, ...] = ()
    count: int = 0

    def __call__(self, inputs: Floats) -> Floats:
        if not self.count:
            return np.zeros(len(inputs))
        if len(inputs) > WORTH_TABLES_ROWS:
            predictions = [predict(tables, inputs) for tables in self._tables]
        else:
            rounded = inputs.astype(np.float32)
            predictions = [b.predict(rounded, num_iteration=self.count, num_threads=1) for b in self.boosters]
        return np.asarray(np.mean(predictions, axis=0))

    @cached_property
    def _tables(self) -> list[list[TreeTable]]:
        dumps = (booster.dump_model(self.count)["tree_info"] for booster in self.boosters)
        return [[TreeTable.of(tree["tree_structure"]) for tree in dump] for dump in dumps]

    def refit(self, inputs: Floats, target: Floats, weights: Floats) -> "Trees":
        """The same number of trees, on other rows."""
        if not self.count:
            return self
        import lightgbm

        data = _dataset(inputs, target, weights)
        return Trees((lightgbm.train(data.params, data, self.count),), self.count)


def cross_fit(inputs: Floats, target: Floats, weights: Floats, folds: Ints) -> tuple[Trees, Floats]:
    """Trees for `target`, as many as help out of fold, and their out-of-fold predictions."""
    import lightgbm

    pairs, out_of_fold = list(splits(folds)), np.zeros(len(target))
    if not inputs.shape[1] or len(pairs) < 2:
        return Trees(), out_of_fold
    data, stop = _dataset(inputs, target, weights), lightgbm.early_stopping(PATIENCE, verbose=False)
    folded: Any = lightgbm.cv(data.params, data, MAX_TREES, pairs, callbacks=[stop], return_cvbooster=True)
    boosters, best = folded["cvbooster"].boosters, folded["cvbooster"].best_iteration
    count = best if best > 0 else MAX_TREES
    for booster, (_, test) in zip(boosters, pairs, strict=True):
        out_of_fold[test] = Trees((booster.free_dataset(),), count)(inputs[test])
    centred = target - np.average(target, weights=weights)
    if weights @ (centred - out_of_fold) ** 2 >= (1 - MIN_GAIN) * (weights @ centred**2):
        return Trees(), np.zeros(len(target))
    return Trees(tuple(boosters), count), out_of_fold


def grow(inputs: Floats, target: Floats, weights: Floats, count: int) -> list[dict[str, Any]]:
    """The structures of a few quickly boosted trees, with finely placed thresholds."""
    import lightgbm

    data = _dataset(inputs, target, weights, learning_rate=0.6, max_bin=511, num_leaves=6)
    return [
        tree["tree_structure"] for tree in lightgbm.train(data.params, data, count).dump_model()["tree_info"]
    ]


def _dataset(inputs: Floats, target: Floats, weights: Floats, **overrides: float) -> Any:
    import lightgbm

    parameters = {
        "objective": "l2",
        "learning_rate": 0.15,
        "num_leaves": MAX_LEAVES,
        "max_bin": 127,
        "lambda_l2": 3.0,
        "min_data_in_leaf": int(np.clip(len(target) // 60, 5, 20)),
        "boost_from_average": False,
        "feature_pre_filter": False,
        "num_threads": 1,
        "force_col_wise": True,
        "deterministic": True,
        "verbose": -1,
    } | overrides
    centred = target - np.average(target, weights=weights)
    return lightgbm.Dataset(
        inputs.astype(np.float32), centred, weight=weights / weights.mean(), params=parameters
    )
