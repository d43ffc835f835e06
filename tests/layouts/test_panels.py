import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit

from doselab import DoseResponse, InputError, diagnose
from doselab.models.panels.absorber import Absorber
from doselab.models.panels.usual_doses import panel_of
from tests.layouts.conftest import PANEL, ROLES, covers, stores
from tests.samples import sample_of
from tests.serving import load


def test_absorbing_is_least_squares_on_the_indicators():
    frame = (
        stores(30, 5, 0)
        .sample(110, random_state=0)
        .assign(w=np.linspace(0.2, 3, 110), band=np.arange(110) % 3)
    )
    rows = sample_of(frame, **ROLES, fixed_effects=["week", "store", "band"], cluster="store")
    slow = smf.wls("y ~ C(store) + C(week) + C(band)", frame, weights=frame.w).fit()
    absorber = Absorber(panel_of(rows), frame.w.to_numpy())
    assert absorber.within(rows.outcome, centred=False) == pytest.approx(slow.resid.to_numpy(), abs=1e-6)
    assert absorber.freedom == slow.df_model


def test_it_agrees_with_two_way_fixed_effects(panel):
    frame, model = panel
    within = frame[["t", "y", "x"]] - frame.groupby("store")[["t", "y", "x"]].transform("mean")
    usual = smf.ols("y ~ t + x + C(week)", within.assign(week=frame.week))
    usual = usual.fit(cov_type="cluster", cov_kwds={"groups": pd.factorize(frame.store)[0]})
    slope = model.average_slope()
    assert slope.estimate.item() == pytest.approx(usual.params.t, abs=usual.bse.t / 2)
    assert slope.std_error.item() == pytest.approx(usual.bse.t, rel=0.25)
    assert model.result.analysis.sample.roles.cluster == "store"
    assert model.result.analysis.sample.design.shape[1] == 3


def test_sales_have_multiplicative_levels_and_a_store_may_sell_nothing():
    frame = stores(120, 10, 1)
    frame["y"] = np.random.default_rng(1).poisson(np.exp((frame.expected + 2 * frame.t) / 5 - 0.3 * frame.t))
    model = DoseResponse().fit(frame, **PANEL)
    assert (frame.groupby("store").y.max() == 0).any()
    assert model.result.fit.tuned["link"] == "log"
    assert covers(model.contrast(1, 0, "ratio"), np.exp(-0.3))


def test_an_unbalanced_panel_with_units_seen_once_and_no_covariates():
    frame = stores(400, 4, 2).sample(700, random_state=0)
    frame["y"] -= frame.x
    assert (frame.store.value_counts() == 1).sum() > 100
    model = DoseResponse().fit(frame, dose="t", outcome="y", fixed_effects="store,week")
    assert covers(model.average_slope(), -2)
    assert "Fixed effects" in model.report()


@pytest.mark.parametrize("roles", [{"categorical": "store", "cluster": "store"}, {}])
@pytest.mark.parametrize("units", [30, 100])
def test_stores_given_as_a_covariate_are_absorbed_too(roles, units):
    frame = stores(units, 13, 3)
    frame["y"] -= (frame.y + 2 * frame.t).groupby(frame.week).transform("mean")
    frame["store"] = pd.factorize(frame.store)[0] * 7919 % 1009
    model = DoseResponse().fit(frame, **ROLES | {"covariates": ["x", "store"]} | roles)
    assert model.result.analysis.sample.panel
    assert covers(model.average_slope(), -2)


def test_gaps_in_the_covariates_and_the_outcome():
    frame = stores(100, 8, 4)
    frame.loc[::5, "x"] = frame.loc[3::11, "y"] = frame.loc[:7, "y"] = np.nan
    assert covers(DoseResponse().fit(frame, **PANEL).average_slope(), -2)


def test_groups_of_units_and_of_periods_and_policies(panel):
    frame, model = panel
    for by in (frame.store < "shop-4", frame.week > 2, "week"):
        effects = model.contrast(1, 0, by=by)
        assert (abs(effects.estimate + 2) < 3 * effects.std_error).all()
        assert effects.std_error.max() < 0.4
    assert covers(model.policy(shift=0.3), -0.6 + 2 * (frame.t + 0.3 - frame.t.max()).clip(0).mean())
    assert not model.personalising_gain().beats_one_dose.item()


def test_balance_is_that_within_a_unit():
    frame = stores(150, 6, 5)
    frame["x"] = frame.groupby("store").t.transform("mean") + np.random.default_rng(5).normal(size=900) / 3
    before = [
        diagnose(frame, dose="t", covariates="x", **roles).metrics["balance_before"]
        for roles in ({}, {"fixed_effects": "store"})
    ]
    assert before[0] > 0.5 > 0.1 > before[1]


def test_a_row_has_its_units_level_and_a_new_unit_a_wider_interval(panel):
    frame, model = panel
    known, new = (model.predict(rows, [0]) for rows in (frame, frame.assign(store="new")))
    truth = (frame.expected + 2 * frame.t).to_numpy()
    assert np.std(known.estimate - truth) < 0.6
    assert known.estimate.mean() == pytest.approx(model.curve([0]).estimate.item())
    assert (new.imputed.all(), known.imputed.any()) == (True, False)
    for answer in (known, new):
        assert np.std((answer.estimate - truth) / answer.std_error) == pytest.approx(1, abs=0.25)


def test_a_rows_effect_allows_for_a_level_that_a_few_yes_no_outcomes_leave_loose():
    rng, person = np.random.default_rng(0), np.repeat(np.arange(500), 6)
    level, t = rng.normal(-1.5, 1, 500)[person], rng.normal(size=3000)
    frame = pd.DataFrame({"person": person, "t": t, "y": rng.random(3000) < expit(level + 0.7 * t)})
    model = DoseResponse(density="normal").fit(frame, dose="t", outcome="y", fixed_effects="person")
    own, truth = model.predict(frame, [1], -1), expit(level + 0.7) - expit(level - 0.7)
    covered = (own.contrast_lower <= truth) & (truth <= own.contrast_upper)
    assert covered.groupby(frame.groupby("person").y.transform("sum").clip(upper=2)).mean().min() > 0.9


def test_units_are_stored_only_on_request(panel, tmp_path):
    frame, model = panel
    model.save(tmp_path / "plain")
    model.save(tmp_path / "units", store_units=True)
    assert [b"shop-" in (tmp_path / name / "rows.json").read_bytes() for name in ("plain", "units")] == [
        False,
        True,
    ]
    assert np.isnan(DoseResponse.load(tmp_path / "plain")._rows.levels.figures).all()
    rows = frame.head(8)
    for name, same in (("units", rows), ("plain", rows[["x"]])):
        served = load(tmp_path / name).predict(rows.assign(dose=0.0))
        assert served.estimate.tolist() == pytest.approx(model.predict(same, [0]).estimate.tolist())
        assert served.store.equals(rows.store)


@pytest.mark.parametrize("estimator", ["linear", "gbm", "nn", "ipw"])
def test_an_estimator_without_levels_refuses_by_name(estimator):
    with pytest.raises(InputError, match=f"'{estimator}' cannot honour `fixed_effects`"):
        DoseResponse(estimator=estimator).fit(stores(30, 4, 0), **PANEL)


def test_what_leaves_nothing_to_compare_is_refused():
    frame = stores(40, 5, 6)
    for changed, words in (
        (frame.assign(t=frame.groupby("store").t.transform("first")), "'t'.* row .*never varies within any"),
        (frame.assign(t=frame.week + frame.groupby("store").t.transform("first")), "determine 't' exactly"),
        (frame.assign(store=frame.store.mask(frame.index == 9)), "'store'.*9.*cannot be missing"),
    ):
        with pytest.raises(InputError, match=words):
            DoseResponse().fit(changed, **PANEL)
