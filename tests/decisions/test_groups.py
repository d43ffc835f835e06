import numpy as np
import pandas as pd
import pytest

from doselab import DoseResponse, InputError
from tests.decisions.conftest import ROLES, draw, mean


def holds(row, truth, errors=3):
    return abs(row.estimate - truth) < errors * row.std_error


def test_each_group_gets_its_own_effect(model, everyone):
    table = model.contrast(6, 4, by="kind").set_index("group")
    truths = (mean(everyone, 6) - mean(everyone, 4)).groupby(everyone.kind).mean()
    assert list(table.index) == ["NA", "common", "rare"]
    assert all(holds(table.loc[kind], truth) for kind, truth in truths.items())
    assert table.std_error["common"] < table.std_error["rare"] < 0.15
    assert model.same_effect_p_value("kind") < 1e-4
    assert model.same_effect_p_value("coin") > 0.05


def test_every_question_takes_groups(model):
    for table in (
        model.curve([4, 5], by="coin"),
        model.slope([4, 5], scale="elasticity", by="coin"),
        model.contrast([4, 6], 5, "ratio", by="coin"),
    ):
        assert (table.columns[0], table.group.tolist()) == ("group", [0, 0, 1, 1])
    assert model.average_slope(by="kind").estimate.tolist() == pytest.approx([0, 0, 0.5], abs=0.15)
    assert model.best_dose(by="kind").dose.tolist() == pytest.approx([5, 5, 5.83], abs=0.25)
    assert [len(panel.axes) for panel in model.plot(by="kind", baseline=5, scale="ratio").subfigs] == [2] * 3


def test_a_group_has_its_own_overlap_and_support(model):
    table = model.curve([2.5], by="size")
    assert table.group.tolist()[0].startswith("up to -0.")
    assert table.overlap.iloc[0] > 0.9 > 0.1 > table.overlap.iloc[-1]
    assert (table.supported.iloc[0], table.supported.iloc[-1]) == (True, False)


@pytest.mark.parametrize("adjusted", [True, False])
def test_an_effect_in_a_minority_is_not_shrunk_away(adjusted):
    estimates = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        x, minority = rng.normal(size=1500), 1 * (rng.random(1500) < 0.15)
        t = 0.6 * x + rng.normal(size=1500)
        frame = pd.DataFrame(
            {"x": x, "minority": minority, "t": t, "y": x + 0.25 * t * minority + rng.normal(size=1500)}
        )
        fit = DoseResponse(density="normal").fit(
            frame, dose="t", outcome="y", covariates=["x", *["minority"] * adjusted]
        )
        answers = [fit.contrast(1, -1, by="minority").iloc[1]]
        answers += (
            [fit.for_population(frame.query("minority == 1")).contrast(1, -1).iloc[0]] if adjusted else []
        )
        assert all(holds(answer, 0.5) for answer in answers)
        estimates.append([answer.estimate for answer in answers])
    assert np.mean(estimates, axis=0) == pytest.approx(0.5, abs=0.15)


def test_a_population_like_the_sample_has_the_samples_curve(model, shops):
    same = model.for_population(shops).curve([4, 6])
    assert same.estimate.tolist() == pytest.approx(model.curve([4, 6]).estimate.tolist())


def test_equal_ratios_are_told_from_equal_differences():
    rng = np.random.default_rng(0)
    big, t = rng.integers(2, size=2000), rng.normal(size=2000)
    frame = pd.DataFrame({"big": big, "t": t, "y": rng.poisson(np.exp(1 + big + 0.3 * t))})
    fit = DoseResponse(density="normal").fit(frame, dose="t", outcome="y", covariates=["big"])
    assert fit.same_effect_p_value("big") < 0.001 < 0.05 < fit.same_effect_p_value("big", scale="ratio")


def test_groups_follow_the_rows_through_gaps_trimming_and_a_wild_value(everyone):
    frame = draw(1200, 2)
    frame.iloc[:100, frame.columns.get_loc("sales")] = np.nan
    frame.iloc[100:200, frame.columns.get_loc("size")] = np.nan
    frame.loc[frame.index[frame.kind == "NA"][-1], ["ads", "sales"]] = 5, 20_000
    fit = DoseResponse(trim={"dose": (2, 98)}, density="normal").fit(frame, **ROLES)
    assert holds(fit.contrast(6, 4, by="kind").iloc[2], 1)
    levels = fit.curve(5, by="kind").estimate
    assert levels[0] - levels[1] == pytest.approx(20_000 / (frame.kind == "NA").sum(), rel=0.2)


def test_any_column_makes_groups(shops):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(1500) % 400, "D")
    towns = np.where(
        np.arange(1500) < 60, np.char.add("village ", (np.arange(1500) % 30).astype(str)), "city"
    )
    frame = shops.assign(
        day=days,
        town=towns,
        answer=shops.coin * 7,
        grade=pd.Categorical(np.where(shops.coin, "low", "high"), ["low", "high"]),
        age=pd.Series(np.arange(1500) % 80, shops.index).mask(np.arange(1500) < 80),
    )
    fit = DoseResponse(density="normal", prepare={"missing_codes": {"answer": [7]}}).fit(frame, **ROLES)
    frame["grade"] = "changed afterwards"

    def groups(by):
        return fit.curve(5, by=by).group.tolist()

    assert groups("grade") == ["low", "high"]
    assert groups("answer") == [0, "(missing)"]
    assert groups("town") == ["city", "(other)"]
    assert groups("AGE") == ["up to 19", "over 19 to 39", "over 39 to 59", "over 59", "(missing)"]
    assert groups("day")[0] == "up to 2024-04-03"
    assert groups(pd.cut(shops.taste, [-9, 0, 9])) == [pd.Interval(-9, 0), pd.Interval(0, 9)]


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("knd", "Did you mean 'kind'"),
        ("sales", "settled before the dose"),
        (["kind", "coin"], "one column's name"),
        (pd.Series([1, 2]), "fitted table's index"),
    ],
)
def test_a_wrong_by_is_refused(model, by, message):
    with pytest.raises(InputError, match=message):
        model.curve(by=by)


def test_ids_and_other_estimators_are_refused(model, shops):
    with pytest.raises(InputError, match="Of the 1,500 in 'group', 0 are so common"):
        model.curve(by=pd.Series(shops.index, shops.index))
    other = DoseResponse(estimator="ipw", density="normal", intervals=False).fit(shops, **ROLES)
    for ask in (lambda: other.curve(by="kind"), lambda: other.policy(cap=5), lambda: other.predict(shops)):
        with pytest.raises(InputError, match="'ipw' lacks"):
            ask()


def test_a_groups_quiet_rows_do_not_speak_for_its_noisy_ones():
    """In the group, which is no covariate, only the noisy rows respond."""
    rng = np.random.default_rng(0)
    noisy, group, t = rng.integers(2, size=4000), rng.random(4000) < 0.2, rng.normal(size=4000)
    y = 2 * t * noisy * group + (0.5 + 2 * noisy) * rng.normal(size=4000)
    frame = pd.DataFrame({"noisy": noisy, "group": group, "t": t, "y": y})
    fit = DoseResponse(density="normal").fit(frame, dose="t", outcome="y", covariates=["noisy"])
    assert fit.average_slope(by="group").estimate.tolist() == pytest.approx([0, 1], abs=0.2)
