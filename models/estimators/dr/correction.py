"""The doubly robust correction: the weighted residuals, smoothed along the dose."""

import numpy as np
from scipy.special import softmax

from doselab.models.arrays import Floats
from doselab.models.outcome.dose_scale import DoseScale

K = dict(none=0.7)


def correction_basis(scale: DoseScale, clusters: int) -> Floats:
    """A prior's factor for the outcome model's bias at the nodes. It gains detail as the data grow."""
    count = min(round(1.5 * clusters**0.2), len(scale.grid) - 1, clusters // 5)
    waves = scale.waves(count) / np.arange(1, count + 1) ** 1.5
    return np.hstack([np.full((len(waves), 1), 0.5), scale.powers[:, :1], waves / 2, scale.jumps])


def shrink(basis: Floats, sums: Floats, response: Floats, covariance: Floats, unit: float) -> tuple[Floats, Floats]:
    """The bias at the nodes and its covariance, when `sums` ~ N(`response` · c, `covariance`) and bias = `basis` · c.

    The size of c is averaged over by marginal likelihood, with zero among the sizes. A right outcome model
    thus keeps its precision, and a wrong one is corrected in full as the rows grow.
    """
    covariance = covariance + 1e-9 * np.trace(covariance) * np.eye(len(sums)) + 1e-300 * np.eye(len(sums))
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))
    left, singular, right = np.linalg.svd(whiten @ response)
    z, directions = left.T @ whiten @ sums, basis @ right.T
    sizes = np.concatenate([[0], unit * np.geomspace(0.02, 2, 7)])[:, None] ** 2
    chances = np.concatenate([[K["none"]], np.full(7, (1 - K["none"]) / 7)])
    spread = 1 + sizes * singular**2
    weights = softmax(np.log(chances) - (z**2 / spread + np.log(spread)).sum(axis=1) / 2)
    means = sizes * singular * z / spread
    mean = weights @ means
    inner = np.diag(weights @ (sizes / spread)) + ((means - mean).T * weights) @ (means - mean)
    return directions @ mean, directions @ inner @ directions.T
