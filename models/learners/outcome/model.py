"""A fitted outcome model: its surface, and what inference needs of its rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from doselab.models.arrays import Floats
from doselab.models.data.sample import Sample
from doselab.models.families.links import Link
from doselab.models.learners.outcome.design import Batch, batches
from doselab.models.learners.outcome.dose_model import DoseModel
from doselab.models.learners.outcome.dose_scale import DoseScale
from doselab.models.learners.outcome.features import Feature, FeatureTable
from doselab.models.learners.outcome.regression import Regression
from doselab.models.learners.outcome.terms import Terms
from doselab.models.panels.levels import fit_levels


@dataclass(frozen=True, eq=False, kw_only=True)
class Surface:
    """μ(t, x) = link⁻¹(a(t) + Σ bⱼ termⱼ(t, x) + levels) at the nodes, and a straight line between them."""

    scale: DoseScale
    link: Link
    terms: Terms  # those that hold a covariate
    coefficients: Floats  # the effect a at each node, then b
    levels: Floats | None = None  # of a panel's units and periods

    def predictors(self, batch: Batch) -> Floats:
        """(nodes, rows), on the link's scale."""
        predictors = self.terms.predictors(batch.parts, self.coefficients)
        if self.levels is not None:
            predictors += self.levels[batch.levels].sum(axis=0)
        return predictors

    def predict(self, rows: Sample) -> Floats:
        """(rows,): μ(tᵢ, xᵢ). A panel's levels are fitted to these rows, whose units may be new."""
        predictor = self._without_levels(rows)
        if rows.panel:
            predictor += rows.panel.sum_of(self._fit_levels(rows, predictor))
        return self.link.in_outcome_units(self.link.mean(predictor))

    def levelled(self, rows: Sample) -> Self:
        """With the levels of those rows, if they are a panel."""
        return (
            replace(self, levels=self._fit_levels(rows, self._without_levels(rows))) if rows.panel else self
        )

    def matrix(self, doses: Floats, rows: Sample) -> Floats:
        """(rows, doses): μ(t, xᵢ)."""
        values, hats = np.empty((len(rows), len(doses))), self.scale.hats(doses)
        for batch in batches(self.terms, FeatureTable(rows)):
            values[batch.rows] = (hats @ self.predictors(batch)).T
        return self.link.in_outcome_units(self.link.mean(values))

    def _without_levels(self, rows: Sample) -> Floats:
        values = np.empty(len(rows))
        for batch in batches(self.terms, FeatureTable(rows)):
            predictors = self.terms.predictors(batch.parts, self.coefficients)
            values[batch.rows] = (self.scale.hats(rows.dose[batch.rows]) * predictors.T).sum(axis=1)
        return values

    def _fit_levels(self, rows: Sample, rest: Floats) -> Floats:
        assert rows.panel
        return fit_levels(rows.panel, self.link, rest, self.link.standardise(rows.outcome), rows.weights)


@dataclass(frozen=True, eq=False, kw_only=True)
class OutcomeModel:
    surface: Surface
    table: FeatureTable  # of the training rows
    variances: Floats  # of each b's prior
    noise: float
    correlation: float  # of the residuals within a cluster
    precision: Floats  # of each training row, relative to `noise`
    predictor: Floats | None  # of each training row of a panel, with its levels
    expected_dose: list[Feature]  # empty if the covariates predict none
    dose_draws: float  # about how many independent doses there are
    one_dose: list[Feature]  # positive in the rows that always get the same dose, if there are any

    @classmethod
    def of(cls, regression: Regression, dose: DoseModel | None = None) -> Self:
        terms, tuned = regression.design.terms, regression.tuned
        used = (tuned.used & regression.useful_coefficients())[terms.owner] & ~terms.dose_only
        others = np.unique(terms.owner[used])
        coefficients = np.concatenate([regression.effect, tuned.coefficients[others]])
        return cls(
            surface=Surface(
                scale=regression.scale,
                link=regression.link,
                terms=terms.select(used),
                coefficients=coefficients,
            ),
            table=regression.table,
            variances=tuned.prior.variances[others],
            noise=tuned.prior.noise,
            correlation=regression.correlation,
            precision=regression.precision,
            predictor=regression.predictor if regression.absorber else None,
            expected_dose=dose.expected if dose else [],
            dose_draws=dose.draws if dose else 1,
            one_dose=dose.one_dose if dose else [],
        )
