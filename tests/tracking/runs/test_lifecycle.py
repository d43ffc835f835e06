import os
import signal
import socket
import subprocess
import sys
from pathlib import Path
from shutil import copytree

import pytest

from doselab.cli import main
from doselab.models.errors import InputError
from doselab.models.runtime.signals import Terminated
from doselab.tracking import ADOPTED_VARIABLE
from doselab.tracking.runs.lifecycle import tracked_run
from doselab.tracking.runs.pending import pending_folders
from doselab.tracking.store import connection as stores
from doselab.tracking.store.connection import StoreError, connect, experiment_id


def all_runs():
    client = connect()
    return client.search_runs([each.experiment_id for each in client.search_experiments()])


def test_a_run_and_its_child_get_their_values_and_files(store):
    with tracked_run("top", kind="fits", experiment="trial") as top:
        child = top.child("inner", kind="fit")
        child.draft.log(
            params={"a": {"b (€)": [1, 2]}}, metrics={"m": 1.5, "none": float("nan")}, series={"s": [3, 4]}
        )
        (child.files / "note.txt").write_text("kept")
    run = connect().get_run(child.id)
    assert (run.info.status, run.data.tags["mlflow.parentRunId"]) == ("FINISHED", top.id)
    assert run.data.params == {"a.b ___": "[1, 2]"}
    assert run.data.metrics == {"m": 1.5, "s": 4}
    assert [point.value for point in connect().get_metric_history(child.id, "s")] == [3, 4]
    assert [file.path for file in connect().list_artifacts(child.id)] == ["note.txt"]
    assert not top.pending.folder.exists()


def fail():
    raise ZeroDivisionError("at postgresql://me:hunter2@db/x")


@pytest.mark.parametrize(
    ("stop", "error", "status", "cause"),
    [
        (lambda: signal.raise_signal(signal.SIGTERM), Terminated, "KILLED", "SIGTERM"),
        (lambda: signal.default_int_handler(signal.SIGINT, None), KeyboardInterrupt, "KILLED", "Ctrl-C"),
        (fail, ZeroDivisionError, "FAILED", "ZeroDivisionError: at postgresql://me:***@db/x"),
    ],
)
def test_a_stopped_run_says_why_and_spares_finished_siblings(store, stop, error, status, cause):
    with pytest.raises(error), tracked_run("top", kind="fits") as top:
        done, busy = top.child("done", kind="fit"), top.child("busy", kind="fit")
        done.finish()
        stop()
    for run in (connect().get_run(top.id), connect().get_run(busy.id)):
        assert (run.info.status, run.data.tags["doselab.cause"]) == (status, cause)
    assert connect().get_run(done.id).info.status == "FINISHED"
    assert not any("hunter2" in path.read_text() for path in Path("mlruns").rglob("*.txt"))
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_the_run_of_mlflow_run_is_adopted_with_its_experiment(store, monkeypatch):
    launched = connect().create_run(experiment_id("theirs"), tags={"mlflow.source.name": "project"})
    monkeypatch.setenv(ADOPTED_VARIABLE, launched.info.run_id)
    with tracked_run("gbm", kind="fit", experiment="ours"):
        pass
    [run] = all_runs()
    assert (run.info.run_id, run.info.status) == (launched.info.run_id, "FINISHED")
    assert run.data.tags["mlflow.source.name"] == "project"


def test_a_deleted_experiment_is_named(store):
    connect().delete_experiment(experiment_id("old"))
    with pytest.raises(InputError, match="'old' is deleted"):
        experiment_id("old")


@pytest.fixture
def kept(store):
    """Runs whose upload broke off halfway: the values arrived, and the files could not."""
    blocker = Path("artifacts")
    connect().create_experiment("trial", artifact_location=str(blocker.absolute()))
    with (
        pytest.raises(StoreError, match="doselab upload"),
        tracked_run("top", kind="fits", experiment="trial") as top,
    ):
        child = top.child("inner", kind="fit")
        child.draft.log(series={"s": [3, 4]})
        (child.files / "note.txt").write_text("kept")
        blocker.write_text("not a folder")
    blocker.unlink()
    assert {run.info.status for run in all_runs()} == {"FAILED"}
    [folder] = pending_folders()
    return folder


def assert_arrived_once():
    runs = {run.info.run_name: run for run in all_runs()}
    assert len(all_runs()) == 2
    assert {run.info.status for run in runs.values()} == {"FINISHED"}
    assert not any("doselab.cause" in run.data.tags for run in runs.values())
    inner = runs["inner"].info.run_id
    assert runs["inner"].data.tags["mlflow.parentRunId"] == runs["top"].info.run_id
    assert len(connect().get_metric_history(inner, "s")) == 2
    assert Path(connect().download_artifacts(inner, "note.txt")).read_text() == "kept"


def test_upload_completes_the_same_runs(kept, capsys):
    assert main(["upload"]) == main(["upload"]) == 0
    assert_arrived_once()
    assert not kept.exists()
    assert capsys.readouterr().out.endswith("No runs are waiting.\n")


def test_upload_goes_to_another_store_only_when_told_and_only_once(kept, monkeypatch, capsys):
    copy = copytree(kept, "copy")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///other.db")
    assert main(["upload"]) == 0
    assert "Skipped" in capsys.readouterr().err
    assert kept.exists()
    assert main(["upload", str(kept)]) == main(["upload", copy]) == 0
    assert_arrived_once()


def test_runs_stay_in_the_temporary_folder_when_they_cannot_be_moved(store):
    Path("user-data").touch()
    with pytest.raises(StoreError, match="somewhere safe") as caught, tracked_run("top", kind="fit") as top:
        (top.files / "note.txt").write_text("kept")
        Path("mlruns").touch()
    assert str(top.pending.folder) in str(caught.value)
    Path("mlruns").unlink()
    assert main(["upload", str(top.pending.folder)]) == 0
    assert Path(connect().download_artifacts(top.id, "note.txt")).read_text() == "kept"


def test_upload_leaves_a_folder_that_is_not_its_own(store, capsys):
    Path("mine").mkdir()
    Path("mine/runs.json").write_text("[1]")
    assert main(["upload", "mine"]) == 2
    assert Path("mine/runs.json").exists()


@pytest.mark.parametrize("scheme", ["http", "postgresql+psycopg"])
def test_a_server_that_never_answers_is_given_up_on_without_its_password(store, monkeypatch, scheme):
    monkeypatch.setattr(stores, "ANSWER_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv(
            "MLFLOW_TRACKING_URI", f"{scheme}://me:hunter2@127.0.0.1:{silent.getsockname()[1]}/x"
        )
        with pytest.raises(StoreError, match="Cannot reach") as caught:
            connect()
    assert "hunter2" not in str(caught.value)


def test_a_file_that_is_no_store_is_refused_and_left_alone(store, monkeypatch):
    Path("notes.db").write_text("my notes " * 100)
    Path("folder.db").mkdir()
    for name in ("notes.db", "folder.db", "notes.db/inner.db"):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{name}")
        with pytest.raises(StoreError, match=name):
            connect()
    assert Path("notes.db").read_text() == "my notes " * 100


@pytest.mark.parametrize(
    ("setting", "disabled"), [({}, "True"), ({"MLFLOW_DISABLE_TELEMETRY": "false"}, "False")]
)
def test_telemetry_is_off_unless_turned_on(setting, disabled):
    environment = {key: value for key, value in os.environ.items() if key != "MLFLOW_DISABLE_TELEMETRY"}
    code = "import doselab.tracking, os; print(os.environ['MLFLOW_DISABLE_TELEMETRY'].title())"
    output = subprocess.check_output([sys.executable, "-c", code], env=environment | setting, text=True)
    assert output.strip() == disabled


@pytest.mark.parametrize(
    ("name", "content"), [("runs.json", '{"format_version": 1}'), ("note.txt", ""), ("note.txt", "ke")]
)
def test_a_damaged_folder_is_named_and_blocks_no_other(kept, capsys, name, content):
    damaged = copytree(kept, kept.with_name("damaged"))
    next(damaged.rglob(name)).write_text(content)
    assert main(["upload"]) == 2
    assert f"{damaged} holds no whole runs" in capsys.readouterr().err
    assert (kept.exists(), damaged.exists()) == (False, True)
    assert_arrived_once()
