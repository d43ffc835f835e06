"""Tables as people have them, under the default settings, against their right answers."""

import numpy as np
import pandas as pd
import pytest

from doselab import DoseResponse, diagnose, read_table
from doselab.models.designs import make_design
from doselab.pipelines.tables.datasets import nhefs


def fit(frame, model=None, **roles):
    covariates = [name for name in frame if name not in ("dose", "outcome", "w")]
    return (model or DoseResponse()).fit(
        frame, dose="dose", outcome="outcome", covariates=covariates, **roles
    )


def drawn(name, **parameters):
    design, rng = make_design(name, parameters), np.random.default_rng(0)
    return design.damage(rng, design.table(rng)), design.curve


def concerns(model):
    return {concern.code: concern for concern in model.diagnostics().concerns}


@pytest.mark.parametrize(
    ("name", "parameters", "off"),
    [
        ("covariate_gaps", {"share": 0.3}, {"missing_covariates": "indicator"}),
        ("covariate_gaps", {"form": "curved", "by": "outcome"}, {"missing_covariates": "indicator"}),
        ("covariate_gaps", {"columns": ["region"], "share": 0.5}, {"missing_covariates": "indicator"}),
        ("mistyped", {"column": "a", "cells": 500, "value": -99}, {"detect_codes": False}),
        ("store_ids", {"groups": 150}, {"detect_ids": False}),
        ("dated", {"spelling": "%d.%m.%Y"}, None),
        ("fixed_dose_group", {}, None),
    ],
    ids=str,
)
def test_no_effect_is_found_where_the_choice_that_was_overridden_finds_one(name, parameters, off):
    table, curve = drawn(name, effect=0, rows=2000, **parameters)
    model = fit(table)
    assert model.flat_p_value() > 0.05
    assert abs(model.contrast(1.5, -0.5).estimate.item()) < 0.15
    level = model.curve([1.5]).iloc[0]
    assert level.estimate == pytest.approx(curve([1.5])[0], abs=3 * level.std_error) and level.std_error < 0.2
    if off:
        assert fit(table, DoseResponse(prepare=off)).contrast(1.5, -0.5).estimate.item() > 0.2


def test_shocks_to_markets_are_no_effect_of_their_doses():
    rng = np.random.default_rng(0)
    market, a = rng.integers(50, size=4000), rng.normal(size=4000)
    dose, shock = rng.normal(size=(2, 50))[:, market]
    table = pd.DataFrame({"a": a, "dose": dose, "outcome": rng.normal(a + 0.7 * shock)})
    assert fit(table, DoseResponse(prepare={"detect_clusters": False})).flat_p_value() < 0.001
    model = fit(table)
    assert model.flat_p_value() > 0.05
    assert "The 50 values of 'dose' are the clusters" in model.notes[-1]


def test_a_price_effect_in_a_short_panel():
    rng, store = np.random.default_rng(0), np.repeat(np.arange(100), 13)
    size = rng.normal(size=100)[store]
    price, usual = 5 * np.exp(0.12 * size + 0.08 * rng.normal(size=1300)), np.exp(5 + 0.7 * size)
    table = pd.DataFrame(
        {"store": 1001 + store, "dose": price, "outcome": rng.poisson(usual * (price / 5) ** -2)}
    )
    effect = fit(table, cluster="store").contrast(5.5, 4.5).estimate.item()
    assert effect == pytest.approx(usual.mean() * (1.1**-2 - 0.9**-2), rel=0.08)


@pytest.mark.parametrize("estimator", ["dr", "gbm"])
def test_one_wild_outcome_moves_the_curve_no_more_than_least_squares(confounded, estimator):
    table = confounded.assign(outcome=confounded.outcome.mask(confounded.index == 7, 10_417))
    clean, model = (
        fit(each, DoseResponse(estimator=estimator, resamples=20)) for each in (confounded, table)
    )
    doses = np.linspace(-1.5, 1.5, 7)
    moved = model.curve(doses).estimate - clean.curve(doses).estimate
    np.testing.assert_allclose(moved, table.outcome.mean() - confounded.outcome.mean(), atol=0.7)
    assert (model.curve(doses).lower < 1 + 2 * doses).all()
    assert concerns(model)["wild_outcome"].blocking and "One row carries part of" in model.report()


@pytest.mark.parametrize("wild_values", ["set_aside", "keep"])
def test_one_wild_dose_supports_no_empty_range(confounded, wild_values):
    table = confounded.assign(dose=confounded.dose.mask(confounded.index == 7, 10_417))
    model = fit(table, DoseResponse(prepare={"wild_values": wild_values}))
    assert model.curve([0, 50]).supported.tolist() == [True, False]


def test_one_wild_dose_leaves_the_density_to_balance_the_others(confounded):
    table = confounded.assign(dose=confounded.dose.mask(confounded.index == 7, 10_417))
    clean, wild = (
        fit(each, DoseResponse(estimator="ipw", intervals=False)) for each in (confounded.drop(7), table)
    )
    np.testing.assert_allclose(wild.curve([-1, 1]).estimate, clean.curve([-1, 1]).estimate, atol=0.1)


def test_overlap_depends_on_neither_the_clusters_nor_the_density():
    rng, country = np.random.default_rng(0), np.repeat(np.arange(100), 12)
    dose = 2 * rng.normal(size=100)[country] + 0.3 * rng.normal(size=1200)
    table = pd.DataFrame({"country": country.astype(str), "dose": dose, "outcome": rng.normal(dose)})
    overlaps = [
        fit(
            table,
            DoseResponse(estimator="unadjusted", density=density, intervals=False),
            categorical=["country"],
            cluster=cluster,
        )
        .curve()
        .overlap
        for density, cluster in [("auto", None), ("auto", "country"), ("boosted", "country")]
    ]
    assert overlaps[0].max() < 0.5
    np.testing.assert_allclose(overlaps[1:], [overlaps[0]] * 2)


@pytest.mark.parametrize("more", [[], ["age_squared", "smokeintensity_squared", "smokeyrs", "wt71_squared"]])
def test_half_the_smokers_could_not_cut_down_by_twenty(more):
    model = DoseResponse(estimator="ipw", density="normal", intervals=False).fit(
        nhefs(),
        dose="smkintensity82_71",
        outcome="wt82_71",
        covariates=["age", "sex", "smokeintensity", "wt71", *more],
    )
    assert 0.45 < model.curve([-20]).overlap.item() < 0.75
    assert model.curve([0]).overlap.item() > 0.99


@pytest.mark.parametrize("chances", [[0.25] * 4, [0.1, 0.6, 0.2, 0.1], [1 / 3] * 3, [1 / 6] * 6])
def test_a_randomised_short_scale_raises_no_concern(chances):
    table, _ = drawn("covariate_gaps", damaged=False)
    table["dose"] = np.random.default_rng(1).choice(len(chances), 1000, p=chances)
    assert diagnose(table, dose="dose", covariates=["b", "c", "region"]).concerns == []


@pytest.mark.parametrize(("events", "blocking"), [(3, True), (20, False), (60, None)])
def test_few_events_are_a_concern(confounded, events, blocking):
    model = fit(
        confounded.assign(outcome=confounded.index < events),
        DoseResponse(estimator="linear", intervals=False),
    )
    assert getattr(concerns(model).get("few_events"), "blocking", None) is blocking


def test_the_default_slope_of_a_skewed_dose_is_local():
    rng = np.random.default_rng(0)
    a, luck = rng.normal(size=(2, 3000))
    dose = np.exp(6 + 0.8 * a + 1.3 * luck)
    table = pd.DataFrame({"a": a, "dose": dose, "outcome": rng.normal(100 * dose**0.2 + 10 * a, 3)})
    slopes = fit(table).slope(at := np.array([32, 400, 4000]))
    np.testing.assert_allclose(slopes.estimate, 20 * at**-0.8, rtol=0.15)
    assert (slopes.step < at).all()


def test_a_hidden_twin_of_a_covariate_is_within_the_bound():
    a, hidden, luck, noise = np.random.default_rng(0).normal(size=(4, 40_000))
    table = pd.DataFrame({"a": a, "dose": a + hidden + luck, "outcome": a + hidden + noise})
    found = fit(table, DoseResponse(estimator="linear", density="normal", intervals=False)).sensitivity(1, 0)
    np.testing.assert_allclose(found.covariates.bias, 0.5, rtol=0.07)


def test_a_covariate_that_explains_most_of_the_dose_bounds_nothing(confounded):
    table = confounded.assign(dose=confounded.dose + 2 * confounded.age)
    assert "could move the effect by any amount" in str(fit(table).sensitivity(1, 0))


def test_the_mean_of_a_cost_is_never_negative():
    rng = np.random.default_rng(0)
    a, dose = rng.normal(size=(2, 200))
    table = pd.DataFrame({"a": a, "dose": dose, "outcome": rng.exponential(np.exp(2 * dose.clip(max=0.5)))})
    for estimator in ("dr", "ipw"):
        assert fit(table, DoseResponse(estimator=estimator, resamples=20)).curve().band_lower.min() == 0


def test_dates_give_the_same_curve_from_a_file(tmp_path):
    table, _ = drawn("dated", rows=400)
    table = table.round(dict.fromkeys(["a", "b", "c", "dose", "outcome"], 4))
    table.to_csv(tmp_path / "table.csv", index=False, date_format="%m/%d/%Y")
    pd.testing.assert_frame_equal(fit(read_table(tmp_path / "table.csv")).curve(), fit(table).curve())
