import numpy as np
import pytest

from doselab.models.analysis import Analysis
from doselab.models.data.sample import Sample
from doselab.models.settings import Settings


@pytest.fixture(scope="session")
def draw():
    """Samples whose curve is 1 + 2t, and in which x1 confounds."""

    def draw(rows=600, seed=0, pull=0.5, **roles):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(rows, 3))
        dose = pull * x[:, 0] + rng.normal(size=rows)
        return Sample.from_arrays(x, dose, 1 + 2 * dose + 3 * x[:, 0] + rng.normal(size=rows), **roles)

    return draw


@pytest.fixture(scope="session")
def analyse():
    def analyse(sample, **settings):
        return Analysis(sample, Settings(**{"density": "normal", "intervals": False} | settings))

    return analyse
