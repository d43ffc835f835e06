import json
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import doselab
from doselab.cli import main
from doselab.models.designs import make_design
from doselab.pipelines.fit import runs as fit_runs
from doselab.tracking import ADOPTED_VARIABLE
from doselab.tracking.runs.pending import pending_folders
from doselab.tracking.runs.queries import find_fits, load_curve
from doselab.tracking.store.connection import connect

DOSE, OUTCOME, COVARIATES = "dose (mg) $", "résultat", ["=income, net", "年齢", "x[1]"]
FIT = ["fit", "t.csv", "--dose", DOSE, "--outcome", OUTCOME, "--covariates", ",".join(COVARIATES)]
QUICK = [*FIT, "--density", "normal", "--resamples", "20", "--jobs", "1", "--estimator"]
CURVE_COLUMNS = [
    "dose",
    "estimate",
    "std_error",
    "lower",
    "upper",
    "band_lower",
    "band_upper",
    "supported",
    "overlap",
]


@pytest.fixture
def table(store):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 3))
    dose = 0.5 * x[:, 0] + rng.normal(size=200)
    frame = pd.DataFrame(x, columns=COVARIATES).assign(
        **{DOSE: dose, OUTCOME: dose + 2 * x[:, 0] + rng.normal(size=200)}
    )
    frame.round(6).to_csv("t.csv", index=False)
    return frame.round(6)


def runs():
    return connect().search_runs([each.experiment_id for each in connect().search_experiments()])


def artifact(run_id, name=""):
    return Path(connect().download_artifacts(run_id, name))


def test_the_printed_curve_resolves_a_small_effect_on_a_large_level(table, capsys):
    table.assign(**{DOSE: table[DOSE] + 2000, OUTCOME: table[OUTCOME] / 10 + 50_000}).to_csv("t.csv")
    assert main([*QUICK, "linear", "--no-intervals", "--doses", "2000.25,2000.5,3000", "--out", "out"]) == 0
    out, estimates = capsys.readouterr().out, pd.read_csv("out/curve.csv")["estimate"]
    rows = [line.replace(",", "").split() for line in out.splitlines()[3:5]]
    assert [row[0] for row in rows] == ["2000.25", "2000.5"]
    assert [float(row[1]) for row in rows] == pytest.approx(estimates[:2], abs=1e-3, rel=0)
    assert "has no estimate" in out


def test_under_mlflow_run_a_refused_cell_is_shown_but_not_recorded(table, capsys, monkeypatch):
    table.assign(email=[f"p{row}@example.org" for row in table.index]).to_csv("t.csv", index=False)
    monkeypatch.setenv(ADOPTED_VARIABLE, connect().create_run("0").info.run_id)
    assert main([*FIT, "--covariates", "email"]) == 2
    [run] = runs()
    assert "p0@example.org" in capsys.readouterr().err and "example.org" not in str(run.data.tags)
    assert "'email' holds a value in row 2" in run.data.tags["doselab.cause"]


def test_the_version_is_printed_and_a_study_is_sent_to_simulate(capsys):
    assert (main(["--version"]), main(["fit", "--config", "table1"])) == (0, 2)
    out, err = capsys.readouterr()
    assert out == f"doselab {doselab.__version__}\n" and "doselab simulate table1" in err


def test_siblings_are_recorded_written_out_registered_and_rerun(table, capsys):
    extra = ["--doses", "-1,0,99", "--seed", "7", "--out", "out", "--experiment", "e", "--register", "m"]
    assert main([*QUICK, "gbm,unadjusted", *extra]) == 0
    curves, summary = pd.read_csv("out/curve.csv"), pd.read_csv("out/summary.csv")
    assert list(curves) == [*CURVE_COLUMNS, "estimator"]
    assert curves["dose"].tolist() == [-1, 0, 99] * 2
    assert curves["supported"].tolist() == [True, True, False] * 2
    assert "résultat" in Path("out/report.html").read_text()

    fits = {fit.estimator: fit for fit in find_fits(experiment="e")}
    assert dict(zip(summary["estimator"], summary["run_id"], strict=True)) == {
        name: fits[name].id for name in fits
    }
    [parent] = {fit.tags["mlflow.parentRunId"] for fit in fits.values()}
    assert {fit.id for fit in find_fits(run_ids=[parent])} == set(summary["run_id"])
    best = summary["run_id"][summary["curve_risk"].idxmin()]
    assert connect().get_model_version("m", "1").run_id == best
    out = capsys.readouterr().out
    assert "models:/m/1" in out
    key = fits["gbm"].data_digest + fits["gbm"].scorer
    view = connect().get_experiment_by_name("e").tags[f"mlflow.sharedViewState.{key}"]
    shown = find_fits(filter=json.loads(json.loads(view)["state"])["searchFilter"])
    assert {fit.id for fit in shown} == set(summary["run_id"])
    assert f"viewStateShareKey={key}" in out

    gbm = fits["gbm"]
    assert {
        "test_mse",
        "curve_risk",
        "gps_log_likelihood",
        "balance_after",
        "effective_sample_size",
        "fit_seconds",
    } <= set(gbm.metrics)
    assert (gbm.params["fit.seed"], json.loads(gbm.params["data.covariates"])) == ("7", COVARIATES)
    assert any(key.startswith("tuned.gbm.") for key in gbm.params)
    assessment = json.loads(Path(connect().download_artifacts(gbm.id, "assessment.json")).read_bytes())
    assert gbm.block_losses == assessment["block_losses"]
    doses, values = (
        [each.value for each in connect().get_metric_history(gbm.id, key)] for key in ("dose", "curve")
    )
    assert values == load_curve(gbm.id).curve(doses)["estimate"].tolist()
    assert np.percentile(doses, 30) < gbm.metrics["dose"] < np.percentile(doses, 70)
    files = {path.name for path in artifact(gbm.id).iterdir()}
    assert {"curve.csv", "curve.png", "config.yaml", "trials.csv", "report.html", "diagnostics"} <= files

    Path("elsewhere").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir("elsewhere")
        assert (
            main(["fit", "--config", str(artifact(gbm.id, "config.yaml")), "--jobs", "1", "--out", "."]) == 0
        )
    pd.testing.assert_frame_equal(pd.read_csv("elsewhere/curve.csv"), curves[:3], check_exact=True)


def test_python_records_the_same_run_as_the_command_line(table):
    assert main([*QUICK, "linear"]) == 0
    model = doselab.DoseResponse(estimator="linear", density="normal", resamples=20, jobs=1)
    doselab.record(model.fit(table, dose=DOSE, outcome=OUTCOME, covariates=COVARIATES))
    python, command = find_fits()
    assert python.params == command.params | {"data.name": "DataFrame"}
    assert python.metrics == pytest.approx(command.metrics | {"fit_seconds": python.metrics["fit_seconds"]})
    assert python.tags.keys() == command.tags.keys()

    # No artifact holds a row: the outcomes' six decimals would give them away.
    texts = " ".join(
        path.read_text() for path in Path("mlruns").rglob("*.*") if path.suffix != ".png" and path.is_file()
    )
    assert sum(f"{value:.6f}" in texts for value in table[OUTCOME]) <= 3


def test_a_query_reruns_from_its_config_and_a_density_object_from_its_name(table, monkeypatch):
    with sqlite3.connect("data.db") as database:
        table.to_sql("t", database, index=False)
    monkeypatch.setenv("DOSELAB_DATABASE_URL", "sqlite:///data.db")
    model = doselab.DoseResponse(estimator="ipw", density=doselab.ConditionalKDE(restarts=1), intervals=False)
    model.fit(table, dose=DOSE, outcome=OUTCOME, covariates=COVARIATES)
    run_id = doselab.record(model, data=f"sql:SELECT * FROM t /* {'long ' * 100} */")
    assert main(["fit", "--config", str(artifact(run_id, "config.yaml")), "--out", "."]) == 0
    assert pd.read_csv("curve.csv")["estimate"].tolist() == pytest.approx(model.curve()["estimate"].tolist())


def test_the_demo_config_gives_the_books_coefficients(store):
    flags = ["--estimator", "ipw", "--no-intervals", "--out", "."]
    assert main(["fit", "--config", "nhefs", *flags]) == 0
    curve = pd.read_csv("curve.csv")
    assert np.polyfit(curve["dose"], curve["estimate"], 2).round(5).tolist() == [0.00269, -0.10899, 2.00452]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--outcome", "resultats"], "resultats"),
        (["--dose", "same"], "same"),
        (["--estimator", "gmb"], "Did you mean 'gbm'"),
        (["--option", "ipw.degre=2"], "Did you mean 'degree'"),
        (["--option", "degree=2"], "ipw.degree=2"),
        (["--set", "sead=1"], "Did you mean 'seed'"),
        (["--doses", "1;2"], "--doses"),
        (["--wieghts", "w"], "--weights"),
        (["--density", "lognormal"], "lognormal"),
        (["--out", "t.csv"], "Cannot write"),
        (["--register", "a/b"], "a/b"),
    ],
)
def test_a_mistake_exits_2_with_its_cause_and_leaves_no_run_running(table, capsys, flags, message):
    table.assign(same=1.0).to_csv("t.csv", index=False)
    assert main([*QUICK, "linear", *flags]) == 2
    out, err = capsys.readouterr()
    assert message in err
    assert "Traceback" not in err
    assert not out
    assert all(run.info.status == "FAILED" for run in runs())


def test_a_mistake_under_mlflow_run_is_written_on_its_run(table, monkeypatch):
    monkeypatch.setenv(ADOPTED_VARIABLE, connect().create_run("0").info.run_id)
    assert main([*QUICK, "gmb"]) == 2
    [run] = runs()
    assert run.info.status == "FAILED"
    assert "gmb" in run.data.tags["doselab.cause"]


def test_out_never_overwrites_the_data(table):
    before = Path("t.csv").rename("curve.csv").read_bytes()
    assert main(["fit", "curve.csv", *QUICK[2:], "linear", "--out", "."]) == 2
    assert Path("curve.csv").read_bytes() == before


def test_dropped_and_trimmed_rows_are_counted_in_the_output_and_the_run(table, capsys):
    table.assign(**{OUTCOME: table[OUTCOME].where(table.index >= 3)}).to_csv("t.csv", index=False)
    assert (
        main(
            [
                *QUICK,
                "unadjusted",
                "--no-intervals",
                "--trim-dose",
                "10,90",
                "--atoms",
                "none",
                "--prepare",
                "missing_outcomes=drop",
            ]
        )
        == 0
    )
    [fit] = find_fits()
    assert (fit.params["data.rows"], fit.params["data.dropped_rows"]) == ("197", "3")
    out, trimmed = capsys.readouterr().out, 197 - int(fit.params["resolved.rows"])
    assert 36 <= trimmed <= 42
    assert "3 dropped" in out
    assert f" {trimmed} " in out
    assert f" {trimmed} " in fit.tags["doselab.data_notes"]


def during_diagnostics(monkeypatch, action):
    assess = fit_runs.assess
    monkeypatch.setattr(fit_runs, "assess", lambda result: (action(), assess(result))[1])


def test_without_torch_only_nn_is_refused(table, monkeypatch, capsys):
    monkeypatch.setattr("doselab.models.estimators.gps.nn.find_spec", lambda name: None)
    assert main([*QUICK, "unadjusted,nn"]) == 2
    assert "nn needs torch" in capsys.readouterr().err
    assert main([*QUICK, "unadjusted"]) == 0


def test_the_curve_is_shown_before_the_diagnostics_start(table, monkeypatch, capsys):
    shown, assess = [], fit_runs.assess
    monkeypatch.setattr(fit_runs, "assess", lambda fit: shown.append(capsys.readouterr().out) or assess(fit))
    assert main(FIT) == 0
    assert "if everyone got this" in shown[0]


def test_ctrl_c_during_the_diagnostics_keeps_the_curve(table, monkeypatch, capsys):
    def interrupt():
        raise KeyboardInterrupt

    during_diagnostics(monkeypatch, interrupt)
    assert main([*QUICK, "linear"]) == 130
    assert "band_lower" in capsys.readouterr().out
    [run] = runs()
    assert run.info.status == "KILLED"
    assert np.isfinite(load_curve(run.info.run_id).estimates).all()


def test_losing_both_the_folder_and_the_store_loses_no_result(table, monkeypatch, capsys):
    def break_both():
        Path("out").rmdir()
        Path("out").touch()
        Path("mlruns").touch()

    during_diagnostics(monkeypatch, break_both)
    assert main([*QUICK, "linear", "--out", "out"]) == 1
    out, err = capsys.readouterr()
    assert "estimate" in out
    assert "Cannot write in out" in err
    assert "doselab upload" in err

    Path("mlruns").unlink()
    assert main(["upload"]) == 0
    [fit] = find_fits()
    assert len(connect().search_logged_models([connect().get_run(fit.id).info.experiment_id])) == 1
    assert len(connect().get_run(fit.id).inputs.dataset_inputs) == 1
    assert not pending_folders()


def test_help_imports_nothing_heavy_and_ignores_the_users_packages(tmp_path):
    for name in ("models", "pipelines", "tracking", "configs"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("raise SystemExit('the wrong package')")
    command = [sys.executable, "-X", "importtime", "-m", "doselab", "fit", "--help"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "--covariates" in done.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "mlflow", "rich"}


def test_automatic_choices_are_recorded_repeated_by_the_config_and_overridden(store, capsys):
    table = make_design("store_ids", {"rows": 300, "groups": 20}).table(np.random.default_rng(0))
    table.assign(a=table.a.mask(table.index < 2, 9999)).to_csv("t.csv", index=False)
    fit = [
        "fit",
        "t.csv",
        "--dose",
        "dose",
        "--outcome",
        "outcome",
        "--covariates",
        "a,store",
        "--estimator",
        "linear",
        "--no-intervals",
    ]
    assert main([*fit, "--out", "first"]) == 0
    [run] = runs()
    assert (run.data.params["data.cluster"], run.data.params["resolved.imputations"]) == ("store", "1")
    assert run.data.params["fit.prepare.detect_codes"] == "true"
    assert "'a' is 9999 in 2 rows" in run.data.tags["doselab.data_notes"]
    assert main(["fit", "--config", str(artifact(run.info.run_id, "config.yaml")), "--out", "again"]) == 0
    assert Path("again/curve.csv").read_text() == Path("first/curve.csv").read_text()
    capsys.readouterr()
    assert main([*fit, "--prepare", "detect_codes=false", "--numeric", "store"]) == 0
    assert "Note:" not in capsys.readouterr().err
