"""The compiled sums, against independent answers."""

from dataclasses import replace

import numba
import numpy as np
import pytest
from statsmodels.nonparametric.kernel_density import KDEMultivariateConditional

from doselab import ConditionalKDE
from doselab.models.data.sample import Covariate, Sample
from doselab.models.densities.kde import Kde
from doselab.models.densities.kde.bandwidths import Criterion

KERNELS = {
    "epanechnikov": lambda u: np.maximum(1 - u**2 / 5, 0) * 0.75 / np.sqrt(5),
    "gaussian": lambda u: np.exp(-(u**2) / 2) / np.sqrt(2 * np.pi),
}
both_kernels = pytest.mark.parametrize("kernel", KERNELS)


def draw(rows, seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=rows), 100 + 30 * rng.normal(size=rows), rng.integers(3, size=rows)])
    return X, X[:, 0] + (X[:, 2] == 1) + rng.normal(size=rows), rng.uniform(0.2, 3, rows)


def as_sample(X, t, weights, clusters=None, atoms=()):
    sample = Sample.from_arrays(X, t, weights=weights, clusters=clusters)
    return replace(sample, columns=(*sample.columns[:2], Covariate("x3", ("a", "b", "c"))), atoms=atoms)


def neighbour_weights(kernel, X_new, X, weights):
    gaps = X_new[:, None] - X
    k = KERNELS[kernel]
    return weights * k(gaps[..., 0] / 0.6) * k(gaps[..., 1] / 25) * np.where(gaps[..., 2] == 0, 1, 0.3)


def test_gaussian_density_equals_statsmodels():
    (X, t, _), (X_new, t_new, _) = draw(600, 0), draw(100, 1)
    ours = ConditionalKDE(kernel="gaussian", bandwidths=[0.4, 0.6, 25, 0.25]).fit(X, t, categorical=[2])
    # statsmodels gives the own level 1 - λ and each of the two others λ / 2.
    theirs = KDEMultivariateConditional(t, X, "c", "ccu", bw=[0.4, 0.6, 25, 1 / 3], rng=0)
    np.testing.assert_allclose(ours.density(t_new, X_new), theirs.pdf(t_new, X_new), rtol=2e-5)
    np.testing.assert_allclose(ours.density(t[:50], X[:50]), theirs.pdf(t[:50], X[:50]), rtol=2e-5)


@both_kernels
def test_density_and_matrix_equal_a_plain_sum(kernel):
    (X, t, weights), (X_new, t_new, _) = draw(1100, 0), draw(600, 1)
    t[::2] = t[::2].round(1)  # runs of ties take their own path through the matrix
    kde = ConditionalKDE(kernel=kernel, bandwidths=[0.4, 0.6, 25, 0.3])
    kde.fit(X, t, sample_weight=weights, categorical=[2])
    near = neighbour_weights(kernel, X_new, X, weights)
    expected = near @ KERNELS[kernel]((t[:, None] - t_new) / 0.4) / 0.4 / near.sum(axis=1)[:, None]
    np.testing.assert_allclose(kde.density(t_new, X_new), np.diag(expected), rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(kde.matrix(t_new, X_new), expected, rtol=1e-4, atol=1e-6)


@both_kernels
def test_atom_reflection_and_cluster_equal_a_plain_sum(kernel):
    X, t, weights = draw(700, 0)
    t, clusters = np.maximum(t, 0), np.arange(700) % 20
    sample = as_sample(X, t, weights, clusters, atoms=(0.0,))
    fitted = Kde(kernel=kernel, bandwidths=(0.4, 0.6, 25, 0.3)).fit(sample, 0)
    near = neighbour_weights(kernel, X, X, weights) * (clusters[:, None] != clusters)
    k = KERNELS[kernel]
    folded = (k((t[:, None] - t) / 0.4) + k((t[:, None] + t) / 0.4)) / 0.4
    dose_kernel = np.where(t[:, None] == 0, t == 0, folded * (t > 0))
    expected = (near * dose_kernel).sum(axis=1) / near.sum(axis=1)
    np.testing.assert_allclose(fitted.at(sample), expected, rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(np.diag(fitted.matrix(t, sample)), expected, rtol=1e-4, atol=1e-6)


@both_kernels
@pytest.mark.parametrize("atoms", [(), (-1.0, 2.0)])
def test_gradient_matches_finite_differences(kernel, atoms):
    X, t, weights = draw(1200, 0)
    sample = as_sample(X, np.clip(t.round(2), *atoms or (None, None)), weights, np.arange(1200) % 50, atoms)
    criterion = Criterion.of(Kde(kernel=kernel, bandwidths=(1, 1, 1, 1)).fit(sample, 0).smoother)
    point = np.array([1.0, 3.5, 0.0, 2.0, 0.5])  # the second covariate is smoothed away
    steps = 2e-3 * np.eye(5)
    numeric = [(criterion.loss(point + step)[0] - criterion.loss(point - step)[0]) / 4e-3 for step in steps]
    np.testing.assert_allclose(criterion.loss(point)[1], numeric, rtol=0.02, atol=3e-5)


@both_kernels
def test_results_depend_on_neither_threads_nor_companions(kernel, monkeypatch):
    X, t, _ = draw(1500, 0)
    results = []
    for threads in (1, 3):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        kde = ConditionalKDE(kernel=kernel, restarts=2).fit(X, t)
        results.append((kde.bandwidths, kde.density(t, X), kde.matrix([-1, 0, 1], X)))
    for one, other in zip(*results, strict=True):
        np.testing.assert_array_equal(one, other)
    np.testing.assert_array_equal(kde.density(t[7:9], X[7:9]), results[0][1][7:9])
    np.testing.assert_array_equal(kde.matrix([-1, 0, 1], X[7:9]), results[0][2][7:9])
