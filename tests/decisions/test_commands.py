"""The questions through `fit`, the run and the report, and `score`."""

from pathlib import Path

import pandas as pd
import pytest

from doselab import DoseResponse, read_table, record
from doselab.cli import main
from doselab.pipelines import score
from doselab.tracking.runs.queries import find_fits
from doselab.tracking.store.connection import connect
from tests.decisions.conftest import ROLES, draw
from tests.serving import load

FIT = ["fit", "t.csv", "--dose", "ads", "--outcome", "sales", "--covariates", "size,taste,kind"]
ODD = "=<b>$x$"


@pytest.fixture
def table(store):
    frame = draw(400, 5)
    frame.assign(coin=frame.coin.map({0: ODD, 1: "_plain"})).to_csv("t.csv", index_label="shop")
    return read_table("t.csv")


def test_a_fit_answers_its_questions_everywhere(table, capsys):
    asked = ["--by", "coin", "--contrast", "6,4", "--scale", "ratio", "--policy", "cap=5;shift=-1,floor=4"]
    more = ["--payoff", "value=2,cost=0.5", "--density", "normal", "--out", "out", "--register", "m"]
    assert main([*FIT, *asked, *more]) == 0
    printed, report, [run] = capsys.readouterr().out, Path("out/report.html").read_text(), find_fits()
    model = DoseResponse(density="normal").fit(table, **ROLES)

    groups = pd.read_csv("out/group_effects.csv")
    assert groups.group.tolist() == [f"'{ODD}", "_plain"]
    assert groups.lower.tolist() == pytest.approx(model.contrast(6, 4, "ratio", by="coin").lower.tolist())
    assert {
        name: run.metrics[name] for name in ("contrast", "policy_2", "best_dose", "personalising_gain")
    } == pytest.approx(
        {
            "contrast": model.contrast(6, 4, "ratio").estimate.item(),
            "policy_2": model.policy(shift=-1, floor=4).estimate.item(),
            "best_dose": model.best_dose(2, cost=0.5).dose.item(),
            "personalising_gain": model.personalising_gain(2, cost=0.5).estimate.item(),
        }
    )
    for text in (printed, report):
        assert all(
            words in text
            for words in ("were 6 rather than 4", "a ratio of", "shift -1, floor 4", "one dose for all")
        )
    assert "=&lt;b&gt;$x$" in report
    files = {each.path for each in connect().list_artifacts(run.id)}
    assert {"groups_1.png", "policies.png", "payoff.png", "contrast.png", "group_curves.csv"} <= files

    served = load("models:/m/1").predict(table[ROLES["covariates"]], params={"recommend": True})
    assert served.dose.tolist() == model.recommend(table, 2, cost=0.5).dose.tolist()
    assert DoseResponse.load("models:/m/1").predict(table, 5).equals(model.predict(table, 5))

    from doselab.pipelines.fit.config import make_config

    questions = make_config(connect().download_artifacts(run.id, "config.yaml"), {}).questions
    assert (questions.by, str(questions.policy[1]), questions.payoff.cost) == (
        ("coin",),
        "shift -1, floor 4",
        0.5,
    )


def test_a_recorded_model_takes_the_same_questions_and_survives_an_impossible_budget(table):
    model = DoseResponse(density="normal").fit(table, **ROLES)
    run_id = record(model, by="kind", policy={"cap": 5}, payoff={"budget": 1})
    assert {"same_effect_p_value_1", "policy_1", "best_dose"} <= set(connect().get_run(run_id).data.metrics)
    assert "budget of 1 is too small" in Path(connect().download_artifacts(run_id, "report.html")).read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--by", "cion"], "Did you mean 'coin'"),
        (["--by", "shop"], "Groups need from 2"),
        (["--by", "coin", "--estimator", "ipw"], "need 'dr'"),
        (["--contrast", "60,4"], "two different doses from"),
        (["--policy", "top=3"], "Unknown option 'top'"),
        (["--policy", "10"], "such as cap=10"),
        (["--payoff", "value=0"], "the outcome does not count"),
    ],
)
def test_a_wrong_question_is_refused_before_any_run(table, capsys, flags, message):
    assert main([*FIT, *flags]) == 2
    assert message in capsys.readouterr().err
    assert not connect().search_runs([each.experiment_id for each in connect().search_experiments()])


@pytest.fixture
def saved(model, table):
    model.save("model")
    table.assign(shop=[f"{n:04}" for n in range(400)]).to_csv("new.csv", index=False, sep=";", decimal=",")
    return ["score", "model", "new.csv"]


def test_a_file_is_scored_in_batches(model, table, saved, monkeypatch):
    monkeypatch.setattr(score, "BATCH_LINES", 150)
    assert main([*saved, "--doses", "4,6", "--keep", "shop", "--out", "scores.parquet"]) == 0
    lines, expected = pd.read_parquet("scores.parquet"), model.predict(table, [4, 6])
    assert lines.shop.tolist()[:3] == ["0000", "0000", "0001"]
    pd.testing.assert_frame_equal(lines.drop(columns="shop"), expected)

    assert main([*saved, "--out", "own.csv"]) == 0
    own = pd.read_csv("own.csv")
    assert own.dose.tolist() == pytest.approx(table.ads.tolist())
    assert own.estimate.iloc[-1] == pytest.approx(
        model.predict(table.tail(1), table.ads.iloc[-1]).estimate.item()
    )
    assert set(own.coin) == {f"'{ODD}", "_plain"}


def test_a_budget_spans_the_whole_file(model, table, saved):
    assert main([*saved, "--payoff", "budget=1700", "--out", "doses.csv"]) == 0
    assert pd.read_csv("doses.csv").dose.tolist() == pytest.approx(
        model.recommend(table, budget=1700).dose.tolist()
    )


def test_a_failed_scoring_loses_nothing(table, saved, capsys):
    Path("old.csv").write_text("kept")
    before = Path("new.csv").read_bytes()
    assert main([*saved, "--payoff", "budget=1", "--out", "old.csv"]) == 2
    assert main([*saved, "--out", "new.csv"]) == 2
    assert main(["score", "models:/none@champion", "new.csv", "--out", "old.csv"]) == 2
    assert (Path("old.csv").read_text(), Path("new.csv").read_bytes()) == ("kept", before)
    assert "Traceback" not in capsys.readouterr().err


def test_a_row_without_a_dose_is_scored_as_a_gap(table, saved):
    table.assign(ads=table.ads.mask(table.index == 3)).to_parquet("gappy.parquet")
    assert main(["score", "model", "gappy.parquet", "--out", "own.parquet"]) == 0
    assert pd.read_parquet("own.parquet").estimate.isna().tolist()[:3] == [False, True, False]


@pytest.mark.parametrize(("format", "start"), [("pdf", b"%PDF"), ("svg", b"<?xml")])
def test_figures_are_saved_for_a_journal(table, format, start):
    assert (
        main([*FIT, "--by", "coin", "--label", "dose_unit=€ a day", "--figures", format, "--out", "out"]) == 0
    )
    files = {path.stem: path.read_bytes() for path in Path("out").glob(f"*.{format}")}
    assert files.keys() == {"curve", "diagnostics", "groups_1"}
    assert all(content.startswith(start) for content in files.values())
    assert format == "pdf" or "ads (€ a day)" in files["curve"].decode()
