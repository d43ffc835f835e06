"""Penalised maximum likelihood for models in which the covariates act through one linear index."""

from collections.abc import Callable

import numpy as np

from doselab.models.arrays import Floats

# Given each row's index and one shared parameter, gives the rows' log-likelihoods and both derivatives.
RowLikelihood = Callable[[Floats, float], tuple[Floats, Floats, Floats]]

MAX_STEPS = 40
DIFFERENCE = 1e-5


def maximise(
    likelihood: RowLikelihood, matrix: Floats, weights: Floats, penalties: Floats, start: Floats
) -> Floats:
    """The index's coefficients followed by the shared parameter, by Newton's method with step halving."""
    weights, ridge = weights / weights.sum(), np.append(penalties, 0.0)

    def evaluate(point: Floats) -> tuple[float, Floats, Floats, Floats]:
        index = matrix @ point[:-1]
        value, by_index, by_shared = likelihood(index, point[-1])
        return float(weights @ value - ridge @ point**2 / 2), index, by_index, by_shared

    point = start
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        value, index, by_index, by_shared = evaluate(point)
        for _ in range(MAX_STEPS):
            gradient = np.append(matrix.T @ (weights * by_index), weights @ by_shared) - ridge * point
            # Differencing the rows' own derivatives spares each family its second ones.
            bend = (by_index - likelihood(index + DIFFERENCE, point[-1])[1]) / DIFFERENCE
            _, moved_index, moved_shared = likelihood(index, point[-1] + DIFFERENCE)
            hessian = np.diag(ridge)
            hessian[:-1, :-1] += (matrix.T * (weights * bend)) @ matrix
            hessian[-1, :-1] = hessian[:-1, -1] = matrix.T @ (weights * (by_index - moved_index)) / DIFFERENCE
            hessian[-1, -1] = weights @ (by_shared - moved_shared) / DIFFERENCE
            if not np.isfinite(hessian).all():
                break
            curvatures, directions = np.linalg.eigh(hessian)
            step = directions @ (directions.T @ gradient / np.maximum(np.abs(curvatures), 1e-8))
            for _ in range(30):
                if (trial := evaluate(point + step))[0] >= value:
                    break
                step /= 2
            else:
                break
            gain, point = trial[0] - value, point + step
            value, index, by_index, by_shared = trial
            if gain < 1e-9:
                break
    return point
