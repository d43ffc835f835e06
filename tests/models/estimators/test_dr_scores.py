"""The flat test and the average slope, beside least squares."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.stats import norm

from doselab.models.analysis import Analysis
from doselab.models.data.sample import Sample
from doselab.models.inference.scores import Scores
from doselab.models.settings import Settings


def curve_of(sample):
    return Analysis(sample, Settings(density="normal"), quick_overlap=True).fit()[0].curve


def draw(effect, seed, rows=600):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 2))
    t = 0.7 * x[:, 0] + rng.normal(size=rows)
    return Sample.from_arrays(x, t, effect(t) + x @ [1, 0.5] + rng.normal(size=rows))


def least_squares(sample):
    return sm.OLS(sample.outcome, sm.add_constant(np.column_stack([sample.dose, sample.covariates]))).fit()


def test_a_weak_trend_is_found_and_measured_as_least_squares_does():
    samples = [draw(lambda t: 0.115 * t, seed) for seed in range(16)]
    curves, lines = list(map(curve_of, samples)), list(map(least_squares, samples))
    found, possible = sum(c.flat_p_value() < 0.05 for c in curves), sum(f.pvalues[1] < 0.05 for f in lines)
    assert found >= 0.75 * possible >= 7
    for curve, line in zip(curves, lines, strict=True):
        slope = curve.average_slope()
        assert slope["estimate"].item() == pytest.approx(line.params[1], abs=0.7 * line.bse[1])
        assert slope["std_error"].item() == pytest.approx(line.bse[1], rel=0.3)


@pytest.mark.parametrize("effect", [lambda t: 0.8 * np.exp(-(t**2)), lambda t: 0.5 * (np.abs(t) > 1)])
def test_a_shape_with_no_trend_is_found(effect):
    sample = draw(effect, 0)
    assert curve_of(sample).flat_p_value() < 0.001 < 0.05 < least_squares(sample).pvalues[1]


def test_the_average_slope_of_a_bent_curve_is_that_of_its_line():
    sample = draw(lambda t: np.maximum(t, 0), 0, rows=3000)
    slope = curve_of(sample).average_slope()
    assert slope["lower"] < np.polyfit(sample.dose, sample.dose.clip(0), 1)[0] < slope["upper"]
    assert slope["std_error"] < 0.08


@pytest.mark.parametrize("clusters", [5, 10])
def test_the_shocks_of_a_few_clusters_are_no_effect(clusters):
    """Each cluster has one dose, so a free curve could pass through all their means."""

    def rejects(seed):
        rng = np.random.default_rng(seed)
        cluster, x = rng.integers(clusters, size=200), rng.normal(size=(200, 1))
        t, shock = rng.normal(size=(2, clusters))[:, cluster]
        sample = Sample.from_arrays(x, t, x[:, 0] + shock + rng.normal(size=200), clusters=cluster)
        return curve_of(sample).flat_p_value() < 0.05

    assert sum(map(rejects, range(20))) <= 3


def test_copies_of_one_score_cost_nothing_and_independent_ones_cost_sidaks_price():
    values, freedom, shares = np.array([0, 2.0, 2, 2]), np.full(4, 1e9), np.full(3, 1 / 3)
    copies, independent = (Scores(values, each, freedom, shares) for each in (np.ones((4, 4)), np.eye(4)))
    assert copies.flat_p_value() == pytest.approx(2 * norm.sf(2), abs=0.005)
    assert independent.flat_p_value() == pytest.approx(1 - (1 - 2 * norm.sf(2)) ** 3, abs=0.01)
