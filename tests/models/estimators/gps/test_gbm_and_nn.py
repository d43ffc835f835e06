"""What the two flexible GPS models share."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from doselab.models.analysis import Analysis
from doselab.models.data.folds import resample
from doselab.models.data.sample import Sample
from doselab.models.estimators.gps import binning
from doselab.models.estimators.gps.gbm import Gbm
from doselab.models.estimators.gps.model import GpsFeatures
from doselab.models.estimators.gps.nn import Nn
from doselab.models.settings import Settings

both = pytest.mark.parametrize("model", [Gbm(trials=2), Nn(restarts=2)], ids=["gbm", "nn"])


def make_problem(rows=600, dose_unit=1.0, outcome_unit=1.0, **settings):
    """E[Y(t)] = sin(2t), which the linear model's parabola cannot follow."""
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, 2))
    dose = np.maximum(1.5 + 0.3 * x[:, 0] + random.normal(size=rows), 0)
    outcome = np.sin(2 * dose) + random.normal(0, 0.2, rows)
    sample = Sample.from_arrays(x, dose * dose_unit, outcome * outcome_unit)
    return Analysis(sample, Settings(density="tobit", **settings)).problem


def error(problem, fit):
    inner = problem.nodes < 3
    return np.mean((fit.values - np.sin(2 * problem.nodes))[inner] ** 2)


@both
def test_it_follows_a_wave(model):
    problem = make_problem()
    assert error(problem, model.fit(problem)) < 0.01


@both
def test_a_change_of_units_changes_nothing_else(model):
    plain, scaled = model.fit(make_problem()), model.fit(make_problem(dose_unit=1000 / 7, outcome_unit=3e-5))
    assert scaled.tuned == plain.tuned
    np.testing.assert_allclose(scaled.values / 3e-5, plain.values, atol=1e-4)


@both
def test_no_refit_depends_on_the_others_in_its_chunk(model):
    problem = make_problem()
    tuned = pickle.loads(pickle.dumps(model.fit(problem)))
    samples = [resample(problem.sample, 1), problem.sample.take(slice(100)), problem.sample]
    problems = [problem.on(sample, 0) for sample in samples]
    together = model.refit(problems, tuned.hyperparameters)
    for each, fit in zip(problems, together, strict=True):
        np.testing.assert_array_equal(model.refit([each], tuned.hyperparameters)[0].values, fit.values)
    assert error(problem, together[0]) < 0.02


@both
def test_trials_are_scored_on_the_validation_rows_of_a_split(model):
    problem = make_problem(split={"train": 300, "validation": 200})
    fit, held = model.fit(problem), problem.validation
    expected = np.mean((fit.predict(held) - held.outcome) ** 2) / problem.sample.outcome.var()
    assert fit.searches[0].loss == pytest.approx(expected, rel=1e-4)


@both
def test_rows_of_little_weight_have_little_say(model):
    problem = make_problem()
    spoilt = np.arange(600) % 2 == 0
    sample = replace(problem.sample, outcome=problem.sample.outcome + 5 * spoilt)
    assert error(problem, model.fit(problem.on(sample.take(slice(None), 1 - 0.9999 * spoilt), 0))) < 0.02


@both
def test_a_large_table_is_pooled_at_no_loss(model):
    problem = make_problem(30_000)
    assert error(problem, model.fit(problem)) < 0.002


def test_pooling_keeps_the_moments_and_the_atom():
    problem = make_problem(30_000)
    rows = GpsFeatures(problem, Gbm()).training
    bins = binning.to_bins(rows)
    assert len(bins.outcome) < 6000
    np.testing.assert_allclose(bins.shares @ bins.features, rows.features.mean(axis=0), atol=1e-5)
    assert bins.shares @ bins.outcome**2 + bins.within_variance == pytest.approx(1, rel=1e-5)
    at_zero = bins.features[:, 0] == np.float32(rows.features[:, 0].min())
    assert bins.shares[at_zero].sum() == pytest.approx(problem.sample.on_atom.mean(), rel=1e-5)


def test_the_tree_count_is_the_one_that_separate_fits_would_choose():
    from lightgbm import LGBMRegressor

    # A range that drops no row leaves the plain trees, without a floor or lines at the ends.
    problem = make_problem(300)
    model = Gbm(splits=3, learning_rate=0.3, max_trees=40, folds=3, gps_range=(0, 10))
    rows, folds = GpsFeatures(problem, model).training, problem.folds(3)
    x, y, errors = rows.features.astype(np.float32), rows.outcome, np.zeros(40)
    for held in (folds == fold for fold in range(3)):
        # Ten rows of the whole sample are two thirds as many of a fold.
        options = {"min_child_samples": 7, "min_data_in_bin": 1, "verbose": -1, "n_jobs": 1}
        trees = LGBMRegressor(num_leaves=4, learning_rate=0.3, n_estimators=40, **options)
        booster = trees.fit(x[~held], y[~held]).booster_
        errors += [np.sum((booster.predict(x[held], num_iteration=n + 1) - y[held]) ** 2) for n in range(40)]
    fit = model.fit(problem)
    assert fit.tuned["trees"] == errors.argmin() + 1
    assert fit.searches[0].loss == pytest.approx(errors.min() / 300, rel=5e-3)
    assert len(fit.searches[0].trials) == 1
