"""doselab inside a user's own MLflow code, and what the UI is given to show."""

import json
import os
import subprocess
import sys
from pathlib import Path

import mlflow
import pytest
import yaml
from sklearn.base import clone
from sklearn.linear_model import Ridge

from doselab import DoseResponse, record
from doselab.cli import main
from doselab.tracking.runs.queries import find_fits
from doselab.tracking.store.connection import connect, experiment_id

ROLES = {"dose": "dose", "outcome": "outcome", "covariates": ["age", "region"]}
FIT = ["fit", "t.csv", "--dose", "dose", "--outcome", "outcome", "--covariates", "age,region"]
FIT += ["--density", "normal", "--no-intervals"]


@pytest.fixture
def table(store, confounded):
    confounded.to_csv("t.csv")
    return confounded


def quick(frame):
    return DoseResponse(estimator="ipw", density="normal", intervals=False).fit(frame, **ROLES)


def test_record_nests_in_the_users_run_with_its_name_and_tags(table):
    with mlflow.start_run(experiment_id=(theirs := experiment_id("theirs"))) as outer:
        run = connect().get_run(record(quick(table), name="March", tags={"team": "ads"}))
        assert connect().get_run(outer.info.run_id).info.status == "RUNNING"
    assert (run.info.experiment_id, run.info.run_name) == (theirs, "March · chosen")
    assert (run.data.tags["mlflow.parentRunId"], run.data.tags["team"]) == (outer.info.run_id, "ads")


def test_an_inherited_run_is_left_alone_by_fits_and_by_failures(table, monkeypatch):
    outer = connect().create_run(experiment_id("theirs")).info.run_id
    monkeypatch.setenv("MLFLOW_RUN_ID", outer)
    assert [main([*FIT, "--estimator", name]) for name in ("ipw", "linear", "nonsense")] == [0, 0, 2]
    assert {fit.estimator for fit in find_fits(run_ids=[outer])} == {"ipw", "linear"}
    assert (connect().get_run(outer).info.status, connect().get_run(outer).data.params) == ("RUNNING", {})


def test_a_config_names_a_file_only_if_that_repeats_the_fit(table):
    runs = [record(quick(rows), data="t.csv") for rows in (table, table.head(300))]
    configs = [
        yaml.safe_load(Path(connect().download_artifacts(run, "config.yaml")).read_text()) for run in runs
    ]
    assert [config["data"] for config in configs] == [str(Path("t.csv").absolute()), None]


def test_verdicts_stay_true_as_later_runs_arrive(table, capsys):
    assert main([*FIT, "--estimator", "unadjusted,ipw", "--out", "out"]) == 0
    assert Path("out/summary.csv").read_text().splitlines()[1].split(",")[::3][:2] == ["ipw", "chosen"]
    capsys.readouterr()
    assert main([*FIT, "--json"]) == 0
    [printed], fits = json.loads(capsys.readouterr().out)["runs"], {fit.estimator: fit for fit in find_fits()}
    assert main(["compare", "--json"]) == 0
    ranked = json.loads(capsys.readouterr().out)["runs"]
    assert [each["estimator"] for each in ranked] == ["dr", "ipw", "unadjusted"]
    for each in ranked:
        fit = fits[each["estimator"]]
        assert (fit.tags["doselab.verdict"], int(fit.tags["doselab.rank"])) == (each["verdict"], each["rank"])
        assert fit.name == f"{fit.estimator} {fit.id[:4]} · {each['verdict']}"
    assert "- **Serious.** This curve adjusts for nothing" in fits["unadjusted"].tags["mlflow.note.content"]
    model = connect().get_logged_model(fits["dr"].tags["doselab.model"].removeprefix("models:/"))
    assert model.name == "dr-outcome-by-dose"
    assert {each.key: each.value for each in model.metrics}["average_slope"] == printed["average_slope"]
    assert len(connect().get_metric_history(printed["run_id"], "average_slope")) == 1


def test_using_doselab_leaves_the_hosts_retries_alone(store):
    code = "import os, doselab.tracking.store.connection as c; c.connect(); print([*os.environ])"
    plain = {key: value for key, value in os.environ.items() if "RETRIES" not in key}
    assert "RETRIES" not in subprocess.check_output([sys.executable, "-c", code], env=plain, text=True)


def test_scikit_learn_can_clone_and_tune_it(table):
    model = DoseResponse(learner=Ridge(2.0), atoms="none", seed=3).fit(table, **ROLES)
    copied = clone(model).set_params(learner__alpha=5.0, level=0.9)
    assert (repr(copied), copied.settings.level, copied.settings.seed) == (
        "<DoseResponse dr: not fitted>",
        0.9,
        3,
    )
    assert [each.get_params()["learner__alpha"] for each in (model, copied)] == [2.0, 5.0]


def test_an_older_mlflows_folder_does_not_block_a_fit(table, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    Path("mlruns/0").mkdir(parents=True)
    Path("mlruns/0/meta.yaml").write_text("name: Default\n")
    assert main([*FIT, "--estimator", "ipw", "--register", "m"]) == main(["promote", "m"]) == 0
    assert DoseResponse.load("models:/m@champion").contrast(1, 0).estimate.item() == pytest.approx(2, abs=0.6)
    assert Path("mlruns/0/meta.yaml").read_text() == "name: Default\n"
