import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from doselab.cli import main
from doselab.models.arrays import child_seed
from doselab.models.estimators.gps.linear import Linear
from doselab.pipelines.simulate.config import make_study_config
from doselab.pipelines.simulate.replicate import score
from doselab.pipelines.simulate.study import prepare
from doselab.pipelines.simulate.summary import rank_quality
from doselab.pipelines.simulate.tables import as_markdown
from doselab.tracking import ADOPTED_VARIABLE
from doselab.tracking.store.connection import connect

SEEDS = [child_seed(0, "replicate", number) for number in range(6)]


def test_scores_follow_their_definitions():
    estimate, truth = np.array([1.0, 4.0]), np.array([0.0, 1.0])
    table = {"estimate": estimate, "std_error": np.ones(2), "lower": estimate - 2, "upper": estimate + 2}
    table |= {"band_lower": estimate - 3, "band_upper": estimate + 3}
    assert score(table, truth, truth - 1) == {
        "curve_mse": 5,
        "shape_mse": 1,
        "paper_mse": 10,
        "coverage": 0.5,
        "band_coverage": 1,
        "interval_width": 4,
        "band_width": 6,
    }


def test_regret_compares_the_top_ranked_error_with_the_least():
    rows = [
        ("s", 0, 1, 8),
        ("s", 0, 2, 2),
        ("s", 1, 1, 3),
        ("s", 1, 2, 5),
        ("s", 2, 1, 3),
        ("s", 2, None, None),
    ]
    table = pd.DataFrame(rows, columns=["scenario", "replicate", "curve_risk", "curve_mse"])
    assert rank_quality(table).iloc[0].tolist() == ["s", 2, pytest.approx(2), 0.5]


def test_markdown_keeps_text_as_text():
    text = as_markdown({"title": pd.DataFrame({"a_b": ["<b>|_x_"]})})
    assert text.splitlines()[2:] == ["| a_b |", "| --- |", "| &#60;b>&#124;&#95;x&#95; |"]


def test_a_study_from_a_config_is_written_and_recorded(lab, capsys):
    (lab.folder / "mine.yaml").write_text(
        f"designs: [{{design: '{lab.design}', name: line, grid: {{slope: [1, 5]}}, "
        "published: {linear: [7, 8]}}]\n"
        "estimators: [linear, unadjusted]\ndensity: oracle\nreplicates: 3\nresamples: 20\nscore: paper_mse"
    )
    assert main(["simulate", "mine.yaml", "--jobs", "1", "--out", "out"]) == 0
    replicates, summary = lab.table(), lab.table("summary.csv").set_index(["scenario", "estimator"])
    assert replicates.seed.tolist() == SEEDS[:3] * 4
    mine = replicates[(replicates.scenario == "line slope=5") & (replicates.estimator == "linear")]
    cell = summary.loc["line slope=5", "linear"]
    assert (cell.replicates, cell.failed, cell.published) == (3, 0, 8)
    assert cell.curve_mse == pytest.approx(np.mean(mine.curve_mse))
    assert cell.curve_mse_se == pytest.approx(np.std(mine.curve_mse, ddof=1) / 3**0.5)
    assert cell.paper_mse == pytest.approx(9, abs=2)
    assert cell.coverage == pytest.approx(np.mean(mine.coverage))
    assert 0 < cell.interval_width < cell.band_width
    assert "linear, published" in capsys.readouterr().out
    assert "| line slope=5 | " in (lab.folder / "out/table.md").read_text()
    assert (lab.folder / "out/curves.png").read_bytes().startswith(b"\x89PNG")

    [study], cells = lab.runs("study"), {run.info.run_name: run for run in lab.runs("study_cell")}
    assert len(cells) == 4
    assert {run.info.status for run in [study, *cells.values()]} == {"FINISHED"}
    run, client = cells["linear / line slope=5"], connect()
    assert run.data.tags["mlflow.parentRunId"] == study.info.run_id
    assert run.data.metrics["curve_mse"] == pytest.approx(cell.curve_mse)
    path = Path(client.download_artifacts(run.info.run_id, "replicates.jsonl"))
    records = [json.loads(line) for line in path.read_text().splitlines()]
    assert [record["seed"] for record in records] == SEEDS[:3]
    means = sorted(client.get_metric_history(run.info.run_id, "estimate"), key=lambda metric: metric.step)
    assert means[-1].value == pytest.approx(np.mean([record["curve"]["estimate"][-1] for record in records]))

    config = client.download_artifacts(study.info.run_id, "config.yaml")
    assert main(["simulate", config, "--rerun", "2", "--scenario", "line slope=5", "--out", "out"]) == 0
    assert lab.table("replicate-2.csv").curve_mse[0] == mine.curve_mse.iloc[2]


@pytest.mark.usefixtures("no_figures")
class TestResuming:
    def drawn(self, lab):
        """The first draw only checks the design."""
        return [SEEDS.index(seed) for seed, _ in lab.drawn()[1:]]

    def test_more_replicates_extend_the_study_and_fewer_spoil_nothing(self, lab):
        assert lab.run() == 0
        assert lab.run("--replicates", 5) == 0
        assert self.drawn(lab) == [3, 4]
        extended, [study], [cell] = lab.table("summary.csv"), lab.runs("study"), lab.runs("study_cell")
        assert study.data.metrics["replicates"] == cell.data.metrics["replicates"] == 5
        assert lab.run("--replicates", 5) == lab.run("--replicates", 2) == 0
        assert (self.drawn(lab), len(lab.table())) == ([], 2)
        assert cell.info.run_id in [run.info.run_id for run in lab.runs("study_cell")]
        assert lab.run("--replicates", 5, "--experiment", "afresh") == 0
        assert self.drawn(lab) == [0, 1, 2, 3, 4]
        pd.testing.assert_frame_equal(lab.table("summary.csv"), extended, check_exact=True)

    def test_changed_settings_or_code_reuse_nothing(self, lab, monkeypatch):
        def key(**flags):
            config = make_study_config(None, {"designs": [lab.design]} | flags)
            return prepare(config).key()

        keys = [key(), key(seed=1), key(population="test"), key(options={"linear": {"gps_per_sd": False}})]
        assert key(replicates=7, name="renamed") == keys[0]
        keys.append(key(designs=[{"design": lab.design, "parameters": {"rows": 101}}]))
        lab.source.write_text(lab.source.read_text() + "# edited\n")
        keys.append(key())
        monkeypatch.setattr("doselab.tracking.runs.provenance.code_digest", lambda: "another")
        assert len({*keys, key()}) == 7

    def test_a_failure_is_counted_spares_its_siblings_and_is_tried_again(self, lab, monkeypatch, capsys):
        both = ("--estimator", "unadjusted")
        (lab.folder / f"raise-{SEEDS[0]}").touch()
        with monkeypatch.context() as patch:
            patch.setattr(Linear, "fit", lambda *_: 1 / 0)
            assert lab.run(*both) == 0
        assert lab.table("summary.csv").failed.tolist() == [3, 1]
        assert lab.table().error.fillna("").tolist()[3:] == ["RuntimeError: =no luck", "", ""]
        out, err = capsys.readouterr()
        assert "all failed" in out
        assert "(1 failed)" in out
        assert "unadjusted failed on 1 of 3" in err
        assert sorted(run.info.status for run in lab.runs("study_cell")) == ["FAILED", "FINISHED"]
        assert lab.run(*both) == 0
        assert lab.table("summary.csv").failed.tolist() == [1, 1]
        assert lab.run(*both, "--rerun", 0) == 1
        assert 'raise RuntimeError("=no luck")' in capsys.readouterr().err

    def test_a_run_of_mlflow_run_is_adopted_and_still_resumes(self, lab, monkeypatch):
        assert lab.run() == 0
        launched = connect().create_run(lab.runs("study")[0].info.experiment_id).info.run_id
        monkeypatch.setenv(ADOPTED_VARIABLE, launched)
        assert lab.run("--scheduler=", "--jobs=") == 0
        assert self.drawn(lab) == []
        assert launched in [run.data.tags["mlflow.parentRunId"] for run in lab.runs("study_cell")]


def test_a_study_in_which_all_fails_fails(lab, capsys):
    (lab.folder / f"raise-{SEEDS[0]}").touch()
    assert lab.run("--replicates", 1) == 1
    assert "Every replicate failed. The first: RuntimeError" in capsys.readouterr().err
    assert lab.runs("study")[0].info.status == "FAILED"


def test_a_rehearsal_is_ranked_and_keyed_by_its_data(lab, no_figures):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(150, 3)), columns=["t", "y", "x"])
    command = (
        "simulate rehearsal --data rows.csv --dose t --outcome y --covariates x --parameter curve=linear "
        "--estimator linear,unadjusted --density normal --no-intervals --curve-risk "
        "--replicates 1 --jobs 1 --out out"
    )
    for shift in (0, 1):
        table.loc[0, "y"] += shift
        table.to_csv("rows.csv", index=False)
        assert main(command.split()) == 0
    assert len({run.data.params["study.data_digest"] for run in lab.runs("study")}) == 2
    scores = lab.table()
    regret = scores.curve_mse[scores.curve_risk.idxmin()] / scores.curve_mse.min()
    assert lab.table("ranking.csv").regret.tolist() == pytest.approx([regret, regret])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Name a config"),
        ("tabel1", "Did you mean 'table1'"),
        ("nhefs", "describes a fit"),
        ("table1 --replicates 0", "--replicates takes"),
        ("table1 --jobs many", "--jobs takes"),
        ("table1 --set populaton=test", "Did you mean 'population'"),
        ("table1 --parameter sparsity=2", "sparsity"),
        ("table1 --rerun 0 --scenario nope", "Unknown scenario"),
        ("--design wuu", "Did you mean 'wu'"),
        ("--design wu,wu", "both called 'wu'"),
        ("--design nowhere:Line", "Cannot import"),
        ("rehearsal", "needs a table"),
    ],
)
def test_a_mistake_is_named_before_any_run_exists(lab, capsys, arguments, message):
    assert main(["simulate", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert not lab.runs("study")


@pytest.mark.parametrize(("name", "scenarios"), [("table1", 3), ("table2", 3), ("benchmark", 8)])
def test_the_shipped_configs_load(name, scenarios):
    assert len(prepare(make_study_config(name, {})).scenarios) == scenarios


def test_the_papers_first_table_runs(lab, no_figures):
    command = "simulate table1 --parameter sparsity=0.9 --replicates 1 --jobs 1 --out out"
    assert main(command.split()) == 0
    assert lab.table().estimator.tolist() == ["linear", "gbm", "nn"]
    assert (lab.table().curve_mse < 3).all()
