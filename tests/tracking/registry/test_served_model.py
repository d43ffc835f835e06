import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from doselab.models.estimands.curve import Curve
from doselab.models.rows.storage import Stored
from doselab.tracking.registry import served_code
from doselab.tracking.registry.served_model import log_model, save_model
from tests.serving import load, post

CURVE = Curve(
    dose_name="ads",
    outcome_name="donations",
    grid=np.array([1.0, 3.0, 5.0, 9.0]),
    atoms=np.array([0.0]),
    estimates=np.array([10.0, 14.0, 15.0, 15.0, 4.0]),
    covariance=np.diag([0.36, 0.64, 1.0, 4.0, 0.75]),
    supported=np.array([True, True, True, False, True]),
    overlap=np.array([1.0, 0.9, 0.8, 0.2, 1.0]),
    shares=np.full(5, 0.2),
    point_critical=2.0,
    band_critical=3.0,
    step=2.0,
)
# Dose 2 lies midway between the first two nodes, and baseline 0 is the atom.
BY_HAND = {
    "estimate": 12.0,
    "std_error": 0.5,
    "lower": 11.0,
    "band_upper": 13.5,
    "overlap": 0.95,
    "slope": 2.0,
    "slope_std_error": 0.5,
    "contrast": 8.0,
    "contrast_std_error": 1.0,
    "contrast_lower": 6.0,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    save_model(Stored(CURVE), path := tmp_path_factory.mktemp("model"))
    return path


@pytest.fixture(scope="module")
def model(folder):
    return load(folder)


def test_answers_equal_the_fitted_curve(model):
    doses, baselines = [0, 0.5, 1, 1.7, 5, 8, 9, 12], [1, 0, 0, 3, 5, 2, -1, 0]
    answers = model.predict(pd.DataFrame({"dose": doses, "baseline": baselines}, index=list("abcdefgh")))
    expected = CURVE.curve(doses)
    for prefix, columns in [("slope", CURVE.slope(doses)), ("contrast", CURVE.contrast(doses, baselines))]:
        expected[prefix] = columns["estimate"]
        expected |= {
            f"{prefix}_{name}": columns[name] for name in ("std_error", "lower", "upper", "supported")
        }
    for name, values in expected.items():
        np.testing.assert_array_equal(np.asarray(answers[name]), values, err_msg=name)
    assert list(answers.index) == list("abcdefgh")
    assert list(answers) == model.metadata.get_output_schema().input_names()


def test_without_a_baseline_the_required_columns_come_back(model):
    answers = model.predict(pd.DataFrame({"dose": [2.0]}))
    assert list(answers) == model.metadata.get_output_schema().required_input_names()


@pytest.mark.parametrize("dose", [[2], np.array([2], "int8"), pd.array([2], "Int64"), [Decimal(2)]])
def test_any_numeric_type_is_a_dose(model, dose):
    assert model.predict(pd.DataFrame({"dose": dose}))["estimate"].tolist() == [12.0]


@pytest.mark.parametrize(
    "body",
    [
        {"dataframe_records": [{"dose": 2}, {"dose": 1.5}]},
        {"dataframe_split": {"columns": ["dose"], "data": [[2], [1.5]]}},
        {"inputs": {"dose": [2, 1.5]}},
        {"instances": [{"dose": 2}, {"dose": 1.5}]},
        "dose\n2\n1.5\n",
    ],
)
def test_every_request_format_keeps_integers_and_fractions(model, body):
    rows = post(model, body, "text/csv" if isinstance(body, str) else "application/json")
    assert [row["estimate"] for row in rows] == [12.0, 11.0]


def test_undefined_figures_are_null_and_unsupported_doses_are_flagged(model):
    rows = [{"dose": 0}, {"dose": 8, "baseline": 3}, {"dose": 50, "baseline": 3}]
    atom, thin, outside = post(model, {"dataframe_records": rows})
    assert (atom["estimate"], atom["slope"], atom["contrast"], atom["supported"]) == (4.0, None, None, True)
    assert (thin["contrast"], thin["supported"], thin["contrast_supported"]) == (1.0, False, False)
    assert (outside["estimate"], outside["contrast"], outside["supported"]) == (None, None, False)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"dose": None}, "dose in row 2 is missing"),
        ({"baseline": 1}, "dose in row 2 is missing"),
        ({"dose": "high"}, "dose in row 2 is not a number: got 'high'"),
        ({"dose": "3"}, "dose in row 2 is not a number: got '3'"),
        ({"dose": True}, "dose in row 2 is not a number"),
        ({"dose": [1, 2]}, "dose in row 2 is not a number"),
        ({"dose": float("inf")}, "dose in row 2 is not finite"),
        ({"dose": 1, "baseline": "none"}, "baseline in row 2 is not a number"),
    ],
)
def test_a_bad_dose_is_the_callers_error_and_names_its_row(model, row, message):
    from mlflow.exceptions import MlflowException

    with pytest.raises(MlflowException, match=message) as refusal:
        post(model, {"dataframe_records": [{"dose": 2}, row]})
    assert refusal.value.get_http_status_code() == 400


def test_the_dose_may_have_its_own_name_and_other_columns_come_back(model):
    rows = [{"id": "007", "ads": 2, "estimate": 1}, {"id": None, "ads": 1.5, "estimate": 2}]
    answers = post(model, {"dataframe_records": rows})
    assert [(row["id"], row["sent_estimate"], row["estimate"]) for row in answers] == [
        ("007", 1, 12),
        (None, 2, 11),
    ]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"inputs": {"spend": 2}}, "no dose. Send it as 'dose' or 'ads'"),
        ({"inputs": {"dose": 2}, "params": {"recommend": True}}, "a curve alone"),
    ],
)
def test_a_request_that_a_curve_cannot_answer_says_why(model, body, message):
    from mlflow.exceptions import MlflowException

    with pytest.raises(MlflowException, match=message):
        post(model, body)


def test_a_state_of_another_format_is_refused(tmp_path):
    save_model(Stored(CURVE), tmp_path)
    (tmp_path / "curve.json").write_text(json.dumps(CURVE.to_state() | {"format_version": 99}))
    with pytest.raises(ValueError, match="format 99"):
        load(tmp_path)


def test_models_with_different_code_each_run_their_own(model, tmp_path, monkeypatch):
    sources = tmp_path / "sources"
    sources.mkdir()
    shutil.copy(served_code.files("doselab.tracking.registry") / "served_loader.py", sources)
    code = (served_code.files("doselab.models.estimands") / "curve.py").read_text()
    (sources / "curve.py").write_text(code + "\nCurve.slope = lambda self, doses: {'estimate': -doses}\n")
    monkeypatch.setattr(served_code, "files", lambda package: sources)
    save_model(Stored(CURVE), tmp_path / "other")
    request = pd.DataFrame({"dose": [2]})
    assert [each.predict(request)["slope"][0] for each in (load(tmp_path / "other"), model)] == [-2.0, 2.0]


def test_it_is_plain_text_and_loads_without_doselab_torch_or_lightgbm(tmp_path):
    save_model(Stored(CURVE), tmp_path)
    assert {path.suffix for path in tmp_path.rglob("*")} == {"", ".json", ".py", ".txt", ".yaml"}
    pins = (tmp_path / "requirements.txt").read_text().split()
    assert [pin.partition("==")[0] for pin in pins] == ["mlflow", "numpy", "pandas"]
    script = """
import sys
sys.modules.update(dict.fromkeys(["doselab", "torch", "lightgbm", "numba", "optuna"]))  # makes them absent
import mlflow.pyfunc
print(mlflow.pyfunc.load_model(".").predict({"dose": 2, "baseline": 0}).to_json(orient="records"))
"""
    environment = os.environ | {"MLFLOW_DISABLE_TELEMETRY": "true"}
    [row] = json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment))
    assert {name: row[name] for name in BY_HAND} == pytest.approx(BY_HAND)


def test_a_curve_without_intervals_is_served_with_null_intervals(tmp_path):
    save_model(Stored(replace(CURVE, covariance=np.full((5, 5), np.nan))), tmp_path)
    [row] = post(load(tmp_path), {"inputs": {"dose": 2}})
    assert (row["estimate"], row["lower"], row["band_upper"]) == (12.0, None, None)


@pytest.mark.parametrize("step", ["log_outputs", "log_model_artifacts", "finalize_logged_model"])
def test_a_retry_after_any_failed_step_leaves_one_whole_model(step, store, monkeypatch):
    from doselab.tracking.store.connection import connect, experiment_id

    def lost(*arguments):
        raise ConnectionError

    client, experiment = connect(), experiment_id("served")
    run_id = client.create_run(experiment).info.run_id
    with monkeypatch.context() as patch, pytest.raises(ConnectionError):
        patch.setattr(client, step, lost)
        log_model(client, run_id, Stored(CURVE))
    ids = {log_model(client, run_id, Stored(CURVE)) for _ in range(2)}
    [logged] = client.search_logged_models([experiment])
    assert ids == {logged.model_id}
    assert [output.model_id for output in client.get_run(run_id).outputs.model_outputs] == [logged.model_id]
    assert load(logged.model_uri).predict({"dose": 2})["estimate"][0] == 12.0
