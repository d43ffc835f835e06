import os
import shutil
import signal

import numpy as np
import pandas as pd
import pytest

import doselab.tracking  # noqa: F401  Turns MLflow's telemetry off before any test imports it.

# A shell starts background jobs with Ctrl-C ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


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
    monkeypatch.setenv("XDG_CACHE_HOME", os.fspath(tmp_path / "user-cache"))
    monkeypatch.chdir(tmp_path)
    return uri


@pytest.fixture(scope="session")
def confounded():
    """A table whose curve is 1 + 2t, with `age` and `region` pushing dose and outcome the same way."""
    rng = np.random.default_rng(0)
    age, noise, region = rng.normal(size=400), rng.normal(size=400), rng.integers(3, size=400)
    dose = 0.5 * age + 0.3 * (region - 1) + rng.normal(size=400)
    outcome = 1 + 2 * dose + 2 * age + (region - 1) + rng.normal(size=400)
    regions = np.array(["north", "south", "west"])[region]
    return pd.DataFrame({"dose": dose, "outcome": outcome, "age": age, "noise": noise, "region": regions})
