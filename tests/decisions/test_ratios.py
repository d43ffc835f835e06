"""Ratios, elasticities, confidence levels and the best dose, on a demand curve of elasticity −2."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from doselab import DoseResponse, InputError
from doselab.cli import main
from doselab.models.estimands.best_dose import Payoff, best_dose
from doselab.models.estimands.curve import Curve

ROLES = {"dose": "price", "outcome": "sales", "covariates": ["income"]}


@pytest.fixture(scope="module")
def shops():
    rng = np.random.default_rng(0)
    income = rng.normal(size=1500)
    price = np.exp(2 + 0.15 * income + 0.25 * rng.normal(size=1500))
    return pd.DataFrame(
        {"income": income, "price": price, "sales": rng.poisson(900 / price**2 * np.exp(0.3 * income))}
    )


@pytest.fixture(scope="module")
def model(shops):
    return DoseResponse().fit(shops, **ROLES)


def test_ratios_and_elasticities(model):
    assert model.contrast(10, 5, scale="ratio").estimate.item() == pytest.approx(0.25, abs=0.015)
    assert model.slope([6, 8, 10], scale="elasticity").estimate.tolist() == pytest.approx([-2] * 3, abs=0.2)


def test_the_best_price_is_twice_the_unit_cost(model):
    best = model.best_dose(value=-4, value_per_dose=1).iloc[0]
    assert best.dose == pytest.approx(8, abs=0.4)
    assert 6.5 < best.dose_lower < 8 < best.dose_upper
    assert best.lower < 4 * 900 / 64 * np.exp(0.045) < best.upper


def test_a_harm_is_least_at_the_highest_supported_dose_that_rows_got(model):
    best, curve = model.best_dose(value=-1).iloc[0], model.result.curve
    assert best.dose == curve.nodes[curve.supported & (curve.shares > 0)].max() > 14
    assert best.lower < best.estimate < best.upper <= 0


def test_the_luckiest_dose_of_a_flat_curve_keeps_its_coverage():
    """A pointwise interval would hold the truth in about half of these."""
    grid, ones, rng = np.arange(30.0), np.ones(30), np.random.default_rng(0)
    known = {"grid": grid, "atoms": grid[:0], "covariance": np.eye(30), "supported": ones > 0}
    known |= {"overlap": ones, "shares": ones / 30, "point_critical": 1.96, "band_critical": 3.14, "step": 1}
    curves = (
        Curve(dose_name="", outcome_name="", estimates=rng.normal(size=30), **known) for _ in range(300)
    )
    assert np.mean([best_dose(curve, Payoff())["lower"] < 0 for curve in curves]) > 0.95


def test_without_intervals_the_best_dose_has_none(shops):
    best = DoseResponse(estimator="unadjusted", intervals=False).fit(shops, **ROLES).best_dose()
    assert best.dose.item() < 4
    assert best[["dose_lower", "dose_upper", "lower", "upper"]].isna().all(axis=None)


@pytest.mark.parametrize(("scale", "axis"), [("ratio", "log"), ("difference", "linear")])
def test_a_plot_against_a_reference_dose_draws_the_contrasts(model, scale, axis):
    axes = model.plot(baseline=6, scale=scale).axes[0]
    [line] = (line for line in axes.lines if line.get_linestyle() == ":")
    np.testing.assert_allclose(line.get_ydata(), model.contrast(None, 6, scale).estimate)
    assert (axes.get_yscale(), axes.get_ylabel()[-9:]) == (axis, "that at 6")


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (lambda model: model.best_dose(cost=np.nan), "cost must be one finite number"),
        (lambda model: model.best_dose(value=0), "the outcome does not count"),
        (lambda model: model.slope(scale="ratio"), "'unit' or 'elasticity'"),
        (lambda model: model.plot(scale="ratio"), "one number as its baseline"),
        (lambda model: model.plot(baseline=99), "99 is outside the observed doses"),
        (lambda model: DoseResponse(level=95), "'level' is 95"),
    ],
    ids=range(6),
)
def test_a_bad_question_is_named(model, question, message):
    with pytest.raises(InputError, match=message):
        question(model)


def test_the_level_reaches_every_interval_and_every_label(shops, model, store, capsys):
    narrow = DoseResponse(level=0.8).fit(shops, **ROLES)
    for table in (narrow.curve([8]), narrow.contrast(8, 6), narrow.average_slope()):
        assert ((table.upper - table.estimate) / table.std_error).item() == pytest.approx(1.282, abs=0.03)
    assert narrow.result.curve.band_critical < model.result.curve.band_critical - 0.4
    shops.head(300).to_csv("t.csv", index=False)
    fit = ["fit", "t.csv", "--dose", "price", "--outcome", "sales", "--covariates", "income"]
    main([*fit, "--level", "0.8", "--out", "out"])
    for text in (capsys.readouterr().out, Path("out/report.html").read_text("utf-8")):
        assert "80% interval" in text
        assert "95% interval" not in text
