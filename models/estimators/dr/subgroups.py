"""The curve of some of the rows: their average surface, plus what their own residuals show.

The outcome model shrinks a group's effect toward the others'. So the group's residuals e are regressed on
shapes ψ(t) and on the covariates h(x) that predict its doses, as e ≈ μ′ · (ψ(t)·c + h(x)·d), and ψ(t)·ĉ is
added to its curve. Only the finer bends are shrunk, since groups differ in more than their slopes.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import softmax

from doselab.models.arrays import Floats, Ints, centre_and_scale
from doselab.models.constants import (
    BIAS_SIZES,
    GROUP_COVARIATE_SD,
    GROUP_LINE_SD,
    GROUP_ROWS_A_COVARIATE,
    GROUP_SHAPE_SD,
    MOST_GROUP_COVARIATES,
)
from doselab.models.estimators.base import Fit
from doselab.models.estimators.dr.blind_spots import blind_covariance
from doselab.models.estimators.dr.correction import bias_basis
from doselab.models.estimators.dr.sandwich import Sandwich
from doselab.models.estimators.dr.surface import InfluenceSurface, Statistic
from doselab.models.learners.outcome.design import Batch, Design
from doselab.models.learners.outcome.features import FeatureTable
from doselab.models.panels.absorber import Absorber

FREE_BENDS = 2


class Members(NamedTuple):
    """The rows of the fit that speak for a population."""

    rows: Ints
    table: FeatureTable
    emphasis: Floats | float = 1.0  # how much likelier each is in that population than in the sample


class Subgroup:
    """`values` is the curve of `population` for the standardised outcome."""

    def __init__(self, fit: InfluenceSurface, members: Members, population: FeatureTable) -> None:
        posterior, rows, scale = fit.posterior, members.rows, fit.surface.scale
        self._fit, self.average = fit, fit.average(population)
        self._slots = np.full(len(posterior.sample), -1, np.int32)
        self._slots[rows] = np.arange(len(rows))
        shapes, slopes = self._shapes(members), posterior.slopes[rows]
        # Not by each row's precision: quiet rows often have smaller effects, and would speak for all.
        typical = np.mean(posterior.working_weights[rows] / posterior.sample.weights[rows])
        weights = typical * posterior.sample.weights[rows] * members.emphasis
        regressors = np.vstack(
            [(scale.hats(members.table.sample.dose) @ shapes).T, self._confounders(members, weights * slopes)]
        )
        regressors = self._within(members, regressors, weights * slopes)
        self._probes = regressors * weights
        mean, gain, bias = self._regress(members, (self._probes * slopes) @ regressors.T, shapes.shape[1])

        by_coefficient = np.pad(
            self.average.slopes[:, None] * shapes, ((0, 0), (0, len(mean) - shapes.shape[1]))
        )
        self.values = self.average.values + by_coefficient @ mean
        self._by_probe = by_coefficient @ gain
        fitted = np.zeros((len(mean), len(posterior.mean)))
        level_fits = posterior.design.level_fits
        for batch, terms in Design(fit.surface.terms, members.table, scale, True, level_fits=level_fits):
            fitted += (self._probes[:, batch.rows] * slopes[batch.rows]) @ terms.T
        self._gradient = self.average.gradient - self._by_probe @ fitted
        sampling = Sandwich(len(self.values))
        for batch, influence in fit.averaged_rows(self.average, np.eye(len(self.values))):
            sampling.add(batch, influence)
        # What the residuals' sandwich leaves out: the rows averaged, the bends shrunk, and the blind spots.
        self.other_covariance = (
            sampling.covariance()
            + by_coefficient @ bias @ by_coefficient.T
            + blind_covariance(fit, self.average)
        )

    def statistic(self, of_nodes: Floats) -> Statistic:
        """L θ."""
        return Statistic(of_nodes @ self._gradient, partial(self._direct, of_nodes @ self._by_probe))

    def _direct(self, by_probe: Floats, batch: Batch) -> Floats:
        slots, influence = self._slots[batch.rows], np.zeros((len(by_probe), len(batch.rows)))
        inside = np.flatnonzero(slots >= 0)
        influence[:, inside] = by_probe @ (
            self._probes[:, slots[inside]] * self._fit.residuals.restored[batch.rows[inside]]
        )
        return influence

    def _within(self, members: Members, regressors: Floats, weights: Floats) -> Floats:
        """In a panel the group gets levels of its own, unless they would use it up, as they do a period."""
        whole, panel = self._fit.posterior.absorber, members.table.sample.panel
        if not (whole and panel):
            return regressors
        own = Absorber(panel, weights)
        left, usual = (1 - each.freedom / len(each.weights) for each in (own, whole))
        return own.within(regressors) if left > usual / 3 else regressors

    def _shapes(self, members: Members) -> Floats:
        """(nodes, shapes), each in its prior's SDs: the fitted curve, a level, a line, waves and jumps."""
        fit, scale = self._fit, self._fit.surface.scale
        curve = (self.average.values - scale.shares @ self.average.values) / self.average.slopes
        basis = bias_basis(scale, max(members.table.sample.cluster_count, 20)) * fit.correction.spread
        return np.column_stack([GROUP_SHAPE_SD * curve, GROUP_LINE_SD * basis[:, :2], basis[:, 2:]])

    def _confounders(self, members: Members, weights: Floats) -> Floats:
        """The expected dose, its square, and the covariates most tied to the group's doses, by rows."""
        sample, model = members.table.sample, self._fit.posterior.model
        expected = members.table.matrix(model.expected_dose).clip(-3, 3)
        columns = np.vstack([sample.dose, expected, expected**2, sample.design.T]).T
        centre, spread = centre_and_scale(columns, weights)
        [dose], fitted, given = np.split(((columns - centre) / spread).T, [1, 1 + 2 * len(expected)])
        count = min(len(sample) // GROUP_ROWS_A_COVARIATE, MOST_GROUP_COVARIATES)
        leading = np.argsort(-np.abs(given @ (dose * weights)), kind="stable")[:count]
        return np.asarray(
            np.vstack([fitted, GROUP_COVARIATE_SD * given[leading]]) * self._fit.correction.spread
        )

    def _regress(self, members: Members, information: Floats, shapes: int) -> tuple[Floats, Floats, Floats]:
        """The coefficients, what turns the probes' sums into them, and the covariance of their bias.

        The finer waves' common size is averaged by marginal likelihood. Weights, clusters and unequal noise
        divide the information by a design effect.
        """
        fit, clusters = self._fit, np.unique(members.table.sample.clusters, return_inverse=True)[1]
        scores = self._probes * fit.residuals.restored[members.rows]
        squares = np.array([np.square(np.bincount(clusters, each)).sum() for each in scores[1:shapes]])
        effect = max(np.mean(squares / (np.diag(information)[1:shapes] + 1e-300)), 1)
        sums = self._probes @ fit.corrected_residuals[members.rows] / effect
        information = information / effect
        priors = np.ones((len(BIAS_SIZES), len(sums)))
        priors[:, 3 + FREE_BENDS : shapes - len(fit.surface.scale.atoms)] = np.square(BIAS_SIZES)[:, None]
        covariances = np.linalg.inv(information + np.eye(len(sums)) / priors[:, None])
        means = covariances @ sums
        chances = softmax((means @ sums + np.linalg.slogdet(covariances)[1] - np.log(priors).sum(axis=1)) / 2)
        mean, within = chances @ means, np.tensordot(chances, covariances, 1)
        between = ((means - mean).T * chances) @ (means - mean)
        return mean, within / effect, within - within @ information @ within + between


def subgroup_fits(
    fit: InfluenceSurface, answers: Sequence[tuple[Floats, Mapping[Subgroup, Floats]]]
) -> list[Fit]:
    """In one pass. An answer is its values, and each group's part's derivative with respect to its curve."""
    uncertainties, fits = fit.uncertainties([_stacked(parts) for _, parts in answers]), []
    fit.forget()
    for (values, parts), (covariance, freedom) in zip(answers, uncertainties, strict=True):
        other = block_diag(*(by @ group.other_covariance @ by.T for group, by in parts.items()))
        shares = fit.surface.scale.shares if len(parts) == 1 else None  # one part is a curve
        fits.append(
            Fit(
                values=values,
                predict=fit.surface.predict,
                covariance=(covariance + other) * fit.surface.link.unit**2,
                degrees_of_freedom=float(1 / np.average(1 / freedom, weights=shares)),
            )
        )
    return fits


def _stacked(parts: Mapping[Subgroup, Floats]) -> Statistic:
    statistics = [group.statistic(by) for group, by in parts.items()]
    gradient = np.vstack([each.gradient for each in statistics])
    return Statistic(gradient, lambda batch: np.vstack([each.direct(batch) for each in statistics]))
