"""The regressors of a parametric density, held so that many rows and many levels both stay cheap."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from doselab.models.arrays import Floats, row_blocks


@dataclass(frozen=True, eq=False)
class Regressors:
    """The matrix [dense, (indicators − centre) / scale], whose second part is never formed."""

    dense: Floats
    indicators: Any = None  # a sparse array, for the categories with many levels
    centre: Floats | float = 0.0
    scale: Floats | float = 1.0

    def times(self, coefficients: Floats) -> Floats:
        """X·β."""
        own, slopes = coefficients[: self.dense.shape[1]], coefficients[self.dense.shape[1] :] / self.scale
        index = self.dense @ own
        if self.indicators is not None:
            index += self.indicators @ slopes - np.sum(self.centre * slopes)
        return index

    def sums(self, values: Floats) -> Floats:
        """Xᵀ·values."""
        if self.indicators is None:
            return values @ self.dense
        by_level = (values @ self.indicators - self.centre * values.sum()) / self.scale
        return np.concatenate([values @ self.dense, by_level])

    def gram(self, weights: Floats) -> Floats:
        """Xᵀ·diag(weights)·X. Weights may be negative."""
        width = self.dense.shape[1]
        gram, roots = np.zeros((width, width)), np.sqrt(np.abs(weights))[:, None]
        for rows in row_blocks(*self.dense.shape):
            # The product of a matrix with itself takes half the time of any other.
            block = self.dense[rows] * roots[rows]
            gram += block.T @ block
            if len(negative := block[weights[rows] < 0]):
                gram -= 2 * (negative.T @ negative)
        if self.indicators is None:
            return gram
        weighted = self.indicators.T.multiply(weights).tocsr()
        about, centre, scale = weights @ self.indicators, self.centre, np.reshape(self.scale, (-1, 1))
        mixed = (weighted @ self.dense - np.outer(centre, weights @ self.dense)) / scale
        levels = (weighted @ self.indicators).toarray()
        levels -= np.outer(centre, about) + np.outer(about - centre * weights.sum(), centre)
        return np.block([[gram, mixed.T], [mixed, levels / scale / scale.T]])

    def rank(self) -> int:
        if self.indicators is None:
            return int(np.linalg.matrix_rank(self.dense))
        return int(np.linalg.matrix_rank(self.gram(np.ones(len(self.dense))), rtol=1e-11, hermitian=True))
