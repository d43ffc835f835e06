"""Ridge regression whose penalties come from the data's marginal likelihood.

Terms sit in blocks, and blocks in groups. Each block has a prior variance, drawn around its group's from a
heavy-tailed distribution. So a group can be dense or sparse: many small effects, or a few that stand out.
The updates are MacKay's fixed point, and need only the sums of squares.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from doselab.models.arrays import Floats, Ints, Mask

FREE_VARIANCE = 1e3  # as good as unpenalised, for an outcome of unit scale
TAIL = 1.5  # degrees of freedom of a block's variance around its group's
NEGLIGIBLE = 2e-3  # a term that could take fewer degrees of freedom than this is left out
MIN_NOISE = 1e-8


@dataclass(frozen=True, eq=False)
class Squares:
    """Weighted sums of squares of the terms and the response."""

    gram: Floats
    moment: Floats
    total: float
    rows: int

    def __add__(self, other: "Squares") -> "Squares":
        return Squares(self.gram + other.gram, self.moment + other.moment, self.total + other.total, self.rows + other.rows)


@dataclass(frozen=True, eq=False)
class Prior:
    block_of: Ints  # for each term
    group_of: Ints  # for each block
    free: Mask  # blocks that are not shrunk
    blocks: Floats  # variances
    groups: Floats
    floors: Floats  # the least variance of each group, in units of noise / rows
    noise: float


def inverse_root(gram: Floats, variances: Floats, noise: float) -> Floats:
    """R with RᵀR = (gram / noise + 1 / variances)⁻¹, the coefficients' posterior covariance."""
    deviation = np.sqrt(variances)
    scaled = gram * (deviation / noise) * deviation[:, None]
    scaled.flat[:: len(scaled) + 1] *= 1 + 1e-11
    scaled.flat[:: len(scaled) + 1] += 1
    factor, failed = dpotrf(scaled.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The outcome model's equations are singular.")
    return np.asarray(dtrtri(factor, lower=True, overwrite_c=True)[0] * deviation)


def tune(squares: Squares, prior: Prior, inflation: Floats, rounds: int, known_noise: bool) -> tuple[Prior, Floats, Floats, Mask]:
    """The tuned prior, the coefficients, `inverse_root` for the terms in use, and which those are.

    `inflation` is how many times weights and clusters multiply each term's sampling variance.
    """
    blocks, groups, noise = prior.blocks, prior.groups, prior.noise
    diagonal, count = np.diag(squares.gram), len(blocks)
    for remaining in range(rounds, -1, -1):
        variances = np.where(prior.free, FREE_VARIANCE, blocks)[prior.block_of]
        used = variances * diagonal > NEGLIGIBLE * noise
        gram, moment = squares.gram[used][:, used], squares.moment[used]
        root = inverse_root(gram, variances[used], noise)
        fitted = root.T @ (root @ moment) / noise
        if not remaining:
            break
        freedom = np.maximum(1 - np.einsum("ij,ij->j", root, root) / variances[used], 1e-12)
        if not known_noise:
            residual = squares.total - fitted @ (2 * moment - gram @ fitted)
            noise = max(residual / max(squares.rows - freedom.sum(), 0.1 * squares.rows), MIN_NOISE)
        size = np.bincount(prior.block_of[used], fitted**2 / inflation[used], count)
        spent = np.bincount(prior.block_of[used], freedom, count)
        evidence, expected = (np.bincount(prior.group_of, part, len(groups)) for part in (size / blocks, spent))
        change = np.clip((evidence + 1e-12) / (expected + 1e-12), 0.1, 10) ** 1.5
        groups = np.clip(groups * change, prior.floors * noise / squares.rows + 1e-30, FREE_VARIANCE)
        blocks = np.minimum((TAIL * groups[prior.group_of] + size) / (TAIL + spent), FREE_VARIANCE)
    coefficients = np.zeros(len(used))
    coefficients[used] = fitted
    tuned = Prior(prior.block_of, prior.group_of, prior.free, blocks, groups, prior.floors, noise)
    return tuned, coefficients, root, used
