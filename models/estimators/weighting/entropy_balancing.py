"""Entropy balancing for a continuous dose (Tübbicke 2022; Vegetabile et al. 2021)."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from doselab.models.arrays import Floats, centre_and_scale
from doselab.models.data.sample import Sample
from doselab.models.densities.regressors import Regressors

PENALTIES = (1e-1, 1e-2, 1e-3, 1e-4, 1e-6, 1e-9)
MIN_EFFECTIVE_SHARE = 0.05
# Where balance is infeasible the duals grow as 1 / penalty, so the trust region has no cap.
SOLVER = {"gtol": 1e-8, "maxiter": 50, "initial_trust_radius": 30, "max_trust_radius": np.inf}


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
    """(rows, moments): the columns whose weighted mean should be zero."""

    def standard(values: Floats) -> Floats:
        centre, scale = centre_and_scale(values, sample.weights)
        return np.asarray((values - centre) / scale)

    covariates, dose = standard(sample.design), standard(sample.dose)
    exposures = [dose, *(standard((sample.dose == atom).astype(float)) for atom in sample.atoms)]
    marginal = np.column_stack([*exposures, standard(dose**2), standard(dose**3)])
    return np.hstack([marginal, covariates, *(covariates * exposure[:, None] for exposure in exposures)])


def _solve(moments: Floats, base: Floats, penalty: float, start: Floats) -> Floats:
    """The duals λ, of shape (moments,), that minimise log Σ baseᵢ exp(momentsᵢ · λ) + penalty |λ|² / 2."""
    offset = np.log(base)

    def loss(duals: Floats) -> tuple[float, Floats]:
        shares = softmax(logits := moments @ duals + offset)
        log_sum = logits.max() - np.log(shares.max())  # spares logsumexp its second pass
        return log_sum + penalty * (duals @ duals) / 2, shares @ moments + penalty * duals

    def hessian(duals: Floats) -> Floats:
        means = (shares := softmax(moments @ duals + offset)) @ moments
        covariance: Floats = Regressors(moments).gram(shares) - np.outer(means, means)
        return covariance + penalty * np.eye(len(duals))

    return np.asarray(minimize(loss, start, jac=True, hess=hessian, method="trust-exact", options=SOLVER).x)
