import numpy as np
import pytest

from doselab.models.estimators.base import Fit
from doselab.models.inference.pooling import pooled


def test_rubins_rules():
    fits = [
        Fit(values=np.full(2, value), predict=None, covariance=variance * np.eye(2))
        for value, variance in [(1.0, 2), (2.0, 3), (6.0, 4)]
    ]
    fit = pooled(fits)
    between = 4 / 3 * 7
    assert fit.values.tolist() == [3, 3]
    np.testing.assert_allclose(fit.covariance, 3 * np.eye(2) + between)
    assert fit.degrees_of_freedom == pytest.approx(2 * (1 + 3 / between) ** 2)
