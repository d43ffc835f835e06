"""The fixture is a run of record format 1, as it was kept on disk. Later releases must still read it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from doselab.cli import main
from doselab.models.errors import DoselabError, InputError
from doselab.tracking.runs import queries
from doselab.tracking.runs.lifecycle import tracked_run
from doselab.tracking.runs.queries import find_fits, load_assessment, load_curve
from doselab.tracking.store.connection import connect

FIXTURE = Path(__file__).parent / "fixtures" / "record_v1"


@pytest.fixture
def stored(store):
    assert main(["upload", str(shutil.copytree(FIXTURE, "kept"))]) == 0
    [fit] = find_fits(experiment="nhefs")
    return fit


def test_a_stored_run_is_read_ranked_and_registered(stored):
    assert (stored.estimator, stored.data_name, stored.settings["options.ipw.degree"]) == (
        "ipw",
        "nhefs",
        "2",
    )
    assert np.mean(stored.block_losses) == pytest.approx(stored.metrics["curve_risk"])
    assert [each["code"] for each in stored.concerns] == [
        each.code for each in load_assessment(stored.id).concerns
    ]
    assert load_curve(stored.id).curve(0)["estimate"] == pytest.approx(2.0045, abs=1e-3)
    assert main(["compare", stored.id]) == 0
    assert main(["promote", "m", "--run", stored.id, "--force", "--reason", "test"]) == 0


def test_its_config_still_reruns_it_into_a_record_with_the_same_keys(stored):
    assert main(["fit", "--config", connect().download_artifacts(stored.id, "config.yaml")]) == 0
    [rerun] = find_fits()
    assert rerun.data_digest == stored.data_digest
    assert rerun.params.keys() >= stored.params.keys()
    assert rerun.metrics.keys() >= stored.metrics.keys()
    assert load_curve(rerun.id).curve(0)["estimate"] == pytest.approx(2.0045, abs=1e-3)


def test_a_newer_format_is_refused(stored):
    connect().set_tag(stored.id, "doselab.format", "2")
    with pytest.raises(DoselabError, match="record format 2"):
        find_fits(experiment="nhefs")
    manifest = shutil.copytree(FIXTURE, Path("newer")) / "runs.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 2}))
    assert main(["upload", "newer"]) == 2


def test_every_page_is_read_and_only_finished_fits_count(store, monkeypatch):
    monkeypatch.setattr(queries, "PAGE_SIZE", 2)
    with pytest.raises(RuntimeError), tracked_run("top", kind="fits") as top:
        for seed in range(6):
            child = top.child("fit", kind="fit")
            child.draft.log(params={"seed": seed}, tags={"doselab.format": 1})
            if seed < 5:
                child.finish()
        raise RuntimeError
    assert sorted(fit.params["seed"] for fit in find_fits()) == list("01234")
    assert len(find_fits(run_ids=[top.id])) == 5
    assert len(find_fits(filter="params.seed = '3'")) == 1
    with pytest.raises(InputError, match="FAILED"):
        find_fits(run_ids=[child.id])
    with pytest.raises(InputError, match="nonsense"):
        find_fits(filter="nonsense")
