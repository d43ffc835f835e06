"""A fitted outcome model."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from doselab.models.arrays import Floats, Ints
from doselab.models.data.folds import cluster_chunks
from doselab.models.data.sample import Sample
from doselab.models.learners.outcome.dose_scale import DoseScale
from doselab.models.learners.outcome.links import Link
from doselab.models.learners.outcome.sources import Sources
from doselab.models.learners.outcome.terms import Terms


@dataclass(frozen=True, eq=False, kw_only=True)
class OutcomeModel:
    """μ(t, x) = level + unit · link⁻¹(Σ coefficient · term), and what inference needs of its rows."""

    scale: DoseScale
    table: Floats  # functions of the dose (columns) at the nodes (lines)
    sources: Sources
    terms: Terms
    link: Link
    coefficients: Floats
    variances: Floats  # of each coefficient's prior
    noise: float
    correlation: float  # of the residuals within a cluster
    precision: Floats  # of each training row, relative to `noise`

    def predict(self, rows: Sample) -> Floats:
        """μ(tᵢ, xᵢ) for rows that the model has not seen."""
        values = np.empty(len(rows))
        for chunk, loadings in self._loadings(rows):
            values[chunk] = (self.scale.at(rows.dose[chunk], self.table) * loadings).sum(axis=0)
        return self.link.in_outcome_units(self.link.mean(values))

    def expected_dose(self, rows: Sample) -> Floats:
        """(rows, 1): an index of the dose that the covariates predict, or (rows, 0) if they predict none."""
        return self.sources(rows)[self.sources.expected_dose].T

    def matrix(self, doses: Floats, rows: Sample) -> Floats:
        """μ(t, xᵢ) with a line for each row and a column for each dose."""
        return self.link.in_outcome_units(self.link.mean(self.predictors(doses, rows)))

    def predictors(self, doses: Floats, rows: Sample) -> Floats:
        """The same on the link's scale."""
        values, table = np.empty((len(rows), len(doses))), self.scale.hats(doses) @ self.table
        for chunk, loadings in self._loadings(rows):
            values[chunk] = (table @ loadings).T
        return values

    def _loadings(self, rows: Sample) -> Iterator[tuple[Ints, Floats]]:
        sources = self.sources(rows)
        for chunk in cluster_chunks(rows):
            parts = self.terms.parts(sources[:, chunk])
            yield chunk, self.terms.by_dose_column(parts, self.coefficients, self.table.shape[1])
