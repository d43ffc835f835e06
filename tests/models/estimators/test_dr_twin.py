"""`dr` beside a slow, obvious twin: dense matrices, every row at every dose, and numerical derivatives.

The twin is given the outcome model's terms and priors, one prior for the shape, and one size of bias.
"""

from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import block_diag

from doselab.models.data.sample import Sample
from doselab.models.estimators.dr import correction, posterior, shapes
from doselab.models.estimators.dr.priors import Family
from doselab.models.estimators.dr.surface import InfluenceSurface
from doselab.models.learners.outcome import fit_outcome

BIAS_SD = 0.3


def shape_factor(scale):
    return np.column_stack([np.full(len(scale.nodes), 3), scale.powers[:, :1], scale.waves(5) / 3])


class Twin:
    def __init__(self, model, balancing):
        self.model, self.balancing, self.sample = model, balancing, model.table.sample
        self.scale, self.rows = model.surface.scale, len(self.sample)
        self.y = model.surface.link.standardise(self.sample.outcome)
        self.at_nodes = np.array([self.regressors(np.full(self.rows, dose)) for dose in self.scale.nodes])
        self.z, self.w = self.regressors(self.sample.dose), model.precision / model.noise
        factor = shape_factor(self.scale)
        self.prior = block_diag(factor @ factor.T, np.diag(model.variances))
        # Gaussian process regression: β̂ = Λ Zᵀ (Z Λ Zᵀ + W⁻¹)⁻¹ y.
        self.solve = (
            self.prior @ self.z.T @ np.linalg.inv(self.z @ self.prior @ self.z.T + np.diag(1 / self.w))
        )
        self.level = self.scale.shares @ model.surface.coefficients[: len(self.scale.nodes)]
        self.leverages = np.diag(self.z @ self.solve)
        residuals = self.residuals(self.y)
        self.restored = (residuals - residuals.mean()) / np.sqrt(1 - self.leverages)

        self.basis = correction.bias_basis(self.scale, self.rows)
        psi = self.scale.hats(self.sample.dose) @ self.basis
        self.probes = (psi * balancing[:, None]).T @ (np.eye(self.rows) - 1 / self.rows)
        response = psi.T @ (psi * balancing[:, None])
        reach = self.probes / (1 - self.leverages) - self.probes @ self.z @ self.solve
        variance = (reach * self.restored**2) @ reach.T + self.shrinkage(
            self.probes @ self.z @ (np.eye(len(self.prior)) - self.solve @ self.z)
        )
        size = (BIAS_SD * self.y.std()) ** 2
        self.gain = size * response @ np.linalg.inv(size * response @ response + variance)
        unexplained = np.eye(len(response)) - self.gain @ response
        self.bias_covariance = size * self.basis @ unexplained @ unexplained.T @ self.basis.T
        self.sums = (psi * balancing[:, None]).T @ ((residuals - residuals.mean()) / (1 - self.leverages))

    def regressors(self, doses):
        """Column j is the prediction of a model whose coefficient j is 1, and the others 0."""
        surface, rows = self.model.surface, replace(self.sample, dose=doses)
        terms, hats = surface.terms, self.scale.hats(doses).toarray()
        parts = terms.parts(self.model.table.matrix(terms.features))
        columns = np.zeros((len(rows), len(self.model.variances)))
        for part, function, owner in zip(parts, terms.dose, terms.owner, strict=True):
            columns[:, owner] += part * (hats @ terms.dose_table[:, function])
        return np.hstack([hats, columns])

    def coefficients(self, y):
        start = np.where(np.arange(len(self.prior)) < len(self.scale.nodes), self.level, 0)
        return start + self.solve @ (y - self.level)

    def residuals(self, y):
        return y - self.z @ self.coefficients(y)

    def uncorrected(self, y):
        return self.at_nodes.mean(axis=1) @ self.coefficients(y) + self.residuals(y).mean()

    def curve(self):
        return self.uncorrected(self.y) + self.basis @ self.gain @ self.sums

    def shrinkage(self, missed):
        return missed @ self.prior @ missed.T

    def covariance(self):
        def linearised(y):
            return self.uncorrected(y) + self.basis @ self.gain @ self.probes @ self.residuals(y)

        by_outcome = np.column_stack(
            [linearised(self.y + unit) - linearised(self.y) for unit in np.eye(self.rows)]
        )
        predictions = self.at_nodes @ self.coefficients(self.y)
        influence = by_outcome * self.restored + (predictions - predictions.mean(axis=1)[:, None]) / self.rows
        missed = by_outcome @ self.z - self.at_nodes.mean(axis=1)
        return influence @ influence.T + self.shrinkage(missed) + self.bias_covariance


@pytest.fixture
def fits(monkeypatch):
    monkeypatch.setattr(shapes, "families", lambda scale, _: [Family(shape_factor(scale), 1.0, 1.0)])
    monkeypatch.setattr(correction, "BIAS_SIZES", (BIAS_SD,))
    monkeypatch.setattr(correction, "NO_BIAS_CHANCE", 1e-300)
    monkeypatch.setattr(posterior, "SAFEGUARD_Z", 1e-9)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3, 200))
    t = 0.6 * x[0] + rng.normal(size=200)
    y = np.sin(t) + x[0] + t * x[1] + x[2] ** 2 + rng.normal(size=200) * np.exp(0.3 * x[0])
    model, balancing = fit_outcome(Sample.from_arrays(x.T, t, y), 0), rng.uniform(0.5, 2, 200)
    return InfluenceSurface(model, balancing), Twin(model, balancing)


def test_the_estimate_is_the_twins(fits):
    fit, twin = fits
    assert np.abs(twin.curve() - twin.uncorrected(twin.y)).max() > 0.01
    np.testing.assert_allclose(fit.curve.values, twin.curve(), atol=1e-5)


def test_the_covariance_is_the_twins(fits):
    fit, twin = fits
    [(covariance, _)] = fit.uncertainties([fit.of_curve(np.eye(len(fit.curve.values)))])
    np.testing.assert_allclose(covariance, twin.covariance(), rtol=1e-3, atol=1e-6)
