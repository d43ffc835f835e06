from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

from doselab import DoseResponse, InputError
from doselab.models.rows.building import row_model, smoother_fit
from doselab.models.rows.recommending import allocate
from tests.decisions.conftest import ROLES, draw, mean


def test_rows_curves_are_near_the_truth_and_average_to_the_curve(model, shops):
    table, truth = model.predict(shops, [4, 6]), np.column_stack([mean(shops, 4), mean(shops, 6)]).ravel()
    assert table.row.tolist()[:3] == ["shop 0", "shop 0", "shop 1"]
    assert np.mean((table.estimate - truth) ** 2) < 0.02
    assert np.mean((table.lower < truth) & (truth < table.upper)) > 0.9
    assert np.mean(table.upper - table.lower) < 0.6
    assert table.groupby("dose").estimate.mean().tolist() == pytest.approx(
        model.curve([4, 6]).estimate.tolist()
    )


def test_a_rows_own_effect_has_an_interval(model, shops):
    table, truth = model.predict(shops, 6, baseline=4).set_index("row"), mean(shops, 6) - mean(shops, 4)
    assert np.mean((table.contrast_lower < truth) & (truth < table.contrast_upper)) > 0.9
    assert np.mean((table.contrast_lower > 0) | (table.contrast_upper < 0)) > 0.6


def test_a_rows_answer_does_not_depend_on_its_batch(model):
    rows = draw(40_000, 3)
    rows.iloc[::7, 0], rows.iloc[::11, 2] = np.nan, None
    together, advice = model.predict(rows, 5.5), model.recommend(rows)
    for at in (0, 7, 11, 39_999, int((rows.kind == "NA").argmax())):
        pd.testing.assert_frame_equal(
            model.predict(rows[at : at + 1], 5.5).set_axis([at]), together[at : at + 1]
        )
        pd.testing.assert_frame_equal(model.recommend(rows[at : at + 1]), advice[at : at + 1], atol=1e-5)


def test_a_gap_is_filled_from_the_rest_of_its_row_and_widens_the_interval():
    rng = np.random.default_rng(0)
    x, t = rng.normal(size=(2, 800))
    frame = pd.DataFrame(
        {"x": x, "proxy": x + 0.3 * rng.normal(size=800), "t": t, "sign": np.where(x > 0, "up", "down")}
    )
    frame["y"] = t + 3 * x + 2 * (x > 0) + 0.2 * rng.normal(size=800)
    fit = DoseResponse(density="normal").fit(frame, dose="t", outcome="y", covariates=["x", "proxy", "sign"])
    rows = pd.DataFrame({"x": [1, None, 1, 1], "proxy": 1, "sign": ["up", "up", None, "sideways"]})
    table = fit.predict(rows, 0)
    assert table.estimate.tolist() == pytest.approx([5] * 4, abs=0.55)
    assert table.imputed.tolist() == [False, True, True, True]
    assert table.std_error[1] > 5 * table.std_error[0]
    assert table.estimate[2] == pytest.approx(table.estimate[3])


def test_a_dose_is_supported_only_for_rows_that_get_it(model):
    rows = pd.DataFrame({"size": [-2, 2, 40], "taste": 0, "kind": "common"})
    table = model.predict(rows, [3, 7, 50]).pivot(index="row", columns="dose")
    assert table.supported.to_numpy().tolist() == [[True, False, False], [False, True, False], [False] * 3]
    assert table.estimate[50].isna().all()
    assert model.recommend(rows).dose.isna().tolist() == [False, False, True]


def test_recommendations_take_most_of_the_possible_gain(model):
    rows = draw(5000, 4)
    advice, best = model.recommend(rows), 5 + 0.7 * rows.taste + (rows.kind == "rare") / 1.2
    even, own = np.mean(mean(rows, best.mean())), np.mean(mean(rows, advice.dose))
    assert advice.index.equals(rows.index)
    assert own - even > 0.85 * (np.mean(mean(rows, best)) - even)
    assert advice.gain.mean() == pytest.approx(own - np.mean(mean(rows, rows.ads)), abs=0.06)


def test_no_row_is_sent_past_a_limit_of_its_own():
    """The outcome only rises, but one kind never gets far from the middle."""
    rng = np.random.default_rng(0)
    narrow = rng.integers(2, size=2000)
    t = rng.uniform(-1, 1, 2000) * np.where(narrow, 1, 4)
    frame = pd.DataFrame({"narrow": narrow, "t": t, "y": t + rng.normal(size=2000)})
    doses = DoseResponse().fit(frame, dose="t", outcome="y", covariates=["narrow"]).recommend(frame).dose
    assert 0.7 < doses[narrow == 1].min() <= doses[narrow == 1].max() < 1.05
    assert doses[narrow == 0].min() > 3.3


def test_only_listed_prices_are_recommended():
    rng = np.random.default_rng(0)
    x, price = rng.normal(size=1500), rng.choice([10, 20, 30, 40], 1500)
    frame = pd.DataFrame({"x": x, "price": price, "sales": 50 + 8 * x - price + rng.normal(size=1500)})
    fit = DoseResponse().fit(frame, dose="price", outcome="sales", covariates=["x"])
    assert {20, 30} <= set(fit.recommend(frame, value=0, value_per_dose=1).dose) <= {10, 20, 30, 40}
    assert fit.best_dose(value=0, value_per_dose=1).dose.item() in (20, 30)
    assert not fit.policy(shift=5).supported.item()


def test_a_budget_is_kept_and_spent(model, shops):
    assert 6500 - 0.5 < model.recommend(shops, budget=6500).dose.sum() <= 6500
    pd.testing.assert_frame_equal(model.recommend(shops, budget=1e9), model.recommend(shops))
    with pytest.raises(InputError, match="lowest plausible doses add up to 4"):
        model.recommend(shops, budget=100)


def test_the_allocation_is_within_one_row_of_the_linear_programmes():
    rng, doses = np.random.default_rng(0), np.arange(1.0, 9)
    gains = np.where(rng.random((200, 8)) < 0.8, rng.normal(size=(200, 8)) + 0.4 * doses, -np.inf)
    choices, allowed = allocate(gains, doses, 700), np.isfinite(gains).ravel()
    bound = -linprog(
        -gains.ravel()[allowed],
        A_ub=np.tile(doses, 200)[None, allowed],
        b_ub=[700],
        A_eq=np.repeat(np.eye(200), 8, axis=1)[:, allowed],
        b_eq=np.ones(200),
    ).fun
    assert doses[choices].sum() <= 700
    assert bound - 4 < gains[np.arange(200), choices].sum() <= bound + 1e-9


def test_equal_rows_share_a_budget():
    choices = allocate(np.tile([0.0, 1], (10, 1)), np.array([0.0, 1]), 4)
    assert choices.sum() == 4


def test_no_rows_give_no_lines_and_a_missing_covariate_is_named(model, shops):
    assert list(model.predict(shops[:0], [1, 2])) == list(model.predict(shops[:1], 1))
    assert model.recommend(shops[:0], budget=5).empty
    with pytest.raises(InputError, match="Unknown column 'taste'"):
        model.predict(shops.drop(columns="taste"))
    with pytest.raises(InputError, match="'size' holds 'big' in row shop 0"):
        model.recommend(shops[:1].assign(size="big"))


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y"])
def test_one_rows_date_is_read_as_the_fitted_ones_were(shops, spelling):
    days = pd.date_range("2024-03-01", periods=300)
    frame = shops.head(300).assign(day=days.strftime(spelling), sales=lambda table: table.sales + days.month)
    fit = DoseResponse(density="normal").fit(frame, **ROLES | {"covariates": ["size", "day"]})
    assert fit.predict(frame[10:11], 5).estimate.item() == pytest.approx(fit.predict(frame, 5).estimate[10])


def test_the_smoothers_gradient_is_that_of_its_marginal_likelihood(shops):
    fit = smoother_fit(DoseResponse(density="normal").fit(shops.head(200), **ROLES).result)

    def loss(scales):
        _, regressors, _, prior = fit._solve(scales, slice(None))
        covariance = regressors @ np.linalg.solve(prior, regressors.T) + np.diag(1 / fit._weights)
        return (
            fit._response @ np.linalg.solve(covariance, fit._response) + np.linalg.slogdet(covariance)[1]
        ) / 2

    steps = 1e-4 * np.eye(len(fit._scales))
    slow = [(loss(fit._scales + step) - loss(fit._scales - step)) / 2e-4 for step in steps]
    assert fit._gradient(fit._scales) == pytest.approx(slow, abs=0.02)


def test_the_smoother_follows_a_peak_that_moves_with_several_covariates():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1500, 4)), columns=["a", "b", "c", "t"])
    peak = 0.6 * (frame.a + frame.b)
    frame["y"] = 3 * np.exp(-((frame.t - peak) ** 2) / 2) + frame.c + 0.5 * rng.normal(size=1500)
    rows = row_model(
        DoseResponse(density="normal").fit(frame, dose="t", outcome="y", covariates=list("abc")).result
    )
    truth = 3 * np.exp(-((0.5 - peak) ** 2) / 2) + frame.c
    mixed, alone = (
        np.var(each.predict(rows.read(frame), np.array([[0.5]]))["estimate"] - truth)
        for each in (rows, replace(rows, smoother=None))
    )
    assert mixed < 0.9 * alone
