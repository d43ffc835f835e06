"""The paper's baseline: Y = α₀ + α₁t + α₂r + α₃t² + α₄r² + α₅t·r by weighted least squares."""

from functools import partial

import numpy as np

from doselab.models.arrays import Floats, row_blocks
from doselab.models.estimators.base import Fit
from doselab.models.estimators.gps.model import GpsFeatures, GpsModel, Rows
from doselab.models.estimators.problem import Problem


class Linear(GpsModel):
    def fit(self, problem: Problem) -> Fit:
        from statsmodels.regression.linear_model import OLS

        features = GpsFeatures(problem, self)
        rows = features.training
        # Features and outcome are centred, which takes the place of the intercept.
        factor = _triangular_factor(rows)
        surface = partial(_plane, OLS(factor[:, -1], factor[:, :-1], hasconst=False).fit().params)
        return Fit(
            values=features.in_outcome_units(surface(features.mean_features())),
            predict=partial(features.predict, surface),
        )


def _triangular_factor(rows: Rows) -> Floats:
    """Six lines of features and outcome that pose the same least-squares problem as all the rows."""
    table = np.vstack([rows.features.T, rows.outcome]) * np.sqrt(rows.weights)
    # Blocks that fit in the cache are reduced several times faster than the whole.
    factors = [np.linalg.qr(table[:, block].T, "r") for block in row_blocks(*table.T.shape)]
    return np.asarray(np.linalg.qr(np.vstack(factors), "r"))


def _plane(coefficients: Floats, features: Floats) -> Floats:
    return np.asarray(features @ coefficients)
