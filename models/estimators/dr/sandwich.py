"""The covariance of some statistics, summed from their rows' influence values."""

import numpy as np

from doselab.models.arrays import Floats
from doselab.models.constants import LEAST_FREEDOM
from doselab.models.data.sample import Sample
from doselab.models.learners.outcome.design import Batch


class Sandwich:
    """Σ_c φ_c φ_cᵀ over the clusters c."""

    def __init__(self, size: int) -> None:
        self._products = np.zeros((size, size))
        self._fourths, self._by_rows, self._by_rows_squared = np.zeros((3, size))

    def add(self, batch: Batch, influence: Floats) -> None:
        """`influence` is (statistics, rows)."""
        summed, squares = batch.by_cluster(influence), batch.by_cluster(np.square(influence))
        self._products += summed @ summed.T
        squared = np.square(summed)
        self._fourths += np.einsum("ij,ij->i", squared, squared)
        self._by_rows += squares.sum(axis=1)
        self._by_rows_squared += np.einsum("ij,ij->i", squares, squares)

    def covariance(self) -> Floats:
        """A large cluster can cancel its own influence, so clusters never count for more than lone rows."""
        stretch = np.sqrt(np.maximum(self._by_rows / self._variances, 1))
        return np.asarray(self._products * np.outer(stretch, stretch))

    def freedom(self, sample: Sample) -> Floats:
        """Satterthwaite's, for each statistic."""
        clusters = sample.cluster_count
        spread = np.maximum(self._fourths / self._variances**2 - 1 / clusters, 1e-12)
        freedom = np.maximum(2 / spread, LEAST_FREEDOM)
        if clusters < len(sample):
            # The clusters with the information count, whatever their sums (Bell and McCaffrey 2002).
            freedom = np.minimum(freedom, np.maximum(self._by_rows**2 / (self._by_rows_squared + 1e-300), 1))
        return np.asarray(np.minimum(freedom, clusters - 1))

    @property
    def _variances(self) -> Floats:
        return np.diag(self._products) + 1e-150
