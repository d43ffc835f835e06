"""The density in the dose's own units: its mass, its bounds, and which rows it leaves out."""

from dataclasses import replace

import numpy as np
import pytest

from doselab.models.data.folds import resample
from doselab.models.data.sample import Sample
from doselab.models.densities.kde import Kde

both_kernels = pytest.mark.parametrize("kernel", ["epanechnikov", "gaussian"])
FIXED = Kde(kernel="gaussian", bandwidths=(0.3, 0.3, 0.3))


def draw(rows=400, seed=0, dose=lambda t: t, atoms=(), **more):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 2))
    return replace(Sample.from_arrays(X, dose(X[:, 0] + rng.normal(size=rows)), **more), atoms=atoms)


SHAPES = {
    "free": (lambda t: t, ()),
    "floor": (lambda t: np.maximum(t, 0), (0.0,)),
    "floor and cap": (lambda t: np.clip(t, 0, 0.5), (0.0, 0.5)),
    "cap": (lambda t: np.minimum(t, 1), (1.0,)),
    "middle": (lambda t: np.where(np.abs(t) < 0.4, 0, t), (0.0,)),
    "positive and skewed": (np.exp, ()),
}


@both_kernels
@pytest.mark.parametrize("shape", SHAPES)
def test_mass_is_one_even_with_no_neighbour(kernel, shape):
    sample = draw(dose=SHAPES[shape][0], atoms=SHAPES[shape][1])
    fitted = Kde(kernel=kernel, restarts=1).fit(sample, 0)
    rows = sample.take(slice(6))
    rows = replace(rows, covariates=np.vstack([rows.covariates[:4], [50, 50], [-1e300, 1e300]]))
    side = np.concatenate([[0], np.geomspace(1e-4, 1e6, 4000)])
    edges = np.union1d(np.concatenate([-side, side]), sample.atoms)
    values = fitted.matrix(np.concatenate([(edges[1:] + edges[:-1]) / 2, sample.atoms]), rows)
    assert (values > 0).all()
    np.testing.assert_allclose(
        values @ np.concatenate([np.diff(edges), np.ones(len(sample.atoms))]), 1, atol=5e-4
    )


@both_kernels
def test_a_kernel_wider_than_its_bounds_folds_flat(kernel):
    sample = draw(dose=lambda t: np.clip(t, 0, 1), atoms=(0.0, 1.0))
    values = (
        Kde(kernel=kernel, bandwidths=(6, 1, 1)).fit(sample, 0).matrix([0, 1, 0.1, 0.9, -1e-9, 1.001], sample)
    )
    np.testing.assert_allclose(values[:, 2], 1 - values[:, 0] - values[:, 1], rtol=5e-3, atol=1e-6)
    np.testing.assert_allclose(values[:, 2], values[:, 3], rtol=5e-3, atol=1e-6)
    assert values[:, 4:].max() < 1e-300


@pytest.mark.parametrize("shape", ["free", "floor", "positive and skewed"])
def test_units_and_the_weights_scale_change_nothing(shape):
    weights = np.random.default_rng(1).uniform(0.5, 2, 400)
    dose, atoms = SHAPES[shape]
    sample = draw(dose=dose, atoms=atoms, weights=weights)
    other = draw(dose=lambda t: 1e7 * dose(t), atoms=atoms, weights=37 * weights)
    other = replace(other, covariates=other.covariates * [1e-6, 1e4] + [0, 1e6])
    per_unit = np.where(sample.on_atom, 1, 1e7)
    family = Kde(restarts=3)
    np.testing.assert_allclose(
        family.fit(other, 0).at(other) * per_unit, family.fit(sample, 0).at(sample), 1e-3
    )


def test_integer_weights_equal_repeated_rows():
    sample, counts = draw(), np.random.default_rng(1).integers(1, 4, 400)
    fitted = Kde(restarts=1).fit(sample, 0)
    weighted = fitted.refit(sample.take(slice(None), counts))
    repeated = fitted.refit(sample.take(np.repeat(np.arange(400), counts)))
    np.testing.assert_allclose(weighted.at(sample), repeated.at(sample), rtol=1e-5)
    assert weighted.bandwidths == fitted.bandwidths


def test_a_fold_without_the_atom_or_with_nothing_else():
    sample = draw(dose=lambda t: np.maximum(t, 0), atoms=(0.0,))
    fitted = Kde(restarts=1).fit(sample, 0)
    for kept in (sample.on_atom, ~sample.on_atom):
        gps = fitted.refit(sample.take(kept)).at(sample)
        assert np.isfinite(gps).all() and gps.min() > 1e-15


def test_training_rows_are_left_out_under_any_codes_and_strangers_never():
    sample = draw(clusters=np.arange(400) // 10)
    fitted, own = FIXED.fit(sample, 0), sample.take(slice(10))
    without = fitted.refit(sample.take(slice(10, None))).at(own)
    np.testing.assert_allclose(fitted.at(own), without, rtol=1e-5)
    np.testing.assert_allclose(fitted.at(replace(own, clusters=np.arange(10))), without, rtol=1e-5)
    strangers = draw(seed=1, clusters=np.arange(400) // 10)
    np.testing.assert_array_equal(fitted.at(strangers), fitted.at(strangers, leave_out=False))


def test_rows_that_share_covariates_are_told_apart_by_code():
    sample = draw()
    sample = replace(sample, covariates=np.sign(sample.covariates))
    fitted = FIXED.fit(sample, 0)
    without = fitted.refit(sample.take(slice(1, None))).at(sample.take(slice(1)))
    assert fitted.at(sample)[0] == pytest.approx(without[0], rel=1e-5)
    assert fitted.at(sample, leave_out=False)[0] != pytest.approx(without[0], rel=1e-3)


def test_a_row_thinned_away_still_leaves_its_cluster_out():
    sample = resample(draw(600, clusters=np.arange(600) // 30), 0)
    sample = replace(sample, dose=sample.clusters * 10.0)
    fitted = Kde(bandwidths=(0.3, 5, 5), max_rows=100).fit(sample, 0)
    assert fitted.tuned["reference_rows"] == 100
    assert fitted.at(sample).max() < 1e-9 < 1e-3 < fitted.at(sample, leave_out=False).min()
