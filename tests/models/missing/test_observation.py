import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from doselab import DoseResponse

ROLES = {"dose": "t", "outcome": "y", "covariates": ["x"]}


def table(column, bend=0.0, rows=4000):
    """The curve is t + bend, and rows with a high x are observed less."""
    rng = np.random.default_rng(0)
    x, luck, noise = rng.normal(size=(3, rows))
    frame = pd.DataFrame({"x": x, "t": 0.3 * x + luck, "y": 0.3 * x + luck + 2 * x + bend * x**2 + noise})
    return frame.assign(**{column: frame[column].mask(rng.random(rows) < expit(x - 0.8))})


@pytest.mark.parametrize(
    ("estimator", "options"), [("dr", {}), ("linear", {}), ("ipw", {}), ("ipw", {"weighting": "entropy"})]
)
@pytest.mark.parametrize("column", ["t", "y"])
def test_the_curve_describes_every_row(estimator, options, column):
    def level(**prepare):
        model = DoseResponse(estimator=estimator, options={estimator: options}, prepare=prepare, resamples=20)
        return model.fit(table(column), **ROLES).curve([0]).iloc[0]

    kept = level()
    assert abs(kept.estimate) < min(0.25, 3 * kept.std_error)
    assert level(missing_outcomes="drop").estimate < -0.4


def test_the_weights_mend_a_wrong_outcome_model():
    frame = table("y", bend=1.0, rows=40_000)
    model = DoseResponse(density="normal", options={"dr": {"outcome_model": "linear"}}).fit(frame, **ROLES)
    observed = frame.dropna()
    slopes = np.linalg.lstsq(np.c_[np.ones(len(observed)), observed[["t", "x"]]], observed.y)[0]
    assert slopes[0] < 0.8  # the outcome model alone
    assert model.curve([0]).estimate.item() == pytest.approx(1, abs=0.07)


def test_a_group_that_is_never_observed_has_no_overlap(confounded):
    frame = confounded.assign(outcome=confounded.outcome.mask(confounded.region == "west"))
    model = DoseResponse().fit(frame, dose="dose", outcome="outcome", covariates=["age", "region"])
    assert model.curve([0]).overlap.item() == pytest.approx((frame.region != "west").mean(), abs=0.03)
