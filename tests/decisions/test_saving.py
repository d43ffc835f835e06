"""A saved model, loaded by doselab and served by MLflow, gives the fitted one's numbers."""

import json
import os
import subprocess
import sys
from dataclasses import fields
from inspect import signature

import numpy as np
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException
from sklearn.linear_model import Ridge

from doselab import DoseResponse, InputError
from doselab.models.learners.outcome.features import Feature
from doselab.models.learners.outcome.recipes import RECIPES
from doselab.models.rows.model import RowModel
from doselab.models.rows.storage import KINDS
from tests.decisions.conftest import ROLES
from tests.serving import load, post


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("saved") / "model")
    return path


@pytest.fixture(scope="module")
def served(folder):
    return load(folder)


@pytest.fixture(scope="module")
def request_rows(shops):
    rows = shops.head(6).drop(columns=["sales", "coin"]).reset_index(names="shop")
    rows.loc[1, "size"], rows.loc[2, "kind"], rows.loc[3, "kind"] = np.nan, "unheard of", None
    return rows


def records(rows):
    return json.loads(rows.to_json(orient="records", double_precision=15))


def test_a_loaded_model_answers_as_the_fitted_one(model, folder, request_rows):
    loaded = DoseResponse.load(folder)
    for ask in (
        lambda each: each.predict(request_rows, [4, 6], baseline=5),
        lambda each: each.recommend(request_rows, cost=0.2, budget=25),
        lambda each: each.curve(),
        lambda each: each.best_dose(),
    ):
        pd.testing.assert_frame_equal(ask(loaded), ask(model), check_exact=True)
    with pytest.raises(InputError, match="Policies need the table"):
        loaded.policy(cap=5)


def test_the_endpoint_answers_for_rows(model, served, request_rows):
    answers = pd.DataFrame(post(served, {"dataframe_records": records(request_rows.assign(baseline=5))}))
    expected = pd.concat(
        [model.predict(request_rows[at : at + 1], dose, 5) for at, dose in enumerate(request_rows.ads)]
    )
    assert answers.shop.tolist() == request_rows.shop.tolist()
    pd.testing.assert_frame_equal(answers[expected.columns[1:]], expected.iloc[:, 1:].set_axis(answers.index))
    assert set(answers) - {"shop"} <= set(served.metadata.get_output_schema().input_names())


@pytest.mark.parametrize("layout", ["dataframe_records", "instances", "inputs"])
def test_the_endpoint_recommends_from_every_request_format(model, served, request_rows, layout):
    rows, params = request_rows.drop(columns="ads"), {"recommend": True, "cost": 1, "budget": 24}
    sent = records(rows)
    sent = {name: [row[name] for row in sent] for name in rows} if layout == "inputs" else sent
    answers = pd.DataFrame(post(served, {layout: sent, "params": params}))
    pd.testing.assert_frame_equal(answers.drop(columns="shop"), model.recommend(rows, cost=1, budget=24))


def test_a_dose_alone_still_gets_the_curve(model, served):
    [answer] = post(served, {"inputs": {"dose": 5}})
    assert answer["band_lower"] == pytest.approx(model.curve(5).band_lower.item())


@pytest.mark.parametrize(
    ("row", "params", "message"),
    [
        ({"ads": 5, "size": 1}, {}, "lacks the covariates 'taste', 'kind'"),
        ({"ads": 5}, {"recommend": True}, "lacks the covariates 'size'"),
        ({"size": 1, "taste": 1, "kind": "rare"}, {}, "no dose.*recommend"),
        ({"ads": 5, "size": "big", "taste": 1, "kind": "rare"}, {}, "'size' holds 'big' in row 1"),
        ({"size": 1, "taste": 1, "kind": "rare"}, {"recommend": True, "budget": 0}, "too small"),
    ],
)
def test_a_bad_request_is_the_callers_error(served, row, params, message):
    with pytest.raises(MlflowException, match=message) as refusal:
        post(served, {"dataframe_records": [row], "params": params})
    assert refusal.value.get_http_status_code() == 400


def test_it_loads_without_doselab_or_any_fitting_library(model, folder, request_rows):
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["doselab", "torch", "lightgbm", "numba", "optuna", "statsmodels"]))
import mlflow.pyfunc
answers = mlflow.pyfunc.load_model(".").predict({records(request_rows)!r}, params={{"recommend": True}})
print(answers.gain.tolist())
"""
    environment = os.environ | {"MLFLOW_DISABLE_TELEMETRY": "true", "PYTHONDONTWRITEBYTECODE": "1"}
    gains = json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=folder, env=environment))
    assert gains == pytest.approx(model.recommend(request_rows).gain.tolist())


def test_it_holds_no_pickle_no_row_and_no_rare_label(shops, tmp_path):
    kinds = shops.kind.mask(np.arange(1500) < 3, "ann@example.org")
    DoseResponse(density="normal").fit(shops.assign(kind=kinds), **ROLES).save(tmp_path / "model")
    files = [path for path in (tmp_path / "model").rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {"", ".json", ".npz", ".py", ".txt", ".yaml"}
    assert not any(b"ann@example" in path.read_bytes() or b"shop 1" in path.read_bytes() for path in files)
    with np.load(tmp_path / "model/rows.npz", allow_pickle=False) as arrays:
        assert max(max(each.shape) for each in arrays.values()) < 1000
        assert not any(np.isin(each, shops.sales).any() for each in arrays.values())


def test_dates_codes_indices_rules_and_fixed_doses_survive_saving(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(2000, 5)), columns=list("abcde"))
    index = np.sin(frame[list("abcd")].sum(axis=1))
    frame["income"], frame["store"] = rng.lognormal(size=2000), rng.choice(list("klmnopqrstuv"), 2000)
    frame["day"] = (pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(700, size=2000), "D")).astype(
        str
    )
    frame["t"] = np.where(frame.e > 1, 0, np.exp(0.3 * index + 0.3 * rng.normal(size=2000)))
    step = (frame.a > 0.5) & (frame.e < 0)
    frame["y"] = rng.poisson(
        np.exp(2 + 0.6 * index + 0.3 * frame.t + 0.5 * step + 0.2 * np.log(frame.income))
    )
    frame.loc[:9, "b"], frame.loc[10:19, "day"] = 9999, None
    fit = DoseResponse().fit(frame, dose="t", outcome="y", covariates=list(frame)[:-2])
    fit.save(tmp_path / "model")
    stored, rows = (tmp_path / "model/rows.json").read_text(), frame.head(30)
    assert all(f'"{name}"' in stored for name in ("index", "by_rule", "by_level", "tamed", "Calendar", "Log"))
    expected = fit.predict(rows, 1)
    assert expected.imputed.tolist() == [True] * 20 + [False] * 10
    pd.testing.assert_frame_equal(DoseResponse.load(tmp_path / "model").predict(rows, 1), expected)
    served = load(tmp_path / "model")
    for at in (0, 15, 25):
        [answer] = post(served, {"dataframe_records": records(rows[at : at + 1].assign(t=1))})
        assert answer["upper"] == pytest.approx(expected.upper[at])


def test_a_learner_answers_for_rows_but_is_saved_as_a_curve_alone(shops, tmp_path):
    fit = DoseResponse(learner=Ridge(), density="normal").fit(shops, **ROLES)
    assert fit.predict(shops, 5).set_index("row").estimate.corr(shops["size"]) > 0.9
    assert fit.contrast(6, 4, by="kind").estimate[2] == pytest.approx(1, abs=0.3)
    fit.save(tmp_path / "model")
    with pytest.raises(InputError, match="a curve alone"):
        DoseResponse.load(tmp_path / "model").predict(shops)


def test_saving_replaces_a_model_and_nothing_else(model, tmp_path):
    for _ in range(2):
        model.save(tmp_path / "model")
    (tmp_path / "model/notes.txt").write_text("mine")
    for path in (tmp_path, tmp_path / "model", tmp_path / "model/notes.txt"):
        with pytest.raises(InputError, match="something other than a saved model"):
            model.save(path)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    assert (tmp_path / "model/notes.txt").read_text() == "mine"


def test_the_working_directory_is_not_replaced(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="a folder of its own"):
        model.save(".")


def test_a_damaged_or_newer_model_is_refused(model, tmp_path):
    with pytest.raises(InputError, match="holds no doselab model"):
        DoseResponse.load(tmp_path)
    model.save(tmp_path)
    (tmp_path / "rows.npz").write_bytes((tmp_path / "rows.npz").read_bytes()[:1000])
    with pytest.raises(InputError, match="cannot be read"):
        DoseResponse.load(tmp_path)
    (tmp_path / "rows.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="format 99"):
        DoseResponse.load(tmp_path)


def test_the_names_in_the_stored_format_stay():
    """A change here needs a new format version, and a way to read the old one."""
    kinds = KINDS | {"Feature": Feature, "RowModel": RowModel}
    assert {name: " ".join(each.name for each in fields(kind)) for name, kind in kinds.items()} == {
        "Calendar": "names",
        "Coding": "name levels calendar date_order codes median has_indicator absorbed pooled",
        "Covariate": "name levels absorbed",
        "Feature": "recipe inputs centre scale levels",
        "GapModel": "columns marks centre scale loadings chances",
        "Levels": "places starts figures",
        "Proportion": "level unit start",
        "Link": "level unit start",
        "Log": "level unit start bend",
        "Logit": "level unit start",
        "Plausibility": "leaves allowed usual",
        "RowModel": "curve codings bounds gaps link terms coefficients root smoother offsets strata "
        "departures plausibility levels",
        "Smoother": "inputs centres rates dose_table coefficients root shift weight",
        "Strata": "expected_dose one_dose starts",
        "Terms": "features factors first second dose_table dose scale centre owner",
    }
    assert " ".join(f"{name}/{len(signature(recipe).parameters)}" for name, recipe in RECIPES.items()) == (
        "bounded/3 tamed/5 logarithm/4 by_level/2 holds/2 by_rule/3 index/2 wave_slope/2 bend/3 "
        "interpolated/3 weighted_sum/3"
    )
