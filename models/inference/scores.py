"""The test for a flat curve, from statistics whose mean is zero when it is flat."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtr, stdtr, stdtrit

from doselab.models.arrays import Floats
from doselab.models.estimands.curve import correlated_normals


@dataclass(frozen=True, eq=False)
class Scores:
    """The first statistic is the average slope. Each of the others looks for one shape."""

    values: Floats
    covariance: Floats
    freedom: Floats
    shares: Floats  # of the test's level, for all but the first

    def average_slope(self, level: float) -> tuple[float, float, float]:
        """With its standard error and critical value."""
        critical = stdtrit(self.freedom[0], (1 + level) / 2)
        return float(self.values[0]), float(np.sqrt(self.covariance[0, 0])), float(critical)

    def with_slope_variance(self, more: float) -> Self:
        return replace(self, covariance=self.covariance + np.diag(np.eye(len(self.values))[0] * more))

    def flat_p_value(self) -> float:
        """The chance that min pₖ / shareₖ is as small as it is, for normal scores correlated as these are."""
        covariance = self.covariance[1:, 1:]
        t = np.abs(self.values[1:]) / np.sqrt(np.maximum(np.diag(covariance), np.finfo(float).tiny))
        bonferroni = np.min(2 * stdtr(self.freedom[1:], -t) / self.shares)
        draws = np.min(2 * ndtr(-np.abs(correlated_normals(covariance))) / self.shares, axis=1)
        return float(min(bonferroni, (1 + np.sum(draws <= bonferroni)) / (1 + len(draws))))
