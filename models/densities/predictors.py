"""The covariates as a parametric density sees them, and how much they must be shrunk."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from doselab.models.arrays import Floats, centre_and_scale
from doselab.models.sample import Sample

# With this many clusters for each coefficient, plain maximum likelihood needs no help.
CLUSTERS_PER_COEFFICIENT = 20
TIE_BREAK = 1e-9  # the penalty per row that settles collinear columns and changes nothing else


@dataclass(frozen=True, eq=False)
class Predictors:
    """A constant and the standardised covariates, with a ridge penalty per row."""

    centre: Floats
    scale: Floats
    penalty: float
    inflation: float  # of the residual spread, to undo the optimism of a penalised fit

    @classmethod
    def tune(cls, sample: Sample, target: Floats) -> Self:
        """Where covariates are many for the rows, choose the penalty by generalised cross-validation."""
        centre, scale = centre_and_scale(sample.design, sample.weights)
        if sample.cluster_count >= CLUSTERS_PER_COEFFICIENT * len(centre) or not len(centre):
            return cls(centre, scale, TIE_BREAK, 1.0)
        root = np.sqrt(sample.weights / len(sample))
        vectors, singular, _ = np.linalg.svd(
            (sample.design - centre) / scale * root[:, None], full_matrices=False
        )
        centred = (target - np.average(target, weights=sample.weights)) * root
        projection, penalties = vectors.T @ centred, np.logspace(-4, 3, 29)
        kept = singular**2 / (singular**2 + penalties[:, None])
        residual = np.maximum(centred @ centred - (kept * (2 - kept)) @ projection**2, 0)
        free = 1 - (1 + kept.sum(axis=1)) / len(sample)
        best = np.argmin(np.where(free > 0.3, residual / np.maximum(free, 0.3) ** 2, np.inf))
        return cls(centre, scale, float(penalties[best]), float(1 / free[best]))

    def __call__(self, sample: Sample) -> Floats:
        matrix = np.ones((len(sample), len(self.centre) + 1))
        np.subtract(sample.design, self.centre, out=matrix[:, 1:])
        matrix[:, 1:] /= self.scale
        return matrix

    @property
    def penalties(self) -> Floats:
        """One for each coefficient; the constant is free."""
        return np.concatenate([[0.0], np.full(len(self.centre), self.penalty)])

    def least_squares(self, matrix: Floats, target: Floats, weights: Floats) -> Floats:
        weighted = matrix.T * (weights / weights.sum())
        return np.linalg.solve(weighted @ matrix + np.diag(self.penalties), weighted @ target)
