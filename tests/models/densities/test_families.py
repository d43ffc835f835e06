"""Each family against known parameters or another implementation."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from doselab import DoseResponse, InputError
from doselab.models.data.nodes import with_atoms
from doselab.models.data.sample import Sample
from doselab.models.densities.auto import Auto, log_likelihood
from doselab.models.densities.boosted import Boosted
from doselab.models.densities.gamma import Gamma
from doselab.models.densities.normal import LogNormal, Normal
from doselab.models.densities.tobit import Tobit

X = np.random.default_rng(0).normal(size=(3000, 2))
NOISE = np.random.default_rng(1).normal(size=3000)
GAMMA = np.random.default_rng(2).gamma(2, 0.5, 3000) * np.exp(0.5 * X[:, 0])


def sample_of(dose, covariates=X):
    return with_atoms(Sample.from_arrays(covariates, dose), "auto")


def test_tobit_recovers_known_parameters_under_censoring_at_both_ends():
    sample = sample_of(np.clip(1 + 2 * X[:, 0] - X[:, 1] + 1.5 * NOISE, 0, 4))
    fitted = Tobit().fit(sample, 0)
    assert sample.atoms == (0, 4)
    np.testing.assert_allclose(fitted.coefficients, [1, 2, -1], atol=0.12)
    assert fitted.sigma == pytest.approx(1.5, rel=0.05)


def test_normal_recovers_a_truncated_regression_beside_an_unrelated_atom():
    mean = 0.5 + X[:, 0]
    dose = stats.truncnorm.rvs(-mean, np.inf, mean, random_state=3) * (X[:, 1] + NOISE > -1)
    part = Normal().fit(sample_of(dose), 0).smooth
    np.testing.assert_allclose([*part.coefficients, part.sigma], [0.5, 1, 0, 1], atol=0.12)


def test_gamma_has_the_coefficients_of_a_statsmodels_glm():
    from statsmodels.genmod import families, generalized_linear_model

    sample = sample_of(GAMMA)
    part = Gamma().fit(sample, 0).smooth
    glm = generalized_linear_model.GLM(
        GAMMA, part.predictors(sample).dense, families.Gamma(families.links.Log())
    ).fit()
    np.testing.assert_allclose(part.point[:-1], glm.params, atol=1e-4)
    assert part.shape == pytest.approx(2, rel=0.08)


@pytest.mark.parametrize(
    ("dose", "names"),
    [
        (X[:, 0] + NOISE, {"normal"}),
        (np.exp(X[:, 0] / 2 + NOISE), {"lognormal"}),
        (GAMMA, {"gamma"}),
        (1e9 + NOISE, {"normal", "lognormal"}),
        (2 * X[:, 0] ** 2 + NOISE, {"boosted", "kde"}),
    ],
    ids=["normal", "lognormal", "gamma", "far from zero", "nonlinear"],
)
def test_auto_finds_the_true_family(dose, names):
    assert Auto().fit(sample_of(dose), 0).name in names


def test_boosted_learns_a_curved_mean_a_changing_spread_and_a_mass():
    spread, off = np.exp(0.6 * X[:, 1]), NOISE[::-1] < np.where(np.abs(X[:, 0]) > 1, 0.8, -1.2)
    sample = sample_of(np.where(off, 0, 30 + 3 * np.abs(X[:, 0]) + spread * NOISE))
    train, test = sample.take(slice(2000)), sample.take(slice(2000, None))
    boosted, normal = (
        log_likelihood(f.fit(train, 0), test, sample.dose_sd).mean() for f in (Boosted(), Normal())
    )
    assert boosted > normal + 0.4


def test_more_covariates_than_rows_give_a_usable_density():
    rng = np.random.default_rng(4)
    x = rng.normal(size=(160, 200))
    sample = sample_of(x[:, 0] + rng.normal(size=160), x)
    held_out = log_likelihood(
        Normal().fit(sample.take(slice(80)), 0), sample.take(slice(80, None)), sample.dose_sd
    )
    assert held_out.mean() > stats.norm.logpdf(1) - 0.25


@pytest.mark.parametrize("family", [LogNormal(), Gamma()])
def test_a_positive_family_refuses_negative_doses(family):
    with pytest.raises(InputError, match="needs positive doses"):
        family.fit(sample_of(NOISE), 0)


class OwnDensity:
    def fit(self, X, t):
        self.line = np.polyfit(X[:, 0], t, 1)
        self.sigma = np.std(t - np.polyval(self.line, X[:, 0]))

    def density(self, t, X):
        return stats.norm.pdf(t, np.polyval(self.line, X[:, 0]), self.sigma)


def test_a_users_own_density_gives_the_built_in_answer_intervals_included(confounded):
    own, built_in = (
        DoseResponse(estimator="linear", density=density, resamples=20)
        .fit(confounded, dose="dose", outcome="outcome", covariates=["age"])
        .curve()
        for density in (OwnDensity(), "normal")
    )
    pd.testing.assert_frame_equal(own, built_in, atol=1e-6)
