"""Cross-fitted boosted trees, for the thresholds and interactions that smooth terms miss."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from doselab.models.arrays import Floats, Ints
from doselab.models.folds import splits

MAX_TREES = 200
PATIENCE = 8
MIN_GAIN = 0.005  # of the held-out squared error; less is what stopping at the best round gains by luck
AVERAGED_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class Trees:
    boosters: list[Any]
    count: int
    out_of_fold: Floats

    def __call__(self, inputs: Floats) -> Floats:
        """The folds' average prediction. For many rows one fold's does, as each has seen plenty."""
        boosters = self.boosters if len(inputs) <= AVERAGED_ROWS else self.boosters[:1]
        rounded = inputs.astype(np.float32)
        return np.asarray(np.mean([booster.predict(rounded, num_iteration=self.count) for booster in boosters], axis=0))


def boost(inputs: Floats, target: Floats, weights: Floats, folds: Ints, leaves: int = 8) -> Trees | None:
    """Trees for `target`, their number chosen on the folds; None when they do not help out of fold."""
    import lightgbm

    target = target - np.average(target, weights=weights)
    unit = np.sqrt(np.average(target**2, weights=weights)) or 1.0
    parameters = {
        "objective": "l2", "learning_rate": 0.15, "num_leaves": leaves, "max_bin": 127, "lambda_l2": 3.0,
        "min_data_in_leaf": int(np.clip(len(target) // 60, 5, 20)), "boost_from_average": False,
        "num_threads": 1, "force_col_wise": True, "deterministic": True, "verbose": -1,
    }  # fmt: skip
    rounded = inputs.astype(np.float32)
    data = lightgbm.Dataset(rounded, target, weight=weights / weights.mean(), params=parameters, free_raw_data=False)
    pairs = list(splits(folds))
    result = lightgbm.cv(
        parameters, data, MAX_TREES, pairs, callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)], return_cvbooster=True
    )
    boosted: Any = result["cvbooster"]
    count = boosted.best_iteration if boosted.best_iteration > 0 else MAX_TREES
    out_of_fold = np.empty(len(target))
    for booster, (_, test) in zip(boosted.boosters, pairs, strict=True):
        out_of_fold[test] = booster.predict(rounded[test], num_iteration=count, num_threads=1)
        booster.free_dataset()
    if np.average((target - out_of_fold) ** 2, weights=weights) > (1 - MIN_GAIN) * unit**2:
        return None
    return Trees(boosted.boosters, count, out_of_fold)
