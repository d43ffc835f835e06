"""How much of its own residual a row, or a cluster, pulls into a ridge regression: z V zᵀ w / σ²."""

import numpy as np

from doselab.models.arrays import Floats
from doselab.models.learners.outcome.design import Design
from doselab.models.learners.outcome.ridge import Tuned


def row_leverages(design: Design, tuned: Tuned, weights: Floats) -> Floats:
    """With very many rows they are all small, and their mean serves."""
    leverages = np.full(len(weights), tuned.freedom.sum() / len(weights))
    if design.is_kept:
        for rows, own in design.map(lambda batch, regressors: (batch.rows, tuned.leverages(regressors))):
            leverages[rows] = own * weights[rows]
    return np.asarray(np.minimum(leverages, 0.95))


def cluster_leverages(design: Design, tuned: Tuned, weights: Floats) -> Floats | float:
    """Terms that are level within clusters can fit their shocks, and so hide the correlation."""
    if design.table.sample.cluster_count == len(weights):
        return 0.0
    leverages = np.empty(len(weights))
    for batch, regressors in design:
        own = weights[batch.rows]
        shared = tuned.leverages(batch.by_cluster(regressors * own)) / batch.by_cluster(own)
        leverages[batch.rows] = np.repeat(shared, np.diff(batch.starts, append=len(own)))
    return np.asarray(np.minimum(leverages, 0.99))
