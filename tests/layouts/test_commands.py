"""Each layout through `fit`, its stored config, the registry and a rehearsal."""

import numpy as np
import pandas as pd
import pytest

from doselab import DoseResponse
from doselab.cli import main
from doselab.models.designs.rehearsal import Rehearsal
from doselab.models.diagnostics.digest import data_digest
from doselab.pipelines.fit.config import make_config
from doselab.tracking.runs.queries import find_fits
from doselab.tracking.store.connection import connect
from tests.layouts.conftest import PANEL, RATE, RISK, counts, spells, stores
from tests.samples import sample_of
from tests.serving import load

LAYOUTS = {
    "rate": (counts(300, 0), RATE, ["--exposure", "years"], "rate of y per unit of years"),
    "risk": (
        spells(500, 0),
        RISK | {"horizon": [1, 2]},
        ["--follow-up", "time", "--horizon", "1,2"],
        "risk of y by 2",
    ),
    "panel": (stores(60, 5, 0), PANEL, ["--fixed-effects", "store,week"], "mean y"),
}
each_layout = pytest.mark.parametrize(("frame", "roles", "flags", "words"), LAYOUTS.values(), ids=LAYOUTS)


@each_layout
def test_the_command_gives_pythons_curve_and_a_config_that_repeats_it(
    store, capsys, frame, roles, flags, words
):
    frame.to_parquet("t.parquet")
    fit = ["fit", "t.parquet", "--dose", "t", "--outcome", "y", "--covariates", "x", *flags, "--doses", "0,1"]
    assert (
        main([*fit, "--estimator", "dr,unadjusted", "--resamples", "20", "--out", "o", "--register", "m"])
        == 0
    )
    expected, [run] = (
        DoseResponse().fit(frame, **roles).curve([0, 1]),
        find_fits(filter="params.fit.estimator = 'dr'"),
    )
    printed = capsys.readouterr().out
    assert f"{words}" in printed and "dr is chosen" in printed
    assert pd.read_csv("o/curve.csv").query("estimator == 'dr'").upper.tolist() == pytest.approx(
        expected.upper.tolist()
    )
    assert load("models:/m/1").predict({"dose": [1.0]}).estimate.item() == pytest.approx(
        expected.estimate.iloc[-1]
    )
    config = make_config(connect().download_artifacts(run.id, "config.yaml"), {})
    assert data_digest(sample_of(frame, **vars(config.roles))) == run.data_digest


@each_layout
def test_a_rehearsal_keeps_the_layout_and_its_planted_curve_is_found(frame, roles, flags, words):
    from doselab.models.analysis import Analysis
    from doselab.models.settings import Settings

    draw = Rehearsal(sample=sample_of(frame, **roles), curve="linear").draw(0)
    curve = Analysis(draw.sample, Settings()).fit()[0].curve
    assert words in curve.measure
    found = curve.curve(draw.doses)
    assert (np.abs(found["estimate"] - draw.truth(draw.doses)) < 3 * found["std_error"]).all()


def test_a_role_changes_the_digest():
    frame = spells(200, 0)
    assert (
        len({data_digest(sample_of(frame, **RISK | {"horizon": each})) for each in (2, [1, 2], 2.001)}) == 3
    )
