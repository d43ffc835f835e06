"""The outcome model solved again, with its effect a free at every node under the priors for its shape.

With β = (a, b), regressors zᵢ and working weights πᵢ, the score is u = Σ zᵢ πᵢ (yᵢ − μᵢ) and the information
J = Σ zᵢ zᵢᵀ πᵢ μ′ᵢ. To first order the posterior mean errs by β̂ − β = S u − (I − S J) β: noise, and the
bias of shrinking. S is the posterior covariance. In a panel, z is what the levels leave of the regressors.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import pinvh

from doselab.models.arrays import Floats
from doselab.models.constants import FREE_VARIANCE, SAFEGUARD_Z
from doselab.models.estimators.dr.shapes import average_shapes
from doselab.models.learners.outcome import OutcomeModel
from doselab.models.learners.outcome.design import Batch, Design
from doselab.models.learners.outcome.ridge import inverse_root
from doselab.models.panels.absorber import Absorber
from doselab.models.panels.levels import with_typical


class Posterior:
    """Of β. A `gradient` has the shape (quantities, coefficients)."""

    def __init__(self, model: OutcomeModel) -> None:
        tuned, sample = model.surface, model.table.sample
        self.model, self.sample, self.link, self.nodes = model, sample, tuned.link, len(tuned.scale.nodes)
        self.design = Design(tuned.terms, model.table, tuned.scale, free_effect=True)
        self.response = self.link.standardise(sample.outcome)
        self.working_weights = sample.weights * model.precision / model.noise  # π
        self.slopes = np.empty(len(sample))  # μ′
        self.absorber: Absorber | None = None
        self.offsets: Floats = np.zeros(len(sample))  # the predictor is β·z plus these
        if sample.panel and (start := model.predictor) is not None:
            self.absorber = Absorber(sample.panel, self.working_weights * self.link.slope(start))
            self.design = self.design.absorbing(self.absorber)
            self._levels = self.absorber.levels_of(
                self.link.working_response(start, self.response)
            ).by_level()
            self.offsets = sample.panel.sum_of(self._levels)
        self.information, moment = self._normal_equations(tuned.coefficients)

        # Integrating b out leaves a with the precision P = J_aa − J_ab (J_bb + Λ⁻¹)⁻¹ J_ba.
        a, b = slice(self.nodes), slice(self.nodes, None)
        self._root = inverse_root(self.information[b, b], model.variances, 1.0)
        absorbed = self._root @ self.information[b, a]
        self._b_on_a = self._root.T @ absorbed  # −∂b̂/∂a
        values, vectors = np.linalg.eigh(self.information[a, a] - absorbed.T @ absorbed)
        precision = (vectors * np.maximum(values, 0)) @ vectors.T
        # The tuned level is taken out first, so that the evidence for a shape is not lost in rounding.
        level = np.full(self.nodes, tuned.scale.shares @ tuned.coefficients[a])
        score = moment[a] - self._b_on_a.T @ moment[b] - precision @ level
        self._discount = self._design_discount(precision)
        precision = self._discount @ precision
        self.effect_precision = (precision + precision.T) / 2
        best, cautious = average_shapes(tuned.scale, self.effect_precision, self._discount @ score)
        if not sample.is_plain:  # smoothing the residuals again gives back part of the bias (Tukey's twicing)
            left = self._discount @ score - self.effect_precision @ best.mean
            best = replace(best, mean=best.mean + best.within @ left)
        # Under the cautious priors, the mean squared error of `best` is their variance plus its squared gap.
        gap = best.mean - cautious.mean
        self._shape = replace(cautious, between=cautious.between + np.outer(gap, gap))
        effect = level + best.mean
        self.mean = self._relaxed(
            np.append(effect, self._root.T @ (self._root @ moment[b]) - self._b_on_a @ effect)
        )

    def levels(self, coefficients: Floats) -> Floats | None:
        """A panel's, as they follow those coefficients."""
        if not (self.sample.panel and self.design.level_fits):
            return None
        levels = self._levels - self.design.level_fits.by_level(coefficients)
        return with_typical(levels, self.sample.panel, self.link, self.sample.weights)

    def within(self, probes: Floats) -> Floats:
        """Weights q for the residuals, less what would only move a panel's levels: Σ qᵢ μ′ᵢ = 0 in each."""
        if not self.absorber:
            return probes
        return self.working_weights * self.absorber.within(probes / self.working_weights, centred=False)

    def sensitivity(self, gradient: Floats) -> Floats:
        """G S: how the quantities move with the score."""
        through_effect = self.effect_score(self.effect_step(gradient))
        through_effect[:, self.nodes :] += gradient[:, self.nodes :] @ self._root.T @ self._root
        return through_effect

    def effect_step(self, gradient: Floats) -> Floats:
        """The shapes of a along which the cautious priors would move these quantities."""
        return self._total_derivative(gradient) @ self._shape.within

    def effect_score(self, shapes: Floats) -> Floats:
        """What turns u into the score for each of these shapes of a, with b integrated out."""
        discounted = shapes @ self._discount
        return np.hstack([discounted, -discounted @ self._b_on_a.T])

    def bias_covariance(self, gradient: Floats) -> Floats:
        """The prior's covariance of G (I − S J) β: what smoothing a and shrinking b may have cost."""
        within, derivative = self._shape.within, self._total_derivative(gradient)
        smoothing = within - within @ self.effect_precision @ within + self._shape.between
        missed = (self.sensitivity(gradient) @ self.information - gradient)[:, self.nodes :]
        return np.asarray(derivative @ smoothing @ derivative.T + (missed * self.model.variances) @ missed.T)

    def leverages(self, batch: Batch, regressors: Floats) -> tuple[Floats, Floats | float]:
        """How much of its own residual each row, and each cluster beyond that, has pulled into the fit."""
        root = self._root_weights(batch)
        covariates = self._root @ regressors[self.nodes :] * root
        # A cluster's own level takes up its mean residual, and none of what shows the dose's effect.
        by_rows = len(batch.starts) == len(root) or self.sample.units is not None or self.absorber
        dose: Floats = self._unexplained(regressors) * root
        dose = dose if by_rows else batch.by_cluster(dose)
        by_covariates = np.einsum("ij,ij->j", covariates, covariates)
        by_dose = np.einsum("ij,ij->j", self._shape.within @ self._discount @ dose, dose)
        if by_rows:
            return np.clip(by_covariates + by_dose, 0, 0.9), 0.0
        shared = by_dose + (batch.by_cluster(covariates) ** 2).sum(axis=0)
        sizes = np.diff(batch.starts, append=len(root))
        return np.minimum(by_covariates, 0.9), np.repeat(np.clip(shared / sizes, 0, 0.75), sizes)

    def _relaxed(self, mean: Floats) -> Floats:
        """An unshrunk safeguard costs precision, so the estimate keeps it as far as its z shows it is needed.

        The intervals still count its whole variance.
        """
        for position in self.nodes + np.flatnonzero(self.model.variances == FREE_VARIANCE):
            [moves] = self.sensitivity(np.eye(1, len(mean), int(position)))
            z = abs(mean[position]) / np.sqrt(abs(moves[position]))
            mean = mean - moves / moves[position] * mean[position] / (1 + (z / SAFEGUARD_Z) ** 3)
        return mean

    def _normal_equations(self, start: Floats) -> tuple[Floats, Floats]:
        """J, and Σ zᵢ πᵢ μ′ᵢ times the working response, with the link linearised at `start`."""

        def sums(batch: Batch, regressors: Floats) -> tuple[Floats, Floats]:
            predictor = (
                start @ regressors if self.model.predictor is None else self.model.predictor[batch.rows]
            )
            self.slopes[batch.rows] = self.link.slope(predictor)
            root = self._root_weights(batch)
            scaled = regressors * root
            working = (
                self.link.working_response(predictor, self.response[batch.rows]) - self.offsets[batch.rows]
            )
            return scaled @ scaled.T, scaled @ (working * root)

        return self.design.total(sums)

    def _root_weights(self, batch: Batch) -> Floats:
        """√(πᵢ μ′ᵢ)."""
        return np.asarray(np.sqrt(self.working_weights[batch.rows] * self.slopes[batch.rows]))

    def _unexplained(self, regressors: Floats) -> Floats:
        """What the covariate terms leave of the hat functions."""
        return regressors[: self.nodes] - self._b_on_a.T @ regressors[self.nodes :]

    def _total_derivative(self, gradient: Floats) -> Floats:
        """With respect to a, when b̂ follows it."""
        return gradient[:, : self.nodes] - gradient[:, self.nodes :] @ self._b_on_a

    def _design_discount(self, precision: Floats) -> Floats:
        """P V⁻¹, where V is the variance of a's score. Weights and clusters make it larger than P."""
        correlation, weights = self.model.correlation, self.sample.sampling_weights
        if self.absorber:
            return np.eye(self.nodes) / self._serial_effect(self.absorber)
        if not correlation and np.ptp(weights) == 0:
            return np.eye(self.nodes)
        variance = precision.copy()
        for batch, regressors in self.design:
            plain = self._unexplained(regressors) * self._root_weights(batch)
            weighted = plain * np.sqrt(weights[batch.rows])
            together = batch.by_cluster(weighted)
            variance += (1 - correlation) * weighted @ weighted.T + correlation * together @ together.T
            variance -= plain @ plain.T
        return np.asarray(precision @ pinvh(variance, rtol=1e-10))

    def _serial_effect(self, absorber: Absorber) -> float:
        """In a panel: the clusters' squared scores for a line in the dose, over their expectation."""
        assert self.model.predictor is not None
        line = absorber.within(self.sample.dose, centred=False)
        scores = line * self.working_weights * (self.response - self.link.mean(self.model.predictor))
        squares = np.square(np.bincount(self.sample.clusters, scores)).sum()
        return float(max(squares / (absorber.weights @ line**2 + 1e-300), 1))
