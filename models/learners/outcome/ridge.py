"""Ridge regression whose penalties come from the data's marginal likelihood.

Coefficients sit in blocks, and blocks in groups. Each block has a prior variance, drawn around its group's
from a heavy-tailed distribution, so a group can hold many small effects or a few that stand out. The updates
follow MacKay's fixed point, and need only the sums of squares.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from doselab.models.arrays import Floats, Ints, Mask
from doselab.models.constants import BENEFIT_OF_DOUBT, FREE_VARIANCE, TAIL

NEGLIGIBLE = 1e-3  # a coefficient that could take fewer degrees of freedom than this is left out
MIN_NOISE = 1e-8
STRIP = 128


@dataclass(frozen=True, eq=False)
class Squares:
    """Sums of squares of the regressors and the response."""

    gram: Floats
    moment: Floats
    total: float
    rows: int

    @classmethod
    def of(cls, regressors: Floats, response: Floats) -> Self:
        """Both are already multiplied by the root of the rows' weights."""
        return cls(
            regressors @ regressors.T, regressors @ response, float(response @ response), len(response)
        )

    def __add__(self, other: Self) -> "Squares":
        sums = self.gram + other.gram, self.moment + other.moment
        return Squares(*sums, self.total + other.total, self.rows + other.rows)


@dataclass(frozen=True, eq=False)
class Prior:
    block_of: Ints  # for each coefficient
    group_of: Ints  # for each block
    free: Mask  # blocks that are not shrunk
    blocks: Floats  # variances
    groups: Floats
    noise: float

    @property
    def variances(self) -> Floats:
        return np.where(self.free, FREE_VARIANCE, self.blocks)[self.block_of]


@dataclass(frozen=True, eq=False)
class Tuned:
    prior: Prior
    coefficients: Floats
    freedom: Floats  # the degrees of freedom that each coefficient takes
    used: Mask
    root: Floats  # `inverse_root`, for the coefficients in use

    def leverages(self, regressors: Floats) -> Floats:
        """Of each row, for a weight of 1. Strips of the root skip its zeros; SciPy's dtrmm blocks threads."""
        used, squares = regressors[self.used], np.zeros(regressors.shape[1])
        for start in range(0, len(used), STRIP):
            spread = self.root[start : start + STRIP, : start + STRIP] @ used[: start + STRIP]
            squares += np.einsum("ij,ij->j", spread, spread)
        return squares / self.prior.noise


def inverse_root(gram: Floats, variances: Floats, noise: float) -> Floats:
    """R with RᵀR = (gram / noise + 1 / variances)⁻¹, the coefficients' posterior covariance."""
    if not len(variances):
        return gram
    deviation = np.sqrt(variances)
    scaled = gram * (deviation / noise) * deviation[:, None]
    # The relative nudge keeps collinear terms factorable when the noise is next to nothing.
    np.fill_diagonal(scaled, np.diag(scaled) * (1 + 1e-11) + 1)
    factor, failed = dpotrf(scaled.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The outcome model's equations are singular.")
    return np.asarray(dtrtri(factor, lower=True, overwrite_c=True)[0] * deviation)


def tune(squares: Squares, prior: Prior, inflation: Floats, rounds: int, fixed_noise: bool = False) -> Tuned:
    """`inflation` is how many times weights and clusters multiply each coefficient's sampling variance."""
    tuned = _solve(squares, prior)
    for _ in range(rounds):
        tuned = _solve(squares, _update(squares, tuned, inflation, fixed_noise))
    return tuned


def _solve(squares: Squares, prior: Prior) -> Tuned:
    variances = prior.variances
    used = variances * np.diag(squares.gram) > NEGLIGIBLE * prior.noise
    root = inverse_root(squares.gram[used][:, used], variances[used], prior.noise)
    coefficients, freedom = np.zeros((2, len(used)))
    coefficients[used] = root.T @ (root @ squares.moment[used]) / prior.noise
    freedom[used] = np.maximum(1 - np.einsum("ij,ij->j", root, root) / variances[used], 0)
    return Tuned(prior, coefficients, freedom, used, root)


def _update(squares: Squares, tuned: Tuned, inflation: Floats, fixed_noise: bool) -> Prior:
    prior, fitted, freedom = tuned.prior, tuned.coefficients, tuned.freedom
    noise = prior.noise
    if not fixed_noise:
        residual = squares.total - fitted @ (2 * squares.moment - squares.gram @ fitted)
        noise = max(float(residual) / max(squares.rows - float(freedom.sum()), 0.1 * squares.rows), MIN_NOISE)
    size, spent, squared = (
        np.bincount(prior.block_of, part) for part in (fitted**2 / inflation, freedom, freedom**2)
    )
    found, expected, curvature = (
        np.bincount(prior.group_of, part) for part in (size / prior.blocks, spent, squared)
    )
    # Dividing by the curvature, not by `expected` as MacKay does, lets an empty group fade in a few rounds.
    change = 1 + (found + BENEFIT_OF_DOUBT - expected) / (0.8 * curvature + 0.2 * expected + BENEFIT_OF_DOUBT)
    groups = np.minimum(prior.groups * np.clip(change, 0.3, 5), FREE_VARIANCE)
    blocks = np.minimum((TAIL * groups[prior.group_of] + size) / (TAIL + spent), FREE_VARIANCE)
    return replace(prior, blocks=blocks, groups=groups, noise=noise)
