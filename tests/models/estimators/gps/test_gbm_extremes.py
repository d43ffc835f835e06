"""A few extreme rows must not decide the curve, since resampling cannot show how others would have."""

from dataclasses import replace

import numpy as np
import pytest

from doselab.models.analysis import Analysis
from doselab.models.data.folds import resample
from doselab.models.designs import make_design
from doselab.models.estimators.gps.gbm import Gbm
from doselab.models.estimators.gps.model import GpsFeatures
from doselab.models.settings import Settings

FIXED = {"splits": 3, "learning_rate": 0.1}


def make_problem(design="turkel_nonlinear", seed=0, density="tobit"):
    parameters = {"rows": 500} | ({"coefficient_seed": 1} if design.startswith("turkel") else {})
    draw = make_design(design, parameters).draw(seed)
    return Analysis(draw.sample, Settings(density=density)).problem, draw


def test_one_far_dose_on_a_steep_curve_does_not_move_the_other_doses():
    problem, draw = make_problem(seed=1010)
    assert np.sort(problem.sample.dose)[-2:] == pytest.approx([13.6, 24.2], abs=0.1)

    def error(model):
        return np.mean((model.fit(problem).values - draw.truth(problem.nodes))[problem.nodes < 8] ** 2)

    assert error(Gbm(**FIXED)) < error(Gbm(**FIXED, gps_range=(0, 10))) / 2


def test_rows_under_the_floor_share_one_gps_and_each_atom_has_its_own():
    problem, _ = make_problem()
    gps, on_atom = GpsFeatures(problem, Gbm(), 0.1).training.features[:, 1], problem.sample.on_atom
    for group in (gps[on_atom], gps[~on_atom]):
        assert np.mean(group == group.min()) == pytest.approx(0.1, abs=0.01)
    assert gps[on_atom].min() != gps[~on_atom].min()


def test_the_surface_is_never_read_below_the_floor():
    features = GpsFeatures(make_problem()[0], Gbm(), 0.1)
    least = features.training.features[:, 1].min()
    assert np.ptp(features.curve(lambda rows: 1.0 * (rows[:, 1] < least - 1e-9))) == 0


def test_the_floor_rises_as_overlap_fails_and_a_gps_range_replaces_it():
    def share(design, **options):
        return Gbm(**FIXED, **options).fit(make_problem(design)[0]).tuned["floored_share"]

    assert share("turkel_nonlinear") > 2 * share("turkel_linear") > 0
    assert share("turkel_nonlinear", gps_range=(0.05, 0.95)) == 0


def test_a_refit_on_the_same_rows_is_the_fit_and_a_resample_is_its_repeated_rows():
    problem, model = make_problem()[0], Gbm(**FIXED)
    fit = model.fit(problem)
    np.testing.assert_array_equal(model.refit([problem], fit.hyperparameters)[0].values, fit.values)
    weighted = resample(problem.sample, 0)
    counts = np.rint(weighted.weights / weighted.weights.min()).astype(int)
    repeated = replace(weighted.take(np.repeat(np.arange(len(counts)), counts)), weights=np.ones(500))
    one, other = (GpsFeatures(replace(problem, rows=rows), model, 0.1) for rows in (weighted, repeated))
    np.testing.assert_allclose(
        np.repeat(one.training.features, counts, 0), other.training.features, atol=1e-9
    )
