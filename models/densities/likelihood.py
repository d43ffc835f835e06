"""Penalised maximum likelihood for models in which the covariates act through one linear index."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from doselab.models.arrays import Floats
from doselab.models.densities.regressors import Regressors

# Given each row's index and one scalar parameter, gives the rows' log-likelihoods and both derivatives.
RowLikelihood = Callable[[Floats, float], tuple[Floats, Floats, Floats]]

MAX_STEPS = 40
DIFFERENCE = 1e-5
LEAST_CURVATURE = 1e-8
NEAR = 0.02  # a Hessian still serves this far from where it was formed
FEW_PARAMETERS = 50


def maximise(
    likelihood: RowLikelihood, matrix: Regressors | Floats, weights: Floats, penalties: Floats, start: Floats
) -> Floats:
    """(β, θ) that maximise Σ wᵢ ℓᵢ(xᵢ·β, θ) / Σ wᵢ − Σ λⱼβⱼ² / 2, by Newton's method with step halving.

    `matrix` is (rows, P), `penalties` (P,), and `start` and the result (P + 1,). Unlike SciPy's minimisers it
    reuses a Hessian over nearby steps, which are most of a warm-started resample's.
    """
    terms = matrix if isinstance(matrix, Regressors) else Regressors(matrix)
    weights, ridge = weights / weights.sum(), np.append(penalties, 0.0)

    def evaluate(point: Floats) -> tuple[float, Floats, Floats, Floats]:
        index = terms.times(point[:-1])
        value, by_index, by_scalar = likelihood(index, point[-1])
        return float(weights @ value - ridge @ point**2 / 2), index, by_index, by_scalar

    point, formed_at = start, np.full(len(start), np.inf)
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        value, index, by_index, by_scalar = evaluate(point)
        for _ in range(MAX_STEPS):
            if fresh := np.linalg.norm(point - formed_at) > NEAR:
                # Differencing the rows' own derivatives spares each family its second ones.
                curvature = (by_index - likelihood(index + DIFFERENCE, point[-1])[1]) / DIFFERENCE
                _, moved_index, moved_scalar = likelihood(index, point[-1] + DIFFERENCE)
                hessian = np.diag(ridge)
                hessian[:-1, :-1] += terms.gram(weights * curvature)
                hessian[-1, :-1] = terms.sums(weights * (by_index - moved_index)) / DIFFERENCE
                hessian[:-1, -1] = hessian[-1, :-1]
                hessian[-1, -1] = weights @ (by_scalar - moved_scalar) / DIFFERENCE
                if not np.isfinite(hessian).all():
                    break
                solve, formed_at = _solver(hessian), point
            gradient = np.append(terms.sums(weights * by_index), weights @ by_scalar) - ridge * point
            step = solve(gradient)
            if gradient @ step < 1e-13:  # a gain too small to check
                return point + step
            for _ in range(30):
                if (trial := evaluate(point + step))[0] >= value:
                    break
                step /= 2
            else:
                break
            gain, point = trial[0] - value, point + step
            value, index, by_index, by_scalar = trial
            if fresh and gain < 1e-9:
                break
    return point


def _solver(hessian: Floats) -> Callable[[Floats], Floats]:
    """From a gradient to a step that goes uphill, whatever the curvature."""
    if len(hessian) > FEW_PARAMETERS:
        try:  # a tenth of the work, where the likelihood is concave
            factor = cho_factor(hessian + LEAST_CURVATURE * np.eye(len(hessian)), check_finite=False)
            return partial(cho_solve, factor, check_finite=False)
        except LinAlgError:
            pass
    curvatures, directions = np.linalg.eigh(hessian)
    sizes = np.maximum(np.abs(curvatures), LEAST_CURVATURE)
    return lambda gradient: directions @ (gradient @ directions / sizes)
