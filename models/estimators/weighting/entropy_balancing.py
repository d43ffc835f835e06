"""Entropy balancing for a continuous dose (Tübbicke 2022; Vegetabile et al. 2021)."""

import numpy as np
from scipy.special import logsumexp, softmax

from doselab.models.arrays import Floats, centre_and_scale
from doselab.models.data.sample import Sample

PENALTIES = (1e-1, 1e-2, 1e-3, 1e-4, 1e-6, 1e-9)
MIN_EFFECTIVE_SHARE = 0.05
NEWTON_STEPS = 50
BLOCK_ROWS = 20_000


def entropy_weights(sample: Sample) -> Floats:
    """Multipliers of the sampling weights, with a weighted mean of 1, that balance the covariates.

    They are the weights nearest to the sampling weights, in entropy, under which no covariate is correlated
    with the dose or with being on an atom, while the covariates' means and the dose's first three moments
    stay as they were. The dual has a ridge penalty, which is lowered step by step. Where exact balance is
    infeasible, or would leave an effective size under 5% of the rows, the last step short of that is kept.
    """
    base, moments = sample.weights / len(sample), _moments(sample)
    duals: Floats = np.zeros(moments.shape[1])
    multipliers = np.ones(len(sample))
    for penalty in PENALTIES:
        duals = _solve(moments, base, penalty, duals)
        tighter = softmax(moments @ duals + np.log(base)) / base
        if penalty != PENALTIES[0] and base @ tighter**2 > 1 / MIN_EFFECTIVE_SHARE:
            break
        multipliers = tighter
    return np.maximum(multipliers, np.finfo(float).tiny)


def _moments(sample: Sample) -> Floats:
    """The columns whose weighted mean should be zero."""

    def standard(values: Floats) -> Floats:
        centre, scale = centre_and_scale(values, sample.weights)
        return np.asarray((values - centre) / scale)

    covariates, dose = standard(sample.design), standard(sample.dose)
    exposures = [dose, *(standard((sample.dose == atom).astype(float)) for atom in sample.atoms)]
    marginal = np.column_stack([*exposures, standard(dose**2), standard(dose**3)])
    return np.hstack([marginal, covariates, *(covariates * exposure[:, None] for exposure in exposures)])


def _solve(moments: Floats, base: Floats, penalty: float, duals: Floats) -> Floats:
    """Damped Newton steps on log Σ baseᵢ exp(momentsᵢ · duals) + penalty |duals|² / 2."""
    offset = np.log(base)

    def loss(at: Floats) -> float:
        return float(logsumexp(moments @ at + offset) + penalty * (at @ at) / 2)

    for _ in range(NEWTON_STEPS):
        shares = softmax(moments @ duals + offset)
        means = shares @ moments
        hessian = penalty * np.eye(len(duals)) - np.outer(means, means)
        for start in range(0, len(base), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            scaled = moments[rows] * np.sqrt(shares[rows, None])
            hessian += scaled.T @ scaled
        gradient = means + penalty * duals
        step = np.linalg.solve(hessian, gradient)
        promised, current, length = gradient @ step, loss(duals), 1.0
        if promised < 1e-14:
            break
        while length > 1e-8 and loss(duals - length * step) > current - 0.1 * length * promised:
            length /= 2
        duals = duals - length * step
    return duals
