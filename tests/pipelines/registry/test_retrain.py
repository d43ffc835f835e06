import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from doselab import DoseResponse
from doselab.cli import main
from doselab.models.diagnostics.scorer import scorer_for
from doselab.models.diagnostics.yardstick import Yardstick
from doselab.models.estimands.change import effect_change, loses_doses
from doselab.tracking.store.connection import connect

ROLES = {"dose": "ads", "outcome": "sales", "covariates": ["income"]}


def month(seed, slope=2.0, level=0.0, rows=400):
    income, luck, noise = np.random.default_rng(seed).normal(size=(3, rows))
    ads = 5 + 0.5 * income + luck
    return pd.DataFrame(
        {"income": income, "ads": ads, "sales": level + slope * (ads - 5) + 2 * income + noise}
    )


def fitted(frame):
    return DoseResponse(density="normal").fit(frame, **ROLES)


@pytest.fixture
def retrain(store, capsys):
    month(0).to_csv("first.csv")
    flags = ["--dose", "ads", "--outcome", "sales", "--covariates", "income", "--density", "normal"]
    assert (
        main(["fit", "first.csv", *flags, "--experiment", "e", "--register", "m"])
        == main(["promote", "m"])
        == 0
    )

    def run(frame, *flags):
        frame.to_csv("next.csv")
        capsys.readouterr()
        status = main(["retrain", "m", "next.csv", "--json", "--out", "out", *flags])
        return status, json.loads(capsys.readouterr().out)

    return run


def test_an_unchanged_effect_is_promoted_and_a_reversed_one_needs_a_reason(retrain, capsys):
    status, result = retrain(month(1, level=7))
    assert (status, result["promoted"], result["version"], result["runs"][0]["verdict"]) == (
        0,
        True,
        2,
        "chosen",
    )
    assert "agrees within noise" in connect().get_model_version("m", "2").description

    status, result = retrain(month(2, slope=-2))
    assert (status, result["promoted"], result["needs"]) == (1, False, "--reason")
    assert result["change"]["slopes"] == pytest.approx([2, -2], abs=0.2)
    assert "Not promoted" in Path("out/changes.html").read_text()
    assert "changes.html" in [each.path for each in connect().list_artifacts(result["run_id"])]

    assert main(["promote", "m", "--run", result["run_id"], "--reason", "New campaign", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["reason"].startswith("New campaign. The effect has changed")
    assert main(["versions", "m", "--json", "--out", "out"]) == 0
    versions = json.loads(capsys.readouterr().out)["versions"]
    assert [(each["aliases"], round(each["average_slope"])) for each in versions] == [
        ("champion", -2),
        ("", 2),
        ("", 2),
    ]


@pytest.mark.parametrize(
    ("column", "factor", "needs", "words"),
    [
        ("ads", 1000, "--force and --reason", "would answer null"),
        ("income", 100, "--reason", "units or meaning"),
    ],
)
def test_other_units_stop_it(retrain, column, factor, needs, words):
    frame = month(1)
    status, result = retrain(frame.assign(**{column: factor * frame[column]}))
    assert (status, result["needs"], words in result["error"]) == (1, needs, True)
    assert connect().get_registered_model("m").aliases["champion"] in (1, "1")


@pytest.mark.slow
def test_a_year_stops_for_its_two_changes_and_its_broken_file_alone(retrain):
    stops = {}
    for number, slope in enumerate([2] * 4 + [3.2] * 4 + [1] * 4, 1):
        frame = month(number, slope, level=np.sin(number))
        status, result = retrain(frame.assign(ads="#REF!") if number == 7 else frame)
        if status:
            stops[number] = status
        if status == 1:
            assert main(["promote", "m", "--run", result["run_id"], "--reason", "Checked"]) == 0
    assert stops == {5: 1, 7: 2, 9: 1}


def test_the_yardstick_gives_the_scorers_own_gap_and_error():
    old, new = fitted(month(1, slope=1.5)), fitted(month(2))
    data, own = new.result.analysis.data, np.array(new.diagnostics().block_losses)
    scorer = scorer_for(data)
    gaps = scorer.block_losses([old.curve(scorer.doses).estimate] * 5) - own
    kept = Yardstick.from_state(json.loads(json.dumps(Yardstick.of(scorer, own, data).to_state())))
    assert kept.gap(old.result.curve) == pytest.approx((gaps.mean(), gaps.std(ddof=1) / 20**0.5))


def test_a_change_must_be_both_sure_and_large_and_is_located():
    old, frame = fitted(month(1, rows=4000)).result.curve, month(2, rows=4000)
    slight = effect_change(old, fitted(frame.assign(sales=frame.sales + 0.3 * frame.ads)).result.curve)
    assert slight.p_value < 0.01 and slight.share == pytest.approx(0.13, abs=0.03)
    assert slight.is_material(0.1) and not slight.is_material(0.25)
    step = effect_change(old, fitted(frame.assign(sales=frame.sales + 3 * (frame.ads > 6.5))).result.curve)
    assert step.is_material(0.25) and step.doses[np.abs(step.differences).argmax()] > 6.5
    assert [
        loses_doses(old, fitted(each).result.curve, len(each)) for each in (frame, frame[frame.ads < 6.5])
    ] == [False, True]
