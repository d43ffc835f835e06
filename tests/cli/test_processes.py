"""The command line in real processes: MLproject, signals, and fits that start together."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from time import sleep

import numpy as np
import pandas as pd
import pytest
import typer
from mlflow.projects._project_spec import load_project

from doselab.cli import main, make_app
from doselab.configs.schema import load_config
from doselab.models.estimators import ESTIMATORS
from doselab.pipelines.tables.datasets import nhefs
from doselab.tracking.runs.queries import find_fits
from doselab.tracking.store.connection import connect

ROOT = Path(__file__).parents[2]
FIT = [sys.executable, "-m", "doselab", "fit", "--config", "nhefs", "--estimator", "linear", "--jobs", "1"]
ODD = {
    "smkintensity82_71": "-dose $(x) {y}",
    "wt82_71": 'l\'été "kg"',
    "age": "age, years",
    "wt71": "体重 [kg]",
}
ROLES = {
    "dose": ODD["smkintensity82_71"],
    "outcome": ODD["wt82_71"],
    "covariates": "age, years,体重 [kg],sex",
}


@pytest.mark.parametrize(
    "name", [*ESTIMATORS, "main", "config", "urban_niebler", "simulate", "compare", "promote", "score"]
)
def test_each_entry_point_is_a_command_that_parses(name):
    entry = load_project(str(ROOT)).get_entry_point(name)
    required = [key for key, parameter in entry.parameters.items() if parameter.default is None]
    words = shlex.split(entry.compute_command({key: ROLES.get(key, __file__) for key in required}, None))
    assert words[:4] == ["python", "-m", "doselab", "--adopt-run"]
    parsed = typer.main.get_command(make_app()).commands[words[4]].make_context(words[4], words[5:]).params
    if name in ESTIMATORS:
        assert (list(parsed["estimator"]), parsed["dose"], parsed["outcome"]) == (
            [name],
            ROLES["dose"],
            ROLES["outcome"],
        )


def launch(entry, **parameters):
    """What `mlflow run` printed."""
    command = [sys.executable, "-m", "mlflow", "run", str(ROOT), "-e", entry, "--env-manager", "local"]
    command += [f"-P{key}={value}" for key, value in parameters.items()]
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.run(
        command, env=os.environ | path, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def mlflow_run(entry, **parameters):
    nhefs().rename(columns=ODD).to_csv("my table.csv", index=False)
    launch(
        entry,
        **{"data": "my table.csv", "density": "normal", "resamples": 20, "jobs": 1} | ROLES | parameters,
    )


@pytest.mark.slow
def test_an_estimators_entry_point_is_the_run_itself(store):
    mlflow_run("linear", intervals="false", contrast="10,0", payoff="value=-1,cost=0.1")
    [run] = connect().search_runs(["0"])
    [fit] = find_fits()
    assert (fit.id, run.data.tags["mlflow.project.entryPoint"]) == (run.info.run_id, "linear")
    assert (fit.params["data.dose"], fit.params["data.outcome"]) == (ROLES["dose"], ROLES["outcome"])
    assert fit.params["fit.intervals"] == "false"
    assert {"contrast", "best_dose"} <= set(fit.metrics)


@pytest.mark.slow
def test_main_fits_compares_and_registers_under_one_parent(store):
    mlflow_run("main", estimators="linear,ipw")
    fits = find_fits()
    assert len(connect().search_runs(["0"])) == 3
    [parent] = {fit.tags["mlflow.parentRunId"] for fit in fits}
    assert connect().get_run(parent).data.tags["mlflow.project.entryPoint"] == "main"
    best = min(fits, key=lambda fit: fit.metrics["curve_risk"])
    assert connect().get_model_version("dose-response", "1").run_id == best.id


@pytest.mark.slow
def test_config_compare_and_promote_chain_through_mlflow_run(store):
    nhefs().to_csv("beside.csv", index=False)
    Path("my study.yaml").write_text(
        "{data: beside.csv, dose: smkintensity82_71, outcome: wt82_71, covariates: [age, smokeintensity],"
        " estimators: [unadjusted, dr], density: normal, intervals: false}"
    )
    launch("config", config="my study.yaml")
    [dr] = [fit for fit in find_fits() if fit.estimator == "dr"]
    assert dr.id in launch("compare", out=Path("out").absolute())
    assert Path("out/comparison.csv").exists()
    launch("promote", name="weight gain", experiment="Default", reason="It's the first")
    assert connect().get_model_version_by_alias("weight gain", "champion").run_id == dr.id
    assert [run.info.status for run in connect().search_runs(["0"])] == ["FINISHED"] * 5


@pytest.mark.slow
def test_the_urban_niebler_entry_point_takes_ones_own_copy_of_the_table(store):
    config = load_config("urban_niebler")
    table = pd.DataFrame(
        np.random.default_rng(0).random((300, 12)), columns=["TotAds", "Cont", *config["covariates"]]
    )
    table.round({"Rural": 0}).to_csv("ads.csv", index=False)
    smaller = "split={train: 150, validation: 50}; intervals=false; options.kde.restarts=1"
    launch("urban_niebler", data=Path("ads.csv").absolute(), estimator="linear", set=smaller)
    [fit] = find_fits()
    assert (fit.data_name, fit.params["resolved.density"], fit.params["resolved.rows"]) == (
        "ads.csv",
        "kde",
        "150",
    )


@pytest.mark.slow
@pytest.mark.parametrize(("sent", "cause"), [(signal.SIGINT, "Ctrl-C"), (signal.SIGTERM, "SIGTERM")])
def test_a_signal_ends_the_run_as_killed(store, sent, cause):
    command = [*FIT, "--resamples", "50000", "--set", "experiment=Default"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not any(run.data.params for run in connect().search_runs(["0"])):
            sleep(0.2)
        process.send_signal(sent)
        assert "Traceback" not in process.communicate()[1]
    [run] = connect().search_runs(["0"])
    assert (process.returncode, run.info.status, run.data.tags["doselab.cause"]) == (
        128 + sent,
        "KILLED",
        cause,
    )


def test_ctrl_c_inside_generated_code_still_exits_with_130(tmp_path):
    (tmp_path / "stopped.py").write_text(
        "import doselab.cli.demo\n"
        "doselab.cli.demo.demo = lambda: exec('raise KeyboardInterrupt')\n"
        "raise SystemExit(doselab.cli.main(['demo']))"
    )
    assert subprocess.run([sys.executable, "-m", "stopped"], cwd=tmp_path).returncode == 130


@pytest.mark.slow
def test_eight_fits_at_once_on_a_new_store_all_arrive(store):
    Path("mlflow.db").unlink()
    flags = ["--no-intervals", "--register", "m", "--seed"]
    processes = [subprocess.Popen([*FIT, *flags, str(seed)]) for seed in range(8)]
    assert [process.wait() for process in processes] == [0] * 8
    assert sorted(fit.params["fit.seed"] for fit in find_fits(experiment="nhefs")) == list("01234567")
    assert len(connect().search_model_versions()) == 8


@pytest.mark.slow
def test_the_demo_compares_every_estimator_and_says_how_to_see_them(store, capsys):
    assert main(["demo"]) == 0
    fits, out = find_fits(experiment="nhefs"), capsys.readouterr().out
    assert {fit.estimator for fit in fits} == set(ESTIMATORS)
    assert all(fit.id in out for fit in fits)
    assert "doselab server" in out
