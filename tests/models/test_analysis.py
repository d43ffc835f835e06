"""Atoms, support, splits and settings."""

import numpy as np
import pytest

from doselab import InputError
from doselab.models.analysis import Analysis
from doselab.models.data.folds import assign_folds, resample
from doselab.models.data.nodes import with_atoms
from doselab.models.data.sample import Sample
from doselab.models.settings import Settings

X, NOISE = np.random.default_rng(0).normal(size=(1000, 1)), np.random.default_rng(1).normal(size=1000)
CLUSTERS = np.arange(1000) // 25
QUICK = {"estimators": ("linear",), "density": "normal", "intervals": False}


def curve_of(dose, **arrays):
    return Analysis(Sample.from_arrays(X, dose, NOISE, **arrays), Settings(**QUICK)).fit()[0].curve


@pytest.mark.parametrize(
    ("dose", "atoms"),
    [
        (NOISE, ()),
        (NOISE.clip(0), (0,)),
        (NOISE.clip(-1, 1), (-1, 1)),
        (NOISE.round(), ()),
        (NOISE.clip(-2), ()),
    ],
    ids=["smooth", "floor", "floor and cap", "heaps from rounding", "under five percent"],
)
def test_auto_atoms_are_heavy_ends(dose, atoms):
    assert with_atoms(Sample.from_arrays(X, dose), "auto").atoms == atoms


def test_an_atom_needs_rows():
    with pytest.raises(InputError, match="No row has 'dose' = 7"):
        with_atoms(Sample.from_arrays(X, NOISE), [7])


def test_a_gap_in_the_doses_is_unsupported():
    assert curve_of(NOISE + 12 * (NOISE > 0)).curve([-0.5, 6, 12.5])["supported"].tolist() == [
        True,
        False,
        True,
    ]


def test_many_rows_from_few_clusters_are_unsupported():
    dose = NOISE + 30 * (CLUSTERS < 2)
    assert curve_of(dose).curve(30)["supported"].item()
    assert not curve_of(dose, clusters=CLUSTERS).curve(30)["supported"].item()


def test_overlap_falls_as_the_covariates_decide_the_dose():
    assert curve_of(NOISE).curve(1.5)["overlap"].item() == pytest.approx(1)
    assert curve_of(X[:, 0] + 0.2 * NOISE).curve(1.5)["overlap"].item() < 0.25


def test_folds_resamples_and_splits_keep_clusters_whole():
    sample = Sample.from_arrays(X, NOISE, NOISE, clusters=CLUSTERS)
    assert not np.ptp(assign_folds(sample, 5, 0).reshape(-1, 25), axis=1).any()
    assert not np.ptp(resample(sample, 0).weights.reshape(-1, 25), axis=1).any()
    analysis = Analysis(sample, Settings(**QUICK, split={"train": 500, "validation": 200}))
    parts = analysis.sample, analysis.validation, analysis.test
    assert [(len(part), part.cluster_count) for part in parts] == [(500, 20), (200, 8), (300, 12)]


def test_an_estimators_curve_does_not_depend_on_its_siblings():
    analysis = Analysis(
        Sample.from_arrays(X, X[:, 0] + NOISE, NOISE), Settings(density="normal", resamples=20)
    )
    np.testing.assert_equal(
        analysis.fit(["ipw"])[0].curve.curve(), analysis.fit(["linear", "ipw"])[1].curve.curve()
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"estimators": ["gmb"]}, "Did you mean 'gbm'"),
        ({"density": "tobbit"}, "Did you mean 'tobit'"),
        ({"options": {"ipw": {"degre": 2}}}, "ipw: Unknown option 'degre'. Did you mean 'degree'"),
        ({"resamples": 3}, "'resamples' is 3"),
        ({"estimators": ["dr", "dr"]}, "listed twice"),
    ],
)
def test_a_wrong_setting_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        Settings(**settings)


def test_a_gap_beside_an_atom_is_estimated_and_flagged():
    dose = np.where(NOISE > 0, 50 + 20 * NOISE, 0)
    settings = Settings(density="normal", resamples=20)
    for result in Analysis(Sample.from_arrays(X, dose, 0.1 * dose + X[:, 0]), settings).fit(["dr", "ipw"]):
        curve = result.curve.curve([0, 20, 60])
        assert curve["supported"].tolist() == [True, False, True]
        assert curve["estimate"][1] == pytest.approx(2, abs=0.2 + 3 * curve["std_error"][1])


def test_a_dose_that_nobody_is_likely_to_get_has_no_overlap():
    assert curve_of(np.append(NOISE[1:], 6)).curve(5)["overlap"].item() == 0
