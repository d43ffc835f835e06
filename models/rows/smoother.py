"""A second model of the rows: a Gaussian process in the dose and the leading covariates.

The surface adds up terms in one or two features, which suits an average. One row's curve often moves with
several at once, as a peak does, and there the mean of the two models beats either.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from doselab.models.arrays import Floats
from doselab.models.learners.outcome.features import Feature


@dataclass(frozen=True, eq=False, kw_only=True)
class Smoother:
    """η(t, x) = shift(t) + Σ cⱼ dose_table[t, j] · partⱼ(x), on the link's scale."""

    inputs: Sequence[Feature]
    centres: Floats  # (centres, inputs)
    rates: Floats  # (2, inputs): inverse length scales, for the kernel without the dose and that with it
    dose_table: Floats  # (nodes, parts)
    coefficients: Floats
    root: Floats  # (parts, parts), of their covariance
    shift: Floats  # (nodes,): gives it the surface's average
    weight: float  # in the mean with the surface

    def parts(self, x: Floats) -> Floats:
        """(rows, parts), from (rows, inputs): the two kernels, the inputs twice, and constants."""
        kernels = [kernel(x * rates, self.centres * rates) for rates in self.rates]
        constants = self.dose_table.shape[1] - 2 * sum(self.centres.shape)
        return np.hstack([*kernels, x, x, np.ones((len(x), constants))])

    def predictors(self, parts: Floats) -> Floats:
        """(rows, nodes)."""
        return parts @ (self.dose_table * self.coefficients).T + self.shift


def kernel(first: Floats, second: Floats) -> Floats:
    """exp(−|a − b|² / 2) for each row of the first and each of the second."""
    exponents = first @ second.T
    exponents -= np.square(first).sum(axis=1)[:, None] / 2
    exponents -= np.square(second).sum(axis=1) / 2
    return np.exp(exponents, out=exponents)
