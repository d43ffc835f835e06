"""The search, and the data that trap it."""

import numpy as np
import pytest
from scipy.stats import norm

from doselab import ConditionalKDE

both_kernels = pytest.mark.parametrize("kernel", ["epanechnikov", "gaussian"])


def draw(rows, seed, columns=4):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, X[:, 0] + rng.normal(size=rows)


def shortfall(kde, X, t, seen=lambda X: X):
    """Nats a row below the true density. Ignoring the covariates loses 0.35."""
    return np.mean(norm.logpdf(t - X[:, 0]) - np.log(kde.density(t, seen(X))))


@both_kernels
def test_irrelevant_covariates_are_smoothed_away(kernel):
    kde = ConditionalKDE(kernel=kernel, restarts=2).fit(*draw(1500, 0, 8))
    assert kde.bandwidths["x0"] < 0.5
    assert (kde.bandwidths.iloc[2:] > 1).all()
    assert np.isinf(kde.bandwidths).sum() >= 4
    assert shortfall(kde, *draw(2000, 1, 8)) < 0.05


def test_more_covariates_than_rows():
    kde = ConditionalKDE(restarts=2).fit(*draw(100, 0, 120))
    assert shortfall(kde, *draw(2000, 1, 120)) < 0.35


def test_a_category_is_kept_only_when_it_matters():
    rng = np.random.default_rng(0)
    X = rng.integers(5, size=(800, 2))
    kde = ConditionalKDE(restarts=10).fit(X, 3 * (X[:, 0] % 2) + rng.normal(size=800), categorical=[0, 1])
    assert kde.bandwidths["x0"] < 0.05 < 0.5 < kde.bandwidths["x1"]


def test_every_restart_is_recorded_and_most_are_pruned():
    trials = ConditionalKDE(restarts=30).fit(*draw(200, 0)).trials
    assert trials["state"].value_counts().to_dict() == {"PRUNED": 27, "COMPLETE": 3}
    assert trials["start_dose"].nunique() == 30
    assert np.isfinite(trials["last_loss"]).all()


@both_kernels
@pytest.mark.parametrize("ties", ["rounded", "coarse", "heap", "duplicates", "float noise"])
def test_ties_do_not_collapse_the_bandwidths(kernel, ties):
    X, t = draw(600, 0)
    X, t = {
        "rounded": (X, t.round(1)),
        "coarse": (X, np.clip(t.round(), -3, 3)),
        "heap": (X, np.where(np.abs(t) < 0.45, 0, t)),
        "duplicates": (np.repeat(X[:200], 3, axis=0), np.repeat(t[:200], 3)),
        "float noise": (X, t.round(1) + 1e-9 * X[:, 1]),
    }[ties]
    kde = ConditionalKDE(kernel=kernel, restarts=3, atoms=None).fit(X, t)
    assert (kde.bandwidths > 0.15).all()
    assert shortfall(kde, *draw(2000, 1)) < 0.2


@pytest.mark.parametrize("declared", [True, False])
def test_a_dose_set_by_cluster_is_not_given_away(declared):
    rng = np.random.default_rng(0)
    cluster = np.repeat(np.arange(60), 15)
    X = np.column_stack([rng.normal(size=60)[cluster], rng.normal(size=900)])  # the first names the cluster
    t = rng.normal(size=60)[cluster]
    kde = ConditionalKDE(restarts=5).fit(X, t, cluster=cluster if declared else None)
    assert (kde.bandwidths > 0.15).all()
    assert np.log(kde.leave_out_density()).mean() < norm.logpdf(t).mean() + 0.3


@both_kernels
@pytest.mark.parametrize("transform", [True, False])
def test_heavy_tails_and_a_missing_value_code(kernel, transform):
    X, t = draw(800, 0)
    seen = np.exp(3 * X)
    seen[0, 0] = 1e30
    kde = ConditionalKDE(kernel=kernel, restarts=2, transform=transform).fit(seen, t)
    assert kde.leave_out_density().min() > 1e-5
    assert shortfall(kde, *draw(2000, 1), seen=lambda X: np.exp(3 * X)) < (0.09 if transform else 0.3)


def test_a_skewed_dose_is_straightened():
    (X, t), (X_new, t_new) = draw(800, 0), draw(2000, 1)
    density = ConditionalKDE(restarts=2).fit(X, np.exp(t)).density(np.exp(t_new), X_new)
    assert np.mean(norm.logpdf(t_new - X_new[:, 0]) - t_new - np.log(density)) < 0.1


def test_weights_undo_a_biased_sample():
    X, t = draw(4000, 0, 1)
    chance = np.where(t > X[:, 0], 1, 0.2)
    kept = np.random.default_rng(1).random(4000) < chance
    weighted = ConditionalKDE(restarts=1).fit(X[kept], t[kept], sample_weight=1 / chance[kept])
    plain = ConditionalKDE(restarts=1).fit(X[kept], t[kept])
    assert shortfall(weighted, *draw(2000, 2, 1)) < 0.05 < 0.15 < shortfall(plain, *draw(2000, 2, 1))


def test_one_start_finds_a_wavy_effect_with_a_compact_kernel():
    X, t = draw(500, 0, 10)
    assert ConditionalKDE(restarts=1).fit(X, t + np.sin(2 * X[:, 1])).bandwidths["x1"] < 0.6


def test_a_crowd_of_nearly_equal_doses_does_not_collapse_the_bandwidth():
    rng = np.random.default_rng(0)
    doses = np.concatenate([rng.integers(1, 10, 40), rng.integers(100, 20_000, 40)])
    kde = ConditionalKDE(restarts=2, transform=False).fit(rng.normal(size=800), np.repeat(doses, 10))
    assert kde.bandwidths["t"] > 0.1 * doses.std()
