import pickle
import subprocess
import sys

import pandas as pd
import pytest

import doselab
from doselab import DoselabError, DoseResponse, InputError

ROLES = {"dose": "dose", "outcome": "outcome", "covariates": ["age", "region"]}


@pytest.fixture(scope="module")
def model(confounded):
    return DoseResponse().fit(confounded, **ROLES)


def test_the_default_fit_answers_every_question(model):
    assert (
        " ".join(model.curve())
        == "dose estimate std_error lower upper band_lower band_upper supported overlap"
    )
    for answer in (model.contrast(1, 0), model.slope([0])):
        assert answer["lower"].item() < 2 < answer["upper"].item()
    assert model.flat_p_value() < 0.001
    assert model.plot().axes
    assert model.diagnostics().metrics["test_mse"] == pytest.approx(1, abs=0.25)
    assert "<html" in model.report()


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("curve", ["many"], "must be numbers"),
        ("curve", [[1, None]], "finite"),
        ("contrast", [[1, 2, 3], [0, 1]], "one for each dose"),
        ("contrast", [1, None], "one baseline"),
        ("slope", [0, -1], "step must be positive"),
    ],
)
def test_bad_doses_are_input_errors(model, method, arguments, message):
    with pytest.raises(InputError, match=message):
        getattr(model, method)(*arguments)


def test_answers_line_up_with_the_series_that_asked(model, confounded):
    rows = confounded.head(5).sort_values("dose")
    for answer in (model.curve(rows["dose"]), model.slope(rows["dose"]), model.contrast(rows["dose"], 0)):
        pd.testing.assert_series_equal(answer["dose"], rows["dose"])


def test_rows_without_an_outcome_are_never_silent(confounded, caplog):
    gappy = confounded.assign(outcome=confounded["outcome"].mask(confounded.index < 7))
    model = DoseResponse(estimator="unadjusted", density="normal", intervals=False).fit(gappy, **ROLES)
    assert "missing in 7 rows" in caplog.text and "missing in 7 rows" in model.notes[0]
    assert "393 rows" in repr(model)


def test_atoms_are_spelt_as_on_the_command_line():
    spellings = ("auto", "none", None, 0, [0, 5])
    assert [DoseResponse(atoms=each).settings.atoms for each in spellings] == [
        "auto",
        None,
        None,
        (0,),
        (0, 5),
    ]
    with pytest.raises(InputError, match="a list of doses"):
        DoseResponse(atoms="zero")


def test_a_role_given_as_values_is_refused_without_echoing_them(confounded):
    with pytest.raises(InputError, match=r"^`weights` takes a column's name, not its values\.[\w .]*$"):
        DoseResponse().fit(confounded, **ROLES, weights=confounded["age"])


def test_a_fitted_model_pickles(model):
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(model)).curve(), model.curve())


def test_a_fit_writes_no_file_and_leaves_the_frame_alone(confounded, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = confounded.copy()
    DoseResponse().fit(frame, **ROLES)
    pd.testing.assert_frame_equal(frame, confounded)
    assert not list(tmp_path.iterdir())


def test_record_makes_a_run_with_the_same_curve(model, store):
    from doselab.tracking.runs.queries import load_curve

    pd.testing.assert_frame_equal(pd.DataFrame(load_curve(doselab.record(model)).curve()), model.curve())


def test_the_design_stage_needs_no_outcome(confounded):
    metrics = doselab.diagnose(confounded, dose="dose", covariates=["age", "region"]).metrics
    assert metrics["balance_after"] < metrics["balance_before"] / 2


def test_misuse_is_explained(model, confounded):
    with pytest.raises(DoselabError, match="not fitted yet"):
        DoseResponse().curve()
    with pytest.raises(InputError, match="sample's own curve"):
        doselab.record(model.for_population(confounded.head(50)))
    with pytest.raises(InputError, match="no outcome model"):
        DoseResponse(estimator="ipw", intervals=False).fit(confounded, **ROLES).for_population(confounded)


def test_nothing_heavy_is_imported_before_it_is_needed():
    script = "import sys; from doselab import DoseResponse; DoseResponse(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "numba", "mlflow", "lightgbm", "matplotlib"} & set(loaded.split())
