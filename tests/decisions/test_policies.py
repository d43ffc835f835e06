import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from doselab import DoseResponse, InputError
from doselab.models.estimands.best_dose import Payoff
from doselab.models.estimands.policies import transport_of
from tests.decisions.conftest import mean


@pytest.mark.parametrize(
    ("policy", "rule"),
    [
        ({"cap": 5.5}, lambda table: table.ads.clip(upper=5.5)),
        ({"floor": 4.5}, lambda table: table.ads.clip(lower=4.5)),
        ({"shift": 0.5}, lambda table: table.ads + 0.5),
        ({"times": 0.9, "floor": 4}, lambda table: (0.9 * table.ads).clip(lower=4)),
    ],
)
def test_a_policy_is_valued_alike_by_keyword_and_by_rule(model, everyone, policy, rule):
    answer = model.policy(**policy)
    truth = np.mean(mean(everyone, rule(everyone)) - mean(everyone, everyone.ads))
    assert abs(answer.estimate.item() - truth) < 3 * answer.std_error.item() < 0.1
    assert answer.supported.item()
    pd.testing.assert_frame_equal(model.policy(rule), answer)


def test_a_rule_may_read_other_columns_and_leave_rows_alone(model, everyone):
    answer = model.policy(
        lambda table: pd.Series(6.0, table.index).where(table.kind == "rare").sort_index()
    ).iloc[0]
    truth = np.mean((mean(everyone, 6) - mean(everyone, everyone.ads)) * (everyone.kind == "rare"))
    assert abs(answer.estimate - truth) < 3 * answer.std_error
    assert answer.moved == pytest.approx(0.15, abs=0.02)


def test_a_policy_that_changes_nothing_has_no_effect(model):
    answer = model.policy(cap=100).iloc[0]
    assert (answer.estimate, answer.lower, answer.upper, answer.moved) == pytest.approx(
        (0, 0, 0, 0), abs=1e-9
    )


def test_a_policy_beyond_the_data_says_so(model):
    near, far, outside = (model.policy(shift=shift).iloc[0] for shift in (0.2, 2.5, 100))
    assert (near.supported, far.supported, outside.supported) == (True, False, False)
    assert near.overlap > 0.9 > 0.5 > far.overlap
    assert outside.held == pytest.approx(1)


def test_the_weights_of_a_shift_are_the_ratio_of_two_normal_densities(model, shops):
    transport, error = transport_of(model.result, "", Payoff()), shops.ads - 5 - 0.6 * shops["size"]
    found = 1 + transport.arm(lambda doses: doses + 0.3).ratios - transport.observed().ratios
    assert np.mean(np.abs(found - norm.pdf(error - 0.3) / norm.pdf(error))) < 0.05


def test_a_right_density_corrects_a_wrong_outcome_model():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 10_000)
    t = 0.7 * x + rng.normal(size=10_000)
    frame = pd.DataFrame({"x": x, "t": t, "y": t * x + rng.normal(size=10_000)})
    wrong = DoseResponse(density="normal", options={"dr": {"outcome_model": "linear"}})
    answer = wrong.fit(frame, dose="t", outcome="y", covariates=["x"]).policy(
        lambda table: table.t + 0.3 * table.x
    )
    plug_in = wrong.curve(t + 0.3 * x).estimate.mean() - wrong.curve(t).estimate.mean()
    assert abs(plug_in - 0.4) > 0.1
    assert answer.estimate.item() == pytest.approx(0.4, abs=0.05)


def test_a_rule_learned_from_the_same_rows_is_valued_out_of_fold():
    """The dose does nothing, so a rule that remembers the lucky rows gains nothing."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(600, 3)), columns=["x", "t", "y"])
    fit = DoseResponse(density="normal").fit(frame, dose="t", outcome="y", covariates=["x"])

    def learn(rows):
        return lambda table: (rows.t * np.sign(rows.y)).reindex(table.index, fill_value=0)

    assert fit.policy(learn(frame)).lower.item() > 0
    assert fit.policy(learn=learn).lower.item() < 0


def test_a_rule_that_asks_the_model_gets_one_without_each_fold(model, shops, everyone):
    seen = []

    def rule(table):
        seen.append(model.predict(table.head(1), 5).estimate.item())
        return model.recommend(table)

    answer, new = model.policy(rule).iloc[0], everyone.head(20_000)
    assert len(set(seen)) == 6
    assert model.predict(shops.head(1), 5).estimate.item() == seen[0]
    truth = np.mean(mean(new, model.recommend(new).dose) - mean(new, new.ads))
    assert abs(answer.estimate - truth) < 3 * answer.std_error


def test_personalising_wins_only_where_effects_differ(model, confounded):
    assert model.personalising_gain().beats_one_dose.item()
    assert model.personalising_gain(budget=1500 * 4.5).estimate.item() == pytest.approx(0.17, abs=0.08)
    same = DoseResponse().fit(confounded, dose="dose", outcome="outcome", covariates=["age", "noise"])
    assert not same.personalising_gain(cost=2).beats_one_dose.item()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Give one policy"),
        ({"rule": len, "cap": 1}, "Give one policy"),
        ({"floor": 2, "cap": 1}, "above the cap"),
        ({"cap": np.nan}, "finite"),
        ({"rule": 10}, "a function from the table"),
        ({"rule": lambda table: [1, 2]}, "each of the table's 1,500 rows"),
        ({"rule": lambda table: None}, "not a NoneType"),
        ({"rule": lambda table: table.kind}, "must return a number"),
        ({"rule": lambda table: np.inf}, "infinite"),
    ],
)
def test_a_wrong_policy_is_refused(model, arguments, message):
    with pytest.raises(InputError, match=message):
        model.policy(**arguments)
