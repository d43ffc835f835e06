import numpy as np
import pytest
from sklearn.linear_model import BayesianRidge

from doselab.models.data.sample import Sample
from doselab.models.learners.outcome import fit_outcome, ridge


def test_one_block_matches_scikit_learns_evidence_ridge(monkeypatch):
    monkeypatch.setattr(ridge, "BENEFIT_OF_DOUBT", 1e-9)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 60))
    y = x @ rng.normal(size=60) * 0.1 + rng.normal(size=200)
    one = np.ones(1)
    prior = ridge.Prior(np.zeros(60, int), np.zeros(1, int), one < 0, one, one, 1.0)
    tuned = ridge.tune(ridge.Squares.of(x.T, y), prior, np.ones(60), 300)
    expected = BayesianRidge(fit_intercept=False, tol=1e-12).fit(x, y)
    np.testing.assert_allclose(tuned.coefficients, expected.coef_, atol=1e-4)


@pytest.mark.parametrize(
    "surface",
    [
        lambda t, x: np.sin(2 * t) + x[0] ** 2 + x[1] * x[2],
        lambda t, x: np.cos(2 * t) * (1 + np.abs(x[0]) + x[1]),
        lambda t, x: t + 3 * ((x[0] > 0.3) & (x[1] < 0) & (x[2] > -1)),
    ],
    ids=["smooth", "multiplicative", "threshold"],
)
def test_it_explains_new_rows(surface):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(5, 3000))
    t = rng.uniform(-2, 2, 3000) + 0.3 * x[0]
    sample = Sample.from_arrays(x.T, t, surface(t, x) + 0.5 * rng.normal(size=3000))
    model, new = fit_outcome(sample.take(slice(2000)), 0).surface, sample.take(slice(2000, None))
    truth = surface(t, x)[2000:]
    assert np.mean((model.predict(new) - truth) ** 2) < 0.08 * truth.var()
    np.testing.assert_allclose(np.diag(model.matrix(new.dose, new)), model.predict(new), atol=1e-9)
