"""The average slope, and the scores that test for a flat curve. Neither is shrunk by the shape's priors."""

import numpy as np

from doselab.models.arrays import Floats
from doselab.models.constants import TEST_SHARES
from doselab.models.estimands.curve import line_weights
from doselab.models.estimators.dr.surface import InfluenceSurface
from doselab.models.learners.outcome.dose_scale import DoseScale


def alternatives(scale: DoseScale) -> tuple[Floats, Floats]:
    """The shapes (shapes, nodes) that the test looks for, a line first, and each one's share of its level."""
    rank, waves = scale.rank, scale.waves(4).T
    cuts = np.array([0.1, 0.3, 0.5, 0.7, 0.9])[:, None]
    kinds = [
        (TEST_SHARES.line, scale.powers.T[:1]),
        (TEST_SHARES.rank, scale.smooth_rank[None]),
        (TEST_SHARES.hump, waves[1:2]),
        (TEST_SHARES.waves, waves[2:]),
        (TEST_SHARES.steps, 1.0 * (rank > cuts)),
        (TEST_SHARES.bumps, np.exp(-(((rank - cuts) / 0.1) ** 2) / 2)),
        (TEST_SHARES.atoms, scale.jumps.T),
    ]
    shares = np.concatenate([np.full(len(shapes), share / max(len(shapes), 1)) for share, shapes in kinds])
    shapes = np.vstack([shapes for _, shapes in kinds])
    varies = np.ptp(shapes[:, scale.shares > 0], axis=1) > 1e-6
    return shapes[varies], shares[varies] / shares[varies].sum()


def unshrunk(fit: InfluenceSurface, shapes: Floats) -> tuple[Floats, Floats]:
    """The least-squares slope of the curve on the dose, then the coefficient of each shape ψ by itself.

    Each is L θ + D u, for the curve θ and the score u that the fit has left. It returns L and D.

    With the effect's precision P, and ψ made P-orthogonal to a constant, ψᵀP θ̂ / ψᵀPψ is that coefficient in
    the shrunken curve. One Newton step along ψ, by ψᵀu / ψᵀPψ, gives back what the priors took.
    """
    posterior, scale = fit.posterior, fit.surface.scale
    precision, level = posterior.effect_precision, posterior.effect_precision.sum(axis=0)
    shapes = np.vstack([scale.nodes, shapes])
    shapes = shapes - (shapes @ level / level.sum())[:, None]
    information = np.maximum(np.einsum("ij,ij->i", shapes @ precision, shapes), 1e-30)[:, None]
    of_nodes = shapes @ precision / information
    of_nodes[0] = line_weights(scale.nodes, scale.shares)
    per_effect = (of_nodes * shapes) @ fit.curve.slopes
    steps = per_effect[:, None] * shapes / information
    if not posterior.sample.is_plain:
        # Information is uneven along the dose, so shrunken bends tilt the line. They take a step too.
        [bends] = posterior.effect_step(of_nodes[:1] @ fit.curve.gradient)
        steps[0] += bends - shapes[0] * (bends @ precision @ shapes[0]) / information[0]
    return of_nodes, posterior.effect_score(steps)
