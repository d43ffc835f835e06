"""No label or figure that a run stores belongs to fewer than 5 rows."""

import gzip
import json
import re
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from doselab import DoseResponse, read_table
from doselab.cli import main
from doselab.models.data.anonymity import outer_range, pooled_values
from doselab.models.runtime.signals import Terminated
from doselab.pipelines.tables import unpacking


def people(rows):
    rng = np.random.default_rng(rows)
    income, dose = np.exp(10 + rng.normal(size=rows)), 50 + 10 * rng.normal(size=rows)
    frame = pd.DataFrame(
        {"income": income, "dose": dose, "gain": dose + np.log(income) + rng.normal(size=rows)}
    )
    frame["contact"] = [f"zyxw{row % (rows * 2 // 5)}@example.org" for row in range(rows)]
    frame["town"] = [f"zyxw-hamlet-{row}" if row < 6 else f"city-{row % 3}" for row in range(rows)]
    return frame.assign(flagged=1 * (frame.index == 9)).round(6)


def stored_numbers(path):
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            return np.concatenate([[], *(arrays[name].ravel() for name in arrays)])
    return np.array(re.findall(rb"\d+\.\d{4,15}", path.read_bytes()), float)


@pytest.mark.parametrize("rows", [70, 253])
def test_no_stored_byte_holds_a_rare_label_or_a_rows_own_number(store, rows):
    (frame := people(rows)).to_csv("people.csv")
    roles = ["--dose", "dose", "--outcome", "gain", "--covariates", "income,contact,town,flagged"]
    assert main(["fit", "people.csv", *roles, "--payoff", "cost=0.9", "--out", "out", "--register", "m"]) == 0
    files = [path for path in Path().rglob("*") if path.is_file() and path.name != "people.csv"]
    assert {"mlflow.db", "rows.npz", "balance.csv", "report.html"} <= {path.name for path in files}
    own = frame[["dose", "gain", "income"]].to_numpy().ravel()
    for path in files:
        assert b"zyxw" not in path.read_bytes(), path
        assert not np.isin(stored_numbers(path).round(6), own).any(), path

    balance = pd.read_csv(next(path for path in files if path.name == "balance.csv"))
    assert set(balance.level.dropna()) == {"city-0", "city-1", "city-2", "(rare)"}
    assert "flagged" not in set(balance.covariate)
    shares = np.array(
        json.loads(next(path for path in files if path.name == "curve.json").read_text())["shares"]
    )
    assert (rows * shares[shares > 0]).round().min() >= 5


def test_rare_levels_share_one_and_their_rows_are_still_a_population():
    frame = people(253)
    model = DoseResponse().fit(frame, dose="dose", outcome="gain", covariates=["income", "town"])
    assert "Levels of fewer than 5 rows were pooled: 'town' (6)." in model.notes
    assert model.for_population(frame).curve([50]).estimate.item() == pytest.approx(
        model.curve([50]).estimate.item()
    )


@given(st.lists(st.integers(-30, 30).map(float), min_size=20, max_size=60).map(np.array))
def test_pooled_values_are_shared_and_the_range_holds_every_value_and_its_sign(values):
    assert np.unique(pooled_values(values), return_counts=True)[1].min() >= 5
    low, high = outer_range(values)
    assert low <= values.min() and values.max() <= high
    assert np.sign([low, high]).tolist() == np.sign([values.min(), values.max()]).tolist()
    assert all(end == 0 or np.count_nonzero(values == end) not in (1, 2, 3, 4) for end in (low, high))


def test_sigterm_while_unpacking_leaves_no_rows_behind(tmp_path, monkeypatch):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"t,y\n1,2\n"))
    copy, targets = unpacking._copy, []

    def interrupted(packed, target, meter):
        copy(packed, target, meter)
        targets.append(target)
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(unpacking, "_copy", interrupted)
    with pytest.raises(Terminated):
        read_table(tmp_path / "t.csv.gz")
    assert not targets[0].parent.exists()
