"""Candidates for a row's missing covariates, from rows that resemble it (predictive mean matching)."""

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree
from scipy.special import ndtri

from doselab.models.arrays import Floats, Ints, Mask, mid_ranks
from doselab.models.learners.additive import standardised

DIRECTIONS = 3  # of the predictions, in which rows are matched
FITTED_LEVELS = 30
# A wide pool would pull the rows in the tails toward the middle, so only the nearest few may lie any farther.
CALIPER = 0.15  # in standard deviations of the prediction's error
LEAST_POOL = 6
TAIL_ROWS, TAIL_CANDIDATES = 10, 100


def targets_of(values: Floats, categorical: bool) -> Floats:
    """(rows, targets): what is predicted of one column. The squared rank shows a dependence of its spread."""
    if categorical:
        common = np.argsort(-np.bincount(values.astype(int)), kind="stable")[:FITTED_LEVELS]
        return np.asarray(values[:, None] == common, float)
    ranks = mid_ranks(values, np.ones(len(values)))
    return np.column_stack([ndtri(ranks), (ranks - 0.5) ** 2])


def draw_donors(known: Floats, targets: Floats, wanted: Floats, count: int, rng: Generator) -> Ints:
    """(wanted rows, count): positions in `known`, drawn from those with the nearest predictions.

    `known` and `wanted` are (rows, terms) of centred terms, on which a ridge regression predicts `targets`.
    """
    centre, targets = known.mean(axis=0), standardised(targets, np.ones(len(targets)))
    known, wanted = known - centre, wanted - centre
    slopes = np.linalg.solve(known.T @ known + np.eye(known.shape[1]), known.T @ targets)
    slopes /= np.maximum((targets - known @ slopes).std(axis=0), 1e-3)
    predicted = known @ slopes
    directions = slopes @ np.linalg.eigh(predicted.T @ predicted)[1][:, ::-1][:, :DIRECTIONS]
    # Without the jitter, rows that tie in their predictions would all share the same few donors.
    places = [
        terms @ directions + rng.normal(0, 1e-6, (len(terms), directions.shape[1]))
        for terms in (known, wanted)
    ]
    most = min(max(4 * count, LEAST_POOL), len(known))
    distances, nearest = KDTree(places[0]).query(places[1], np.arange(1, 1 + most))
    pools = np.clip((distances < CALIPER).sum(axis=1, keepdims=True), min(LEAST_POOL, most), most)
    return np.asarray(np.take_along_axis(nearest, rng.integers(pools, size=(len(wanted), count)), 1))


def draw_tail(known: Floats, imputed: Floats, rng: Generator) -> tuple[Mask, Floats]:
    """Which imputed values lie above u, where the upper tail starts; and for each, u + Exp(mean excess).

    The most extreme rows may all have gaps. Held to the donors' range, they would leave their outcomes to be
    put down to their doses.
    """
    tail = np.sort(known)[-TAIL_ROWS - 1 :]
    beyond = (imputed > tail[0]) & (len(np.unique(tail)) > TAIL_ROWS / 2)  # a pile at the end is a limit
    if not beyond.any():
        return beyond, np.empty((0, TAIL_CANDIDATES))
    offers = tail[0] + rng.exponential(np.mean(tail[1:] - tail[0]), (beyond.sum(), TAIL_CANDIDATES))
    return beyond, np.where((tail[-1] <= 0) & (offers >= 0), tail[-1], offers)  # a column keeps its sign
