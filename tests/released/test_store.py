"""What users stored with a release must open in every later one. `make_store.py` wrote the fixture.

Only stored numbers are pinned: a new fit may differ from an old one, and so may its scorer.
"""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import mlflow
import pandas as pd
import pytest

from doselab import DoseResponse, InputError
from doselab.cli import main
from doselab.tracking.runs.queries import find_fits, load_curve
from doselab.tracking.store.connection import connect

ARCHIVE = Path(__file__).parent / "fixtures" / "d6bdc6b.tar.xz"
WRITTEN_IN = "/tmp/stored-analysis"
LOCATIONS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}

PARENT = "0c2107c00e8e49489522a7717f7d11dd"  # of the next three
UNADJUSTED = "0ba95023c0c3416a83e633f9dfda25fa"
LINEAR = "a992e012638c468791f7522387d1c4e2"
IPW = "b337c73efbb549dfa467f39fd653be3f"  # version 1 of `sales`
DR = "a0db41cc000041bcada9d32c9f4a1776"  # version 2, the champion
PENDING = "e5f205f18cb04c9fa99daa35dec0403f"
ESTIMATES_AT_6 = {UNADJUSTED: 23.3398181, LINEAR: 24.1583888, IPW: 22.9136414, DR: 22.8615212}
CHAMPION_AT_6_AGAINST_4 = {
    "estimate": 22.8615212,
    "std_error": 0.15929868,
    "lower": 22.5475815,
    "band_upper": 23.366367,
    "overlap": 1.0,
    "slope": 2.01138625,
    "contrast": 4.01719811,
    "contrast_lower": 3.73641157,
}


@pytest.fixture(autouse=True)
def released_store(store, tmp_path):
    """The archive in place of the empty store, with its absolute paths moved along."""
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as database, database:
        for table, column in LOCATIONS.items():
            move = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
            database.execute(move, (WRITTEN_IN, str(tmp_path)))
    for path in [*tmp_path.rglob("config.yaml"), *tmp_path.rglob("runs.json")]:
        path.write_text(path.read_text("utf-8").replace(WRITTEN_IN, str(tmp_path)), "utf-8")


def served(uri):
    return mlflow.pyfunc.load_model(uri).predict(pd.DataFrame({"dose": [6], "baseline": [4]})).iloc[0]


def test_its_fits_are_listed(capsys):
    assert main(["compare", "--experiment", "ads"]) == 0
    listed = capsys.readouterr().out
    assert all(run_id in listed for run_id in ESTIMATES_AT_6)
    assert PENDING not in listed
    assert main(["compare", PARENT]) == 0
    listed = capsys.readouterr().out
    assert {run_id for run_id in ESTIMATES_AT_6 if run_id in listed} == {UNADJUSTED, LINEAR, IPW}


def test_its_fits_are_compared_on_their_stored_scores_and_curves():
    assert main(["compare", "--experiment", "ads", "--out", "out"]) == 0
    table = pd.read_csv("out/comparison.csv", index_col="run_id")
    assert list(table.index) == [DR, IPW, LINEAR, UNADJUSTED]
    assert list(table.verdict) == ["chosen", "tied", "worse", "blocked"]
    assert list(table.curve_risk) == pytest.approx([-0.001894, -0.00154, 1.084, 0.6424], rel=1e-3)
    assert list(table.density) == ["auto", "normal", "normal", "normal"]
    assert "could not be read" not in Path("out/report.html").read_text("utf-8")
    for run_id, estimate in ESTIMATES_AT_6.items():
        assert load_curve(run_id).curve(6)["estimate"] == pytest.approx([estimate])


def test_its_curves_keep_their_flat_test_and_gain_an_average_slope():
    curve = load_curve(DR)
    assert curve.flat_p_value() == pytest.approx(connect().get_run(DR).data.metrics["flat_p_value"])
    assert curve.average_slope()["estimate"].item() == pytest.approx(2, abs=0.1)


def test_its_champion_is_served():
    answer = served("models:/sales@champion")
    assert dict(answer[list(CHAMPION_AT_6_AGAINST_4)]) == pytest.approx(CHAMPION_AT_6_AGAINST_4)
    # A stored model runs its own copy of the code, so today's must be asked too.
    assert load_curve(DR).contrast(6, 4)["lower"] == pytest.approx([answer["contrast_lower"]])


def test_its_champion_is_loaded_as_a_curve():
    model = DoseResponse.load("models:/sales@champion")
    assert model.contrast(6, 4).lower.item() == pytest.approx(CHAMPION_AT_6_AGAINST_4["contrast_lower"])
    with pytest.raises(InputError, match="a curve alone"):
        model.recommend(pd.DataFrame())


def test_its_champion_is_rolled_back_and_promoted_again():
    assert main(["promote", "sales", "--rollback"]) == 0
    assert served("models:/sales@champion")["estimate"] == pytest.approx(ESTIMATES_AT_6[IPW])
    history = connect().get_model_version("sales", "1").tags["doselab.champion.history"].splitlines()
    assert [line.split(": ")[1][:6] for line in history] == ["first.", "Replac", "Rolled"]
    assert main(["promote", "sales", "--rollback"]) == 2
    assert main(["promote", "sales", "--version", "2", "--reason", "again"]) == 0


def test_its_pending_run_is_uploaded_and_can_be_served():
    [folder] = Path("user-data/doselab/pending").iterdir()
    files = {path.name for path in (folder / PENDING).iterdir()}
    assert main(["upload"]) == 0
    assert not folder.exists()
    assert {fit.id for fit in find_fits(experiment="ads")} == {*ESTIMATES_AT_6, PENDING}
    assert {each.path for each in connect().list_artifacts(PENDING)} == files
    assert main(["promote", "uploaded", "--run", PENDING]) == 0
    assert served("models:/uploaded@champion")["estimate"] == pytest.approx(22.7857087)


def test_every_stored_config_loads():
    from doselab.pipelines.fit.config import make_config

    paths = list(Path().rglob("config.yaml"))
    assert len(paths) == 6
    assert all(make_config(str(path), {}).dose == "ads" for path in paths)


def test_a_stored_config_reruns_into_a_record_with_the_same_keys():
    [stored] = find_fits(run_ids=[IPW])
    assert main(["fit", "--config", connect().download_artifacts(IPW, "config.yaml"), "--jobs", "1"]) == 0
    [rerun] = find_fits()
    assert rerun.data_digest == stored.data_digest
    assert rerun.settings.items() >= stored.settings.items()
    assert rerun.params.keys() >= stored.params.keys()
    assert rerun.metrics.keys() >= stored.metrics.keys()
    assert main(["compare", IPW, rerun.id]) == 0


def test_a_newer_format_is_refused(capsys):
    connect().set_tag(DR, "doselab.format", "99")
    assert main(["compare", "--experiment", "ads"]) == 1
    assert "record format 99" in capsys.readouterr().err
    [manifest] = Path("user-data").rglob("runs.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_bytes()) | {"format_version": 99}))
    assert main(["upload"]) == 2
    assert "format 99" in capsys.readouterr().err


def test_its_champion_is_retrained_and_measured_on_the_new_table(capsys):
    [champion] = find_fits(run_ids=[DR])
    frame = pd.read_csv(champion.data_name)
    frame.sample(frac=0.9, random_state=0).to_csv("next.csv", index=False)
    assert main(["retrain", "sales", "next.csv", "--json"]) == 0
    findings = " ".join(json.loads(capsys.readouterr().out)["findings"])
    assert all(words in findings for words in ("agrees within noise", "no worse", "much as they were"))
