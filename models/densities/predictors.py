"""The covariates as a parametric density sees them, and how much they must be shrunk."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from doselab.models.arrays import Floats, Ints, centre_and_scale, row_blocks
from doselab.models.data.sample import Encoding, Sample
from doselab.models.densities.regressors import Regressors

# With this many clusters for each coefficient, plain maximum likelihood needs no help.
CLUSTERS_PER_COEFFICIENT = 20
TIE_BREAK = 1e-9  # the penalty per row that settles collinear columns and changes nothing else
DENSE_LEVELS = 40  # a category with more indicators than this is kept sparse


@dataclass(frozen=True, eq=False)
class Predictors:
    """A constant and the standardised covariates, with a ridge penalty per row.

    They come in the order of `Sample.design`, but with the categories of many levels last.
    """

    encoding: Encoding  # of the other covariates
    sparse: dict[int, int]  # the width of each such category, by its position
    centre: Floats
    scale: Floats
    penalty: float = TIE_BREAK
    inflation: float = 1.0  # of the residual spread, to undo the optimism of a penalised fit

    @classmethod
    def plain(cls, sample: Sample) -> Self:
        """Standardised on the sample, with no penalty beyond the tie-break."""
        widths = [column.width for column in sample.columns]
        sparse = {at: width for at, width in enumerate(widths) if width > DENSE_LEVELS}
        encoding = Encoding(
            [0 if at in sparse else each for at, each in enumerate(widths)], sample.categorical
        )
        numbers = np.array(centre_and_scale(sample.covariates, sample.weights))
        moments = [
            _level_moments(sample, at) if sample.categorical[at] else numbers[:, [at]]
            for at in sorted(range(len(widths)), key=sparse.__contains__)
        ]
        centre, scale = np.hstack([np.empty((2, 0)), *moments])
        return cls(encoding, sparse, centre, scale)

    @classmethod
    def tune(cls, sample: Sample, target: Floats) -> Self:
        """Where covariates are many for the rows, choose the penalty by generalised cross-validation."""
        plain = cls.plain(sample)
        if sample.unit_count >= CLUSTERS_PER_COEFFICIENT * len(plain.centre):
            return plain
        matrix, shares = plain(sample), sample.weights / len(sample)
        centred = target - np.average(target, weights=shares)
        squares, vectors = np.linalg.eigh(matrix.gram(shares)[1:, 1:])
        projection, penalties = matrix.sums(shares * centred)[1:] @ vectors, np.logspace(-4, 3, 29)
        shrunk = 1 / (squares + penalties[:, None])
        kept = squares * shrunk
        residual = np.maximum(shares @ centred**2 - (shrunk * (2 - kept)) @ projection**2, 0)
        free = 1 - (1 + kept.sum(axis=1)) / len(sample)
        best = np.argmin(np.where(free > 0.3, residual / np.maximum(free, 0.3) ** 2, np.inf))
        return replace(plain, penalty=float(penalties[best]), inflation=float(1 / free[best]))

    def __call__(self, sample: Sample) -> Regressors:
        return self._regressors(sample.covariates)

    def index(self, sample: Sample, coefficients: Floats) -> Floats:
        """β·x for each row, with no copy of the whole table."""
        index = np.empty(len(sample))
        for rows in row_blocks(len(sample), self.encoding.width):
            index[rows] = self._regressors(sample.covariates[rows]).times(coefficients)
        return index

    @property
    def penalties(self) -> Floats:
        """One for each coefficient; the constant is free."""
        return np.concatenate([[0.0], np.full(len(self.centre), self.penalty)])

    def least_squares(self, matrix: Regressors, target: Floats, weights: Floats) -> Floats:
        """β = (XᵀWX + Λ)⁻¹ XᵀWy, with weights that sum to 1."""
        shares = weights / weights.sum()
        return np.linalg.solve(matrix.gram(shares) + np.diag(self.penalties), matrix.sums(shares * target))

    def _regressors(self, covariates: Floats) -> Regressors:
        width = self.encoding.width
        centre, factor = np.append(0, self.centre[:width]), np.append(1, 1 / self.scale[:width])
        dense = np.empty((len(covariates), 1 + width))
        for rows in row_blocks(*dense.shape):
            block = dense[rows]
            block[:, 0] = 1
            self.encoding.write(covariates[rows], block[:, 1:])
            block -= centre
            block *= factor
        if not self.sparse:
            return Regressors(dense)
        codes = covariates[:, list(self.sparse)].astype(int)
        indicators = _indicators(codes, np.array(list(self.sparse.values())))
        return Regressors(dense, indicators, self.centre[width:], self.scale[width:])


def _level_moments(sample: Sample, position: int) -> Floats:
    """The centres and the scales of a category's indicators."""
    codes = sample.covariates[:, position].astype(int)
    mass = np.bincount(codes, sample.weights, 1 + sample.columns[position].width)
    shares = mass[1:] / mass.sum()
    spread = np.sqrt(shares * (1 - shares))
    return np.array([shares, np.where(spread > 0, spread, 1.0)])


def _indicators(codes: Ints, widths: Ints) -> Any:
    # A first level has no indicator, and stands as a zero in its neighbour's.
    columns = np.maximum(codes - 1, 0) + np.cumsum(widths) - widths
    starts = np.arange(0, codes.size + 1, len(widths))
    return csr_array(((codes > 0).ravel() * 1.0, columns.ravel(), starts), (len(codes), widths.sum()))
