"""A fitted outcome model."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from doselab.models.arrays import Floats, Ints
from doselab.models.outcome.dose_scale import DoseScale
from doselab.models.outcome.links import Link
from doselab.models.outcome.regression import cluster_starts
from doselab.models.outcome.sources import Sources
from doselab.models.outcome.terms import Terms
from doselab.models.sample import Sample

CHUNK_ROWS = 4096


@dataclass(frozen=True, eq=False, kw_only=True)
class OutcomeModel:
    """μ(t, x) = level + unit · link⁻¹(Σ coefficient · term), with what inference needs of its training rows."""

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
    uses_trees: bool

    def predict(self, rows: Sample) -> Floats:
        """μ(tᵢ, xᵢ) for rows that the model has not seen."""
        values = np.empty(len(rows))
        for chunk, loadings in self._loadings(rows):
            values[chunk] = np.einsum("ik,ki->i", self.scale.hats(rows.dose[chunk]) @ self.table, loadings)
        return self._in_outcome_units(values)

    def matrix(self, doses: Floats, rows: Sample) -> Floats:
        """μ(t, xᵢ) with a line for each row and a column for each dose."""
        values, table = np.empty((len(rows), len(doses))), self.scale.hats(doses) @ self.table
        for chunk, loadings in self._loadings(rows):
            values[chunk] = (table @ loadings).T
        return self._in_outcome_units(values)

    def _loadings(self, rows: Sample) -> Iterator[tuple[Ints, Floats]]:
        sources = self.sources(rows)
        for chunk in chunks(rows):
            parts = self.terms.parts(sources[:, chunk])
            yield chunk, self.terms.by_dose_column(parts, self.coefficients, self.table.shape[1])

    def _in_outcome_units(self, predictor: Floats) -> Floats:
        return np.asarray(self.link.level + self.link.unit * self.link.mean(predictor))


def chunks(sample: Sample) -> list[Ints]:
    """The rows in pieces that fit the cache, each holding whole clusters side by side."""
    order = np.argsort(sample.clusters, kind="stable")
    starts = cluster_starts(sample.clusters[order])
    return np.split(order, starts[np.flatnonzero(np.diff(starts // CHUNK_ROWS)) + 1])
