from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize

from doselab.models.arrays import effective_size
from doselab.models.data.sample import Sample
from doselab.models.estimators.weighting.entropy_balancing import entropy_weights


def draw(rows, columns=2, pull=0.5):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, columns))
    return Sample.from_arrays(x, pull * x[:, 0] + rng.normal(size=rows))


def test_the_weights_solve_the_primal_problem():
    sample = draw(50)
    x, t = sample.covariates - sample.covariates.mean(axis=0), sample.dose - sample.dose.mean()
    moments = np.column_stack([np.ones(50), x, t, t**2, t**3, x * t[:, None]])
    targets = np.append(moments.mean(axis=0)[:-2], [0, 0])
    primal = minimize(
        lambda w: w @ np.log(w),
        np.ones(50),
        jac=lambda w: np.log(w) + 1,
        bounds=[(1e-9, None)] * 50,
        constraints={"type": "eq", "fun": lambda w: w @ moments / 50 - targets},
        method="SLSQP",
        tol=1e-12,
    )
    np.testing.assert_allclose(entropy_weights(sample), primal.x, atol=1e-4)


def test_integer_weights_act_as_repeated_rows():
    sample, counts = draw(200), np.arange(200) % 3 + 1
    weighted = entropy_weights(sample.take(slice(None), counts.astype(float)))
    repeated = entropy_weights(sample.take(np.repeat(np.arange(200), counts)))
    np.testing.assert_allclose(np.repeat(weighted, counts), repeated, rtol=1e-5)


def test_the_rows_on_an_atom_look_like_the_rest():
    sample = draw(1000)
    sample = replace(sample, dose=sample.dose.clip(0), atoms=(0.0,))
    on_atom = np.average(sample.covariates, axis=0, weights=entropy_weights(sample) * sample.on_atom)
    np.testing.assert_allclose(on_atom, sample.covariates.mean(axis=0), atol=1e-6)


@pytest.mark.parametrize("sample", [draw(300, pull=1e6), draw(60, columns=80)], ids=["determined", "wide"])
def test_infeasible_balance_still_gives_usable_weights(sample):
    weights = entropy_weights(sample)
    assert (weights > 0).all() and weights.mean() == pytest.approx(1)
    assert effective_size(weights) >= 0.05 * len(sample)
    before, after = (np.cov(sample.covariates[:, 0], sample.dose, aweights=w)[0, 1] for w in (None, weights))
    assert abs(after) < abs(before)
