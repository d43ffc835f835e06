import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit

from doselab import DoseResponse, InputError
from tests.layouts.conftest import RATE, ROLES, counts, covers


def test_the_curve_is_all_events_over_all_exposure_and_agrees_with_poisson_regression():
    frame = counts(1500, 0)
    model = DoseResponse().fit(frame, **RATE)
    terms = sm.add_constant(frame[["t", "x"]])
    poisson = sm.GLM(frame.y, terms, sm.families.Poisson(), exposure=frame.years).fit(cov_type="HC0")
    usual = [
        poisson.predict(terms.assign(t=t), exposure=frame.years).sum() / frame.years.sum() for t in (0, 1)
    ]
    ratio = model.contrast(1, 0, "ratio")
    assert model.curve([0, 1]).estimate.tolist() == pytest.approx(usual, rel=0.03)
    assert covers(ratio, np.exp(0.3))
    assert ratio.std_error.item() / ratio.estimate.item() < 3 * poisson.bse.t
    assert model.result.curve.measure == "the rate of y per unit of years"


def test_the_unit_of_exposure_only_scales_the_curve():
    frame = counts(400, 1)
    in_years, in_days = (
        DoseResponse().fit(each, **RATE).curve([0, 1])
        for each in (frame, frame.assign(years=365 * frame.years))
    )
    assert (365 * in_days.upper).tolist() == pytest.approx(in_years.upper.tolist(), rel=1e-3)


def test_overdispersion_widens_the_interval_and_does_not_hand_it_to_the_largest_rows():
    plain, over = counts(1500, 2), counts(1500, 2, overdispersion=0.5)
    errors = [DoseResponse().fit(each, **RATE).average_slope() for each in (plain, over)]
    terms = sm.add_constant(over[["t", "x"]])
    poisson = sm.GLM(over.y, terms, sm.families.Poisson(), exposure=over.years).fit(cov_type="HC0")
    relative = [each.std_error.item() / each.estimate.item() for each in errors]
    assert 1.3 * relative[0] < relative[1] < 1.2 * poisson.bse.t / 0.3


def test_events_out_of_trials_stay_below_one():
    frame, rng = counts(600, 3), np.random.default_rng(3)
    frame["years"] = rng.integers(5, 60, len(frame))
    frame["y"] = rng.binomial(frame.years, expit(2 + 1.2 * frame.t + 0.5 * frame.x))
    model = DoseResponse().fit(frame, **RATE)
    assert model.result.fit.tuned["link"] == "logit"
    assert model.curve().band_upper.max() <= 1
    assert covers(model.curve([1]), np.average(expit(3.2 + 0.5 * frame.x), weights=frame.years))


def test_groups_policies_and_other_populations_count_exposure():
    frame = counts(2000, 9)
    model, high = DoseResponse().fit(frame, **RATE), frame[frame.x > 0]
    rates = np.exp(-2 + 0.3 * frame.t + 0.5 * frame.x)
    assert covers(model.policy(shift=-0.3), np.expm1(-0.09) * np.average(rates, weights=frame.years))
    assert covers(model.contrast(1, 0, "ratio", by=frame.x > 0), np.exp(0.3))
    assert covers(
        model.for_population(high).curve([0]), np.average(np.exp(-2 + 0.5 * high.x), weights=high.years)
    )


def test_a_gap_in_a_confounder_is_imputed_from_the_counts():
    frame = counts(1200, 5)
    frame.loc[::4, "x"] = np.nan
    assert covers(DoseResponse().fit(frame, **RATE).contrast(1, 0, "ratio"), np.exp(0.3))


def test_rows_without_exposure_or_events_are_dropped_with_a_note():
    frame = counts(200, 6)
    frame.loc[:4, ["y", "years"]] = 0
    assert "Dropped 5 rows whose 'years' is zero or missing." in DoseResponse().fit(frame, **RATE).notes


@pytest.mark.parametrize(
    ("values", "column", "words"),
    [
        ((2, 0), "years", "zero cannot have events"),
        ((0, -1), "years", "negative"),
        ((-1, 3), "y", "negative"),
    ],
)
def test_an_impossible_cell_is_named(values, column, words):
    frame = counts(200, 6)
    frame.loc[17, ["y", "years"]] = values
    with pytest.raises(InputError, match=words) as refusal:
        DoseResponse().fit(frame, **RATE)
    assert (refusal.value.cell.column, "17" in str(refusal.value)) == (column, True)


@pytest.mark.parametrize(
    ("family", "link"), [("gaussian", "identity"), ("poisson", "log"), ("binomial", "logit")]
)
def test_the_user_sets_the_family(family, link):
    frame = counts(300, 7)
    frame["y"] = expit(frame.t + np.random.default_rng(7).normal(size=300))
    assert DoseResponse(family=family).fit(frame, **ROLES).result.fit.tuned["link"] == link


def test_a_family_that_the_values_rule_out_is_refused():
    with pytest.raises(InputError, match="'binomial' needs values from 0 to 1, and 'y' has others"):
        DoseResponse(family="binomial").fit(counts(200, 8), **ROLES)
