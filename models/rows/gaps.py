"""Values for a new row's gaps, from a summary of the fitted covariates that holds none of their rows.

Numbers become normal scores and categories indicators, and those follow a factor model z = W f + ε.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from doselab.models.arrays import Floats
from doselab.models.data.sample import Covariate, Encoding

FILLS = 8


@dataclass(frozen=True, eq=False, kw_only=True)
class GapModel:
    columns: Sequence[Covariate]
    marks: Floats  # (columns, marks): evenly spaced quantiles
    centre: Floats  # (width,): of the scores
    scale: Floats
    loadings: Floats  # W, (width, factors). The variance of ε is what they leave of 1
    chances: Floats  # (fills, columns): the quantile that each fill takes, the same for every row

    def fills(self, covariates: Floats) -> Floats:
        """(rows, fills, columns). A row's fills depend on that row alone."""
        gaps, widths = np.isnan(covariates), [column.width for column in self.columns]
        unique = 1 - np.square(self.loadings).sum(axis=1)
        seen = ~np.repeat(gaps, widths, axis=1)
        standard = seen * (scores(self.columns, self.marks, covariates) - self.centre) / self.scale
        # f | z ~ N(A⁻¹ Wᵀ Ψ⁻¹ z, A⁻¹), with A = I + Wᵀ Ψ⁻¹ W over the columns seen.
        patterns, pattern_of = np.unique(seen, axis=0, return_inverse=True)
        precisions = (self.loadings.T * (patterns / unique)[:, None]) @ self.loadings
        gains = self.loadings @ np.linalg.inv(np.eye(self.loadings.shape[1]) + precisions)
        means = np.einsum("rwf,rf->rw", gains[pattern_of], standard / unique @ self.loadings)
        spreads = np.sqrt((gains * self.loadings).sum(axis=2) + unique)[pattern_of]

        filled, starts = np.repeat(covariates[:, None], FILLS, axis=1), np.cumsum([0, *widths])
        for at in np.flatnonzero(gaps.any(axis=0)).tolist():
            rows, own, chances = gaps[:, at], slice(starts[at], starts[at + 1]), self.chances[:, at]
            if self.columns[at].levels is None:
                levels = ndtr(means[rows, own] + spreads[rows, own] * ndtri(chances))
                filled[rows, :, at] = self.marks[at, (levels * (self.marks.shape[1] - 1e-9)).astype(int)]
            else:
                shares = np.maximum(self.centre[own] + self.scale[own] * means[rows, own], 0)
                reached = np.cumsum(np.column_stack([np.maximum(1 - shares.sum(axis=1), 0), shares]), axis=1)
                filled[rows, :, at] = (reached[:, None] < chances[:, None] * reached[:, None, -1:]).sum(
                    axis=2
                )
        return filled


def scores(columns: Sequence[Covariate], marks: Floats, covariates: Floats) -> Floats:
    """(rows, width): the normal score of each number, and each category's indicators."""
    values, categorical = covariates.copy(), np.array([column.levels is not None for column in columns])
    for at in np.flatnonzero(~categorical):
        ranks = np.searchsorted(marks[at], values[:, at]) + np.searchsorted(marks[at], values[:, at], "right")
        values[:, at] = ndtri((ranks + 1) / (2 * marks.shape[1] + 2))
    encoding = Encoding([column.width for column in columns], categorical)
    encoding.write(values, encoded := np.empty((len(values), encoding.width)))
    return encoded
