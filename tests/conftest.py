import os
import shutil

import pytest

import doselab.tracking  # noqa: F401  Turns MLflow's telemetry off before any test imports it.


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """MLflow's tables without rows. A copy is much quicker than running the migrations again."""
    import sqlite3

    from mlflow import MlflowClient

    path = tmp_path_factory.mktemp("store") / "empty.db"
    MlflowClient(f"sqlite:///{path}")
    with sqlite3.connect(path) as database:
        database.execute("DELETE FROM experiments")
    return path


@pytest.fixture
def store(empty_store, tmp_path, monkeypatch):
    """A working directory with an empty tracking store, and nothing of the developer's own in reach."""
    for name in ("MLFLOW_RUN_ID", "MLFLOW_EXPERIMENT_ID", "MLFLOW_EXPERIMENT_NAME", "MLFLOW_REGISTRY_URI"):
        monkeypatch.delenv(name, raising=False)
    uri = f"sqlite:///{shutil.copy(empty_store, tmp_path / 'mlflow.db')}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    monkeypatch.setenv("XDG_DATA_HOME", os.fspath(tmp_path / "user-data"))
    monkeypatch.chdir(tmp_path)
    return uri
