from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from doselab import DoseResponse, diagnose
from doselab.models.data.sample import Sample
from doselab.models.diagnostics.digest import data_digest
from doselab.models.missing.imputation import impute
from tests.samples import sample_of

ROLES = {"dose": "dose", "outcome": "outcome", "covariates": ["age", "noise", "region"]}


def gappy(covariates, dose, outcome, missing):
    return Sample.from_arrays(np.where(missing, np.nan, covariates), dose, outcome)


def test_draws_follow_the_known_conditional_distribution():
    """With x, t − x and y − 2x standard normal, x given t and y has mean (t + 2y) / 6 and variance 1 / 6."""
    rng = np.random.default_rng(0)
    x, other, luck, noise = rng.normal(size=(4, 3000))
    t, y, missing = x + luck, 2 * x + noise, rng.random(3000) < np.where(2 * x + noise > 0, 0.4, 0.1)
    fills = impute(gappy(np.c_[x, other], t, y, np.c_[missing, missing & False]), 0, 3)
    errors = np.array(fills) - ((t + 2 * y) / 6)[missing]
    assert errors.mean() == pytest.approx(0, abs=0.05)
    assert errors.var() == pytest.approx(1 / 6, rel=0.15)


def test_a_bend_in_the_outcome_carries_over_to_the_imputed_rows():
    rng = np.random.default_rng(1)
    x, luck, noise = rng.normal(size=(3, 1500))
    y, missing = x**2 + 0.3 * noise, rng.random(1500) < 0.25
    [fill] = impute(gappy(x[:, None], 0.3 * x + luck, y, missing[:, None]), 0, 1)
    # The noise alone gives 0.2, and a fill that ignores the bend 0.7.
    assert np.median(np.abs(y[missing] - fill**2)) < 0.28
    assert 0.4 < np.mean(fill > 0) < 0.6


def test_columns_that_are_missing_together_stay_consistent():
    rng = np.random.default_rng(2)
    x, t, y = rng.normal(size=(3, 300))
    sample = gappy(np.c_[x, x**2], t + x, y + x, (np.arange(300) < 60)[:, None])
    filled = sample.filled_with(impute(sample, 0, 1)[0]).covariates
    np.testing.assert_allclose(filled[:, 1], filled[:, 0] ** 2)
    np.testing.assert_array_equal(filled[60:, 0], x[60:])


@pytest.fixture(scope="module")
def with_gaps(confounded):
    gaps = np.random.default_rng(3).random((2, 400)) < 0.12
    return confounded.assign(age=confounded.age.mask(gaps[0]), region=confounded.region.mask(gaps[1]))


@pytest.mark.parametrize(("gaps", "count"), [(2, 1), (20, 3), (100, 5)])
def test_more_gaps_get_more_imputations_and_a_seed_repeats_them(confounded, gaps, count):
    sample = sample_of(
        confounded.assign(age=confounded.age.mask(np.arange(400) < gaps)), **ROLES | {"outcome": None}
    )
    fills = impute(sample, 5)
    assert len(fills) == count
    np.testing.assert_array_equal(fills, impute(sample, 5))


def test_the_digest_tells_a_gap_from_any_value_and_ignores_the_order(with_gaps):
    sample = sample_of(with_gaps, **ROLES)
    assert data_digest(sample) == data_digest(sample_of(with_gaps[::-1], **ROLES))
    assert data_digest(sample) != data_digest(replace(sample, covariates=np.nan_to_num(sample.covariates)))


def test_populations_trimming_diagnostics_and_the_report_take_gaps(with_gaps):
    prepare, table = {"imputations": 2}, with_gaps.assign(outcome=with_gaps.outcome.mask(np.arange(400) < 30))
    model = DoseResponse(estimator="dr", density="normal", prepare=prepare, trim={"gps": (2, 100)})
    model.fit(table, **ROLES)
    assert model.contrast(1, -1).estimate.item() == pytest.approx(4, abs=0.8)
    assert {"unobserved", "trimmed"} <= {concern.code for concern in model.diagnostics().concerns}
    assert "imputed from the rest of their rows" in model.report()
    west = pd.DataFrame({"age": np.nan, "noise": 0.0, "region": ["west"] * 50})
    assert np.isfinite(model.for_population(west).curve([0]).estimate.item())
    assert diagnose(table, dose="dose", covariates=ROLES["covariates"]).metrics["balance_before"] > 0.3


def test_an_extreme_row_is_imputed_beyond_every_donor():
    rng = np.random.default_rng(4)
    x, luck, noise = rng.normal(size=(3, 800))
    x[0] = x.max() + 1
    missing = (rng.random(800) < 0.25) | (np.arange(800) == 0)
    fills = np.array(impute(gappy(x[:, None], x + luck, 3 * x + 0.5 * noise, missing[:, None]), 0))
    assert fills[-1, 0] == pytest.approx(x[0], abs=0.5)


@pytest.mark.parametrize("column", ["positive", "scale"])
def test_imputed_values_keep_a_columns_sign_and_a_scales_ends(column):
    rng = np.random.default_rng(5)
    x = rng.exponential(size=400) if column == "positive" else rng.integers(1, 6, 400) * 1.0
    fills = np.array(impute(gappy(x[:, None], *rng.normal(x, 1, (2, 400)), rng.random((400, 1)) < 0.4), 0))
    assert fills.min() > 0 if column == "positive" else set(fills.flat) <= {1, 2, 3, 4, 5}
