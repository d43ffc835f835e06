"""Awkward but valid tables, through the public interface and every estimator."""

import numpy as np
import pandas as pd
import pytest

from doselab import DoseResponse
from doselab.models.estimators import ESTIMATORS

ROWS = 80
NOISE = np.random.default_rng(7).normal(size=(ROWS, 100))
NAMES = ["income, net", "price [€]", "年齢", 'a "b": {c}']
TABLES = {
    "one covariate": lambda rows: rows,
    "integers": lambda rows: (rows * 3).round().astype("int16"),
    "nullable": lambda rows: rows.assign(
        n=pd.array([1, None, 3, 7] * 20, "Int64"),
        b=pd.array([True, False, None, True, False] * 16, "boolean"),
    ),
    "only a category": lambda rows: rows.assign(x=pd.cut(rows.x, 3)),
    "rare levels": lambda rows: rows.assign(c=["a", "b"] * 39 + ["c", None], one="same"),
    "yes or no": lambda rows: rows.assign(y=np.where(rows.y > 0, "yes", "no")),
    "negative doses": lambda rows: rows.assign(t=rows.t - 100),
    "constant and collinear": lambda rows: rows.assign(one=1, twice=2 * rows.x, copy=rows.x),
    "only a constant": lambda rows: rows.assign(x=1),
    "more covariates than rows": lambda rows: rows.join(pd.DataFrame(NOISE)),
    "odd names": lambda rows: rows.join(pd.DataFrame(NOISE[:, :4], columns=NAMES)),
    "three doses": lambda rows: rows.assign(t=np.digitize(rows.t, [-0.5, 0.5])),
    "gaps everywhere": lambda rows: rows.assign(z=NOISE[:, 0]).mask(NOISE[:, 1:5] > 1.3),
    "one known value": lambda rows: rows.assign(z=[1.0] + [np.nan] * (ROWS - 1)),
    "dates": lambda rows: rows.assign(day=pd.date_range("2020", periods=ROWS, freq="11D")),
    "fewest rows": lambda rows: rows[:20],
}


@pytest.mark.slow
@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("table", TABLES)
def test_the_curve_rises_as_the_truth_does(table, estimator):
    x, t, y = np.random.default_rng(0).normal(size=(3, ROWS))
    frame = TABLES[table](pd.DataFrame({"t": t + x / 2, "y": 2 * t + x + y / 2, "x": x}))
    model = DoseResponse(estimator=estimator, intervals=False, jobs=1)
    curve = model.fit(frame, dose="t", outcome="y", covariates=list(frame)[2:]).curve()
    assert np.isfinite(curve.estimate).all()
    low, high = model.curve(np.nanquantile(frame.t, [0.1, 0.9])).estimate
    assert high > low
