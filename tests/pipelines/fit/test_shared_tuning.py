import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from doselab.models.analysis import Analysis
from doselab.models.data.sample import Sample
from doselab.models.errors import InputError
from doselab.models.runtime.tuning import search
from doselab.models.settings import Settings
from doselab.pipelines.fit.shared_tuning import VARIABLE, shared_tuning

DATA = Sample.from_arrays(np.arange(12.0).reshape(6, 2), np.arange(6.0), np.ones(6))


def trials_run(data=DATA, **settings):
    asked = []

    def objective(trials):
        asked.extend(trials)
        return [trial.suggest_float("x", 0, 1) for trial in trials]

    with shared_tuning(data, Settings(**settings)):
        search("line", objective, trials=2, seed=0, rows=DATA)
    return len(asked)


def test_nothing_is_kept_unless_asked(monkeypatch):
    monkeypatch.delenv(VARIABLE, raising=False)
    assert [trials_run(), trials_run()] == [2, 2]


def test_trials_are_reused_only_for_the_same_data_settings_and_code(tmp_path, monkeypatch):
    monkeypatch.setenv(VARIABLE, f"sqlite:///{tmp_path}/optuna.db")
    assert [trials_run(), trials_run()] == [2, 0]
    assert trials_run(replace(DATA, outcome=np.arange(6.0))) == 2
    assert trials_run(density="normal") == 2
    monkeypatch.setattr("doselab.tracking.runs.provenance.code_digest", lambda: "edited")
    assert trials_run() == 2


@pytest.mark.slow
def test_real_searches_give_one_curve_in_memory_in_storage_and_read_back(tmp_path, monkeypatch):
    income, shock, noise = np.random.default_rng(0).normal(size=(3, 300))
    data = Sample.from_arrays(income[:, None], income + shock, 2 * income + shock + noise)
    options = {"kde": {"restarts": 2}, "gbm": {"trials": 3}, "nn": {"restarts": 2}}
    settings = Settings(estimators=("gbm", "nn"), density="kde", intervals=False, options=options)

    def curves(address):
        monkeypatch.setenv(VARIABLE, address)
        with shared_tuning(data, settings):
            return [result.curve.estimates for result in Analysis(data, settings).fit()]

    in_memory = curves("")
    for _ in range(2):
        np.testing.assert_array_equal(curves(f"sqlite:///{tmp_path}/optuna.db"), in_memory)
        with closing(sqlite3.connect(tmp_path / "optuna.db")) as database:
            # The last is the search of `auto`, which measures the overlap.
            assert database.execute("SELECT count(*) FROM trials").fetchone() == (2 + 3 + 2 + 1,)


def test_mlflows_own_file_is_refused(tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as database:
        database.execute("CREATE TABLE experiments (name TEXT)")
    monkeypatch.setenv(VARIABLE, f"sqlite:///{tmp_path}/mlflow.db")
    with pytest.raises(InputError, match="MLflow's own file"):
        trials_run()
