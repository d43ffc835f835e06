import pytest

from doselab.models.errors import InputError
from doselab.tracking.runs import queries
from doselab.tracking.runs.lifecycle import tracked_run
from doselab.tracking.runs.queries import find_fits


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
