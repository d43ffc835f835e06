"""Two errors that more rows do not reveal, and that the intervals must still allow for."""

import numpy as np

from doselab.models.arrays import Floats
from doselab.models.estimators.problem import Problem
from doselab.models.learners.outcome import OutcomeModel
from doselab.models.learners.outcome.dose_scale import DoseScale

STEP_ALLOWANCE = 0.8
EXTRAPOLATION_ALLOWANCE = 0.6  # the least standard error, as a share of what extrapolation contributes


def with_allowances(covariance: Floats, values: Floats, model: OutcomeModel, problem: Problem) -> Floats:
    doubt = EXTRAPOLATION_ALLOWANCE * _extrapolated_part(model, problem)
    shortfall = np.sign(doubt) * np.sqrt(np.maximum(doubt**2 - np.diag(covariance), 0))
    steps = np.diag(_interpolation_variance(values, model.scale))
    return np.asarray(covariance + np.outer(shortfall, shortfall) + steps)


def _extrapolated_part(model: OutcomeModel, problem: Problem) -> Floats:
    """How far the curve would move if rows that never get a dose responded to it like those that do.

    They are the rows whose weight at that dose would exceed the cube root of the sample size.
    """
    rows, gps = problem.averaged_rows, problem.gps_matrix
    weights = rows.weights / len(rows)
    reached = gps * np.cbrt(len(problem.sample)) >= weights @ gps
    predictor = model.predictors(problem.nodes, rows)
    usual = (predictor @ model.scale.shares)[:, None]
    response = weights @ (reached * (predictor - usual)) / (weights @ reached)
    alike = np.where(reached, predictor, usual + response)
    return np.asarray(model.link.unit * weights @ (model.link.mean(predictor) - model.link.mean(alike)))


def _interpolation_variance(values: Floats, scale: DoseScale) -> Floats:
    """A step lies anywhere between two nodes. It shows as a node's distance from its neighbours' cubic."""
    variance, inner = np.zeros(len(values)), np.arange(2, len(scale.grid) - 2)
    around = inner[:, None] + np.array([-2, -1, 1, 2])
    offsets = scale.grid[around] - scale.grid[inner, None]
    powers = (offsets / np.ptp(offsets, axis=1, keepdims=True))[:, :, None] ** np.arange(4)
    cubic = np.linalg.solve(powers, values[around, None])[:, 0, 0]
    distance = np.minimum(np.abs(values[inner] - cubic), np.ptp(values[around], axis=1))
    # With few distinct doses the nodes between them hold no rows, and the doses themselves need no allowance.
    variance[inner] = (STEP_ALLOWANCE * distance) ** 2 * (scale.shares[around[:, 1:3]] > 0).all(axis=1)
    return variance
