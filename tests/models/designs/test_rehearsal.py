import pickle

import numpy as np
import pandas as pd
import pytest

from doselab.cli import main
from doselab.models.designs import make_design
from doselab.models.errors import InputError
from tests.samples import sample_of

ROLES = {"dose": "dose", "outcome": "outcome", "covariates": ["age", "noise", "region"]}


@pytest.fixture(scope="module")
def sample(confounded):
    return sample_of(confounded.assign(town=np.arange(400) // 4), **ROLES, cluster="town")


def rehearse(sample, seed=0, **parameters):
    return make_design("rehearsal", {"sample": sample, **parameters}).draw(seed)


def slopes(rows, *covariates):
    return np.linalg.lstsq(np.column_stack([rows.dose, *covariates, np.ones(len(rows))]), rows.outcome)[0]


def test_the_real_effect_goes_and_the_real_confounding_stays(sample):
    draw = rehearse(sample, curve="flat")
    assert draw.sample.dose is sample.dose and draw.sample.covariates is sample.covariates
    assert np.ptp(draw.truth(draw.doses)) == 0
    assert slopes(draw.sample)[0] > 0.6
    assert slopes(draw.sample, *sample.design.T)[:2] == pytest.approx([0, 2], abs=0.2)
    assert slopes(rehearse(sample, curve="flat", confounding=0).sample)[0] == pytest.approx(0, abs=0.15)


def test_the_planted_curve_is_the_truth_and_has_the_stated_size(sample):
    draw = rehearse(sample, curve="linear", effect=2)
    rise = np.ptp(draw.truth(draw.doses))
    assert rise == pytest.approx(2 * sample.outcome.std())
    assert slopes(draw.sample, *sample.design.T)[0] == pytest.approx(rise / np.ptp(draw.doses), abs=0.2)


def test_noise_is_redrawn_a_cluster_at_a_time_and_reproducibly(sample):
    design = make_design("rehearsal", {"sample": sample, "curve": "hump"})
    first, again = design.draw(1).sample, pickle.loads(pickle.dumps(design)).draw(1).sample
    np.testing.assert_array_equal(first.outcome, again.outcome)
    changed = pd.Series(first.outcome != design.draw(2).sample.outcome).groupby(sample.clusters).mean()
    assert set(changed) == {0, 1}


def test_a_binary_outcome_stays_binary(confounded):
    draw = rehearse(sample_of(confounded.assign(outcome=confounded["outcome"] > 2), **ROLES), curve="step")
    risks = draw.truth(draw.doses)
    assert draw.sample.binary_outcome and 0 < risks[0] < risks[-1] < 1


def test_a_table_without_an_outcome_is_refused(confounded):
    with pytest.raises(InputError, match="needs an outcome"):
        rehearse(sample_of(confounded, **ROLES | {"outcome": None}))


def test_simulate_reports_each_estimators_error_and_coverage(store, confounded, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    confounded.to_csv("table.csv")
    command = (
        "simulate --design rehearsal --data table.csv --dose dose --outcome outcome --covariates age,region "
        "--estimator dr,unadjusted --density normal --replicates 2 --set resamples=20 --jobs 1 --out out"
    )
    assert main(command.split()) == 0
    summary = pd.read_csv("out/summary.csv").set_index("estimator")
    assert summary.loc["dr", "curve_mse"] < summary.loc["unadjusted", "curve_mse"] / 3
    assert summary.loc["dr", "coverage"] > summary.loc["unadjusted", "coverage"]
