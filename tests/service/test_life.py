"""Promotion, uploads and studies against real servers, with ordinary accounts and failing disks."""

import sqlite3
from contextlib import closing

import pytest

from doselab.tracking.runs.pending import MANIFEST
from tests.service.harness import ADMIN_PASSWORD, QUICK, ROLES, Terminal, finish, runs_of

pytestmark = pytest.mark.slow

FAST = [*QUICK, "--no-intervals"]
STUDY = ["doselab", "simulate", "--design", "small", "--estimator", "unadjusted", "--jobs", "1"]


def account(server, folder, name):
    from mlflow.server.auth.client import AuthServiceClient

    accounts = AuthServiceClient(server.client().tracking_uri)
    accounts.create_user(name, f"{name}-open-sesame")
    return server.user(folder, name, f"{name}-open-sesame"), accounts


def test_promotions_at_once_each_keep_their_place_in_the_history(team, admin, table):
    estimators = ["--estimator", "dr,linear,ipw", "--density", "normal", "--no-intervals"]
    admin.run("doselab", "fit", table, *ROLES, *estimators, "--experiment", "race")
    fits = [run for run in runs_of(team.client(), "race") if "doselab.rank" in run.data.tags]
    ids = [run.info.run_id for run in sorted(fits, key=lambda run: run.data.tags["doselab.rank"])]
    racing = [
        admin.start("doselab", "promote", "race", "--run", each, "--reason", "Go", "--force") for each in ids
    ]
    for process in racing:
        finish(process)
    champion = team.client().get_model_version_by_alias("race", "champion")
    assert {
        *map(int, champion.tags["doselab.champion.predecessors"].strip("[]").split(",")),
        int(champion.version),
    } == {1, 2, 3}


def test_an_account_with_edit_extends_its_study(team, tmp_path):
    editor, accounts = account(team, tmp_path, "editor")
    accounts.grant_user_permission("editor", "experiment", team.client().create_experiment("study"), "EDIT")
    for replicates in (2, 3):
        editor.run(*STUDY, "--experiment", "study", "--replicates", replicates)
    kinds = sorted(
        (run.data.tags["doselab.kind"], run.info.status) for run in runs_of(team.client(), "study")
    )
    assert kinds == [("study", "FINISHED"), ("study_cell", "FINISHED"), ("superseded_cell", "FINISHED")]

    [journal] = tmp_path.rglob("studies/*.db")
    journal.write_text("not a database " * 100)
    assert "delete it" in editor.run(*STUDY, "--experiment", "study", "--replicates", 3, status=1)


def test_an_account_that_sees_nothing_uploads_and_registers_apart(team, table, tmp_path):
    (tmp_path / "mlruns").touch()  # so that the local store cannot take the files
    Terminal(tmp_path).run("doselab", "fit", table, *FAST, "--experiment", "mine", status=1)
    [manifest] = tmp_path.rglob(MANIFEST)
    (home := tmp_path / "server").mkdir()
    flags = ["--auth", "--permission", "NO_PERMISSIONS", "--artifacts", "files"]
    with Terminal(home, {"MLFLOW_AUTH_ADMIN_PASSWORD": ADMIN_PASSWORD}).server(*flags) as server:
        anna = account(server, tmp_path, "anna")[0]
        anna.run("doselab", "upload", manifest.parent)
        anna.run("doselab", "fit", table, *FAST, "--experiment", "mine", "--register", "annas")
        assert {run.data.tags["doselab.rank"] for run in runs_of(server.client(), "mine")} == {"01", "02"}

        apart = anna.setting(MLFLOW_REGISTRY_URI=f"sqlite:///{tmp_path / 'registry.db'}")
        apart.run("doselab", "promote", "apart", "--experiment", "mine")
        load = "import doselab; print(doselab.DoseResponse.load('models:/apart@champion'))"
        assert "'sales' by 'ads'" in apart.run("python", "-c", load)


def test_a_full_folder_or_a_read_only_store_gets_one_message(table, tmp_path):
    terminal = Terminal(tmp_path)
    terminal.run("doselab", "fit", table, *FAST)
    with (
        closing(sqlite3.connect(tmp_path / "mlflow.db")) as database,
        closing(sqlite3.connect(tmp_path / "copy.db")) as copy,
    ):
        database.backup(copy)
    locked = terminal.setting(MLFLOW_TRACKING_URI=f"sqlite:///file:{tmp_path / 'copy.db'}?mode=ro&uri=true")
    assert "Make it and its folder writable" in locked.run("doselab", "fit", table, *FAST, status=1)

    (tmp_path / "big.csv").write_bytes(table.read_bytes() * 50)
    limited = "gzip big.csv; ulimit -f 1000; doselab diagnose big.csv.gz --dose ads --covariates income"
    assert "set TMPDIR" in terminal.run("bash", "-c", limited, status=1)
