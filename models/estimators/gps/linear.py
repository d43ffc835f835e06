"""The paper's baseline: Y = α₀ + α₁t + α₂r + α₃t² + α₄r² + α₅t·r by weighted least squares."""

from functools import partial

import numpy as np

from doselab.models.estimators.base import Fit
from doselab.models.estimators.gps.model import GpsFeatures, GpsModel
from doselab.models.estimators.problem import Problem


class Linear(GpsModel):
    def fit(self, problem: Problem) -> Fit:
        from statsmodels.regression.linear_model import WLS

        features = GpsFeatures(problem, self)
        rows = features.training
        # Features and outcome are centred, which takes the place of the intercept.
        coefficients = WLS(rows.outcome, rows.features, rows.weights, hasconst=False).fit().params
        surface = partial(np.inner, coefficients)
        return Fit(
            values=features.in_outcome_units(surface(features.mean_features())),
            predict=partial(features.predict, surface),
        )
