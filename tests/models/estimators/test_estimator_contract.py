"""What every estimator in the table must do."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from doselab import DoseResponse
from doselab.models.densities import DENSITIES
from doselab.models.estimators import ESTIMATORS

ROLES = {"dose": "dose", "outcome": "outcome", "covariates": ["age", "noise", "region"]}
FIGURES = ["estimate", "std_error", "lower", "upper", "band_lower", "band_upper"]


def fit(estimator, frame, *, density="normal", intervals=True, seed=0, **roles):
    model = DoseResponse(estimator=estimator, density=density, intervals=intervals, resamples=20, seed=seed)
    return model.fit(frame, **ROLES | roles)


@pytest.fixture(scope="module")
def censored(confounded):
    """With an atom, a rescaled dose changes its densities but not its mass."""
    return confounded.assign(dose=(confounded["dose"] + 1).clip(lower=0), weight=1 + confounded["noise"] ** 2)


@pytest.fixture(scope="module", params=ESTIMATORS)
def fitted(request, censored):
    return request.param, fit(request.param, censored, weights="weight").curve()


def test_same_seed_gives_the_same_curve(fitted, censored):
    estimator, curve = fitted
    pd.testing.assert_frame_equal(fit(estimator, censored, weights="weight").curve(), curve, check_exact=True)


def test_units_of_dose_outcome_and_weights_change_nothing_else(fitted, censored):
    estimator, curve = fitted
    rescaled = censored.assign(
        dose=censored.dose * 1000, outcome=censored.outcome / 50, weight=censored.weight * 7
    )
    other = fit(estimator, rescaled, weights="weight").curve()
    np.testing.assert_allclose(other["dose"], curve["dose"] * 1000, rtol=1e-9)
    np.testing.assert_allclose(other[FIGURES] * 50, curve[FIGURES], atol=2e-3)
    pd.testing.assert_frame_equal(other[["supported", "overlap"]], curve[["supported", "overlap"]])


def test_the_band_holds_the_interval_which_holds_the_estimate(fitted):
    ordered = fitted[1][["band_lower", "lower", "estimate", "upper", "band_upper"]]
    assert (np.diff(ordered, axis=1) > 0).all()


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_adjustment_removes_most_of_the_confounding(estimator):
    """The outcome depends on the covariate through the GPS, so that even `linear` has the right form."""
    x, noise, error = np.random.default_rng(1).normal(size=(3, 4000))
    frame = pd.DataFrame({"x": x, "dose": x + noise, "outcome": x + noise + 20 * norm.pdf(noise) + error})
    effect = fit(estimator, frame, intervals=False, covariates=["x"]).contrast(0, 1.5)["estimate"].item()
    causal = -1.5 + 20 * np.subtract(*norm.pdf([0, 1.5], scale=2**0.5))
    naive = -1.5 + 20 * np.subtract(*norm.pdf([0, 0.75], scale=1.5**0.5))
    assert effect == pytest.approx(naive if estimator == "unadjusted" else causal, abs=0.4)


@pytest.mark.parametrize("density", DENSITIES)
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_every_estimator_works_with_every_density(estimator, density, censored):
    options = {"kde": {"restarts": 1}} if density == "kde" else None
    model = DoseResponse(estimator=estimator, density=density, options=options, intervals=False)
    randomised = censored.assign(outcome=2 * censored["dose"] + censored["weight"][::-1].to_numpy() / 3)
    assert model.fit(randomised, **ROLES).contrast(2, 0.5)["estimate"].item() == pytest.approx(3, abs=0.6)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_risk_stays_between_zero_and_one(estimator, confounded):
    curve = fit(estimator, confounded.assign(outcome=confounded["outcome"] > 2)).curve()
    assert curve["band_lower"].min() >= 0
    assert curve["band_upper"].max() <= 1
    assert np.ptp(curve["estimate"]) > 0.4


@pytest.mark.parametrize("estimator", ["linear", "ipw", "unadjusted"])
def test_integer_weights_and_repeated_rows_give_one_estimate(estimator, confounded):
    counts = np.random.default_rng(2).integers(1, 4, len(confounded))
    weighted = fit(estimator, confounded.assign(count=counts), intervals=False, weights="count").curve(
        [-1, 0, 1]
    )
    repeated = fit(estimator, confounded.loc[confounded.index.repeat(counts)], intervals=False).curve(
        [-1, 0, 1]
    )
    # The grids differ, since the doses of fewer than 5 rows are pooled.
    np.testing.assert_allclose(weighted.estimate, repeated.estimate, atol=0.01)


@pytest.mark.parametrize("estimator", ["dr", "linear", "unadjusted"])
def test_copies_within_a_cluster_add_no_information(estimator, confounded):
    copies = confounded.assign(person=confounded.index).loc[confounded.index.repeat(6)]
    errors = [
        fit(estimator, frame, **roles).curve([-1, 0, 1])["std_error"].mean()
        for frame, roles in ((confounded, {}), (copies, {"cluster": "person"}))
    ]
    assert errors[1] == pytest.approx(errors[0], rel=0.25)
