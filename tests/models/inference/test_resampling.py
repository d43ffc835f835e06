import numpy as np
import pytest

from doselab.models.analysis import Analysis
from doselab.models.data.sample import Sample
from doselab.models.densities.hurdle import FittedParametric
from doselab.models.inference import resampling
from doselab.models.settings import Settings


@pytest.fixture
def analysis():
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 2))
    dose = x[:, 0] + random.normal(size=200)
    sample = Sample.from_arrays(x, dose, dose + x[:, 0] + random.normal(size=200))
    return Analysis(sample, Settings(density="normal", resamples=23))


def test_resamples_taken_one_at_a_time_give_the_same_covariance(analysis, monkeypatch):
    together = analysis.fit(["linear", "ipw"])
    monkeypatch.setattr(resampling, "BATCH_ENTRIES", 1)
    for one, other in zip(analysis.fit(["linear", "ipw"]), together, strict=True):
        np.testing.assert_array_equal(one.curve.covariance, other.curve.covariance)


def test_unadjusted_alone_gets_the_same_resamples_and_refits_no_density(analysis, monkeypatch):
    beside, _ = analysis.fit(["unadjusted", "ipw"])
    monkeypatch.setattr(FittedParametric, "refit", lambda *_: pytest.fail("The density was refitted."))
    [alone] = analysis.fit(["unadjusted"])
    np.testing.assert_array_equal(alone.curve.covariance, beside.curve.covariance)
