"""The peers on rows' curves: .venv-peers/bin/python -m benchmarks.decisions.peers SET SAMPLES CSV."""

import sys
import warnings

import lightgbm
import numpy as np
import pandas as pd
from econml.dml import CausalForestDML
from sklearn.multioutput import MultiOutputRegressor
from sklearn.preprocessing import SplineTransformer

from benchmarks.decisions.rows import SETS, errors, test_rows

QUIET = {"verbose": -1, "n_jobs": 1}


def boosted(x: np.ndarray, frame: pd.DataFrame, rows: np.ndarray, doses: np.ndarray) -> np.ndarray:
    """The objective, the trees' size and their number are chosen by five-fold cross-validation."""
    y, best = frame.outcome.to_numpy(), (np.inf, {}, 0)
    objectives = ["l2", *["binary" if y.max() == 1 else "poisson"] * int(y.min() >= 0)]
    for objective in objectives:
        for leaves in (4, 12):
            options = {
                "objective": objective,
                "num_leaves": leaves,
                "learning_rate": 0.05,
                "metric": "l2",
            } | QUIET
            data, stop = (
                lightgbm.Dataset(np.column_stack([frame.dose, x]), y),
                lightgbm.early_stopping(30, verbose=False),
            )
            losses = lightgbm.cv(options, data, 2000, stratified=False, callbacks=[stop])["valid l2-mean"]
            best = min(best, (losses[-1], options, len(losses)), key=lambda each: each[0])
    model = lightgbm.train(best[1], lightgbm.Dataset(np.column_stack([frame.dose, x]), y), best[2])
    return np.column_stack([model.predict(np.column_stack([np.full(len(rows), t), rows])) for t in doses])


def forest(x: np.ndarray, frame: pd.DataFrame, rows: np.ndarray, doses: np.ndarray) -> np.ndarray:
    """Each dose against the first, on a quadratic spline of the dose with four terms."""
    spline = SplineTransformer(4, 2, knots="quantile", include_bias=False).fit(
        np.unique(frame[["dose"]])[:, None]
    )
    nuisance = lightgbm.LGBMRegressor(num_leaves=6, learning_rate=0.07, **QUIET)
    model = CausalForestDML(
        model_y=nuisance,
        model_t=MultiOutputRegressor(nuisance),
        cv=3,
        n_estimators=400,
        min_samples_leaf=20,
        n_jobs=1,
        random_state=0,
    )
    model.fit(frame.outcome.to_numpy(), spline.transform(frame[["dose"]].to_numpy()), X=x)
    return model.const_marginal_effect(rows) @ spline.transform(doses[:, None]).T


def main(designs: str, samples: int, out: str) -> None:
    warnings.simplefilter("ignore")
    records = []
    for name, design in SETS[designs].items():
        rows, doses, truth = test_rows(design)
        for seed in range(samples):
            frame = design.draw(seed)
            encoded = pd.get_dummies(pd.concat([frame[rows.columns], rows])).to_numpy(float)
            for peer in (boosted, forest):
                estimates = peer(encoded[: len(frame)], frame, encoded[len(frame) :], doses)
                records.append(
                    {"design": name, "seed": seed, "peer": peer.__name__} | errors(estimates, truth)
                )
    pd.DataFrame(records).to_csv(out, index=False)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3])
