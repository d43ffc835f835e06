"""The priors for the curve's shape.

A prior is a smooth family (a polynomial, or a Gaussian process of some roughness, on some scale of the dose,
at some amplitude), perhaps with a jump at the atoms, and perhaps with one local feature such as a kink.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from doselab.models.arrays import Floats
from doselab.models.constants import (
    CAUTIOUS_ROUGH,
    FLAT,
    JUMP_CHANCE,
    LEVEL_SD,
    LINE,
    POLYNOMIAL,
    ROUGH,
    SMOOTH,
)
from doselab.models.learners.outcome.dose_scale import DoseScale


class Family(NamedTuple):
    factor: Floats  # times standard normals, it draws a curve at the nodes
    weight: float
    cautious_weight: float  # zero for the families that are too simple to base intervals on
    local_odds: float = 0.0  # of coming with a local feature


def families(scale: DoseScale, amplitudes: Floats) -> Iterator[Family]:
    level, jumps = np.full((len(scale.nodes), 1), LEVEL_SD), scale.jumps * amplitudes[-1]
    for factor, weight, cautious_weight, odds in _smooth_families(scale, amplitudes):
        if scale.atoms:
            yield Family(np.hstack([level, factor]), weight * (1 - JUMP_CHANCE), 0.0, odds)
        yield Family(np.hstack([level, jumps, factor]), weight * JUMP_CHANCE, cautious_weight, odds)


def _smooth_families(scale: DoseScale, amplitudes: Floats) -> Iterator[Family]:
    powers, share = scale.powers, 1 / len(amplitudes)
    line = powers[:, :1] * amplitudes[-1] / 2
    axes = {"dose": powers[:, 0], "blend": scale.blend, "rank": scale.smooth_rank}
    smooth = {
        (name, length): _process(scale, axis, length) for name, axis in axes.items() for length in (0.15, 0.4)
    }
    rough = [_process(scale, scale.blend, 0.3, matern=True), scale.waves(40) / np.arange(1, 41)]
    yield Family(powers[:, :0], FLAT, 0.0, 1.0)
    yield Family(line, LINE, 0.0, 0.7)
    for amplitude in amplitudes:
        for degree, weight, cautious, odds in ((2, 0.5, 0.0, 0.3), (3, 0.4, 0.4, 0.0), (4, 0.1, 0.1, 0.0)):
            factor = np.hstack([line, powers[:, 1:degree] * amplitude])
            yield Family(factor, POLYNOMIAL * weight * share, cautious * share, odds)
        for (axis, length), process in smooth.items():
            weight, odds = share / len(smooth), 0.6 * ((axis, length) == ("blend", 0.4))
            yield Family(np.hstack([line, process * amplitude]), SMOOTH * weight, weight, odds)
            if axis != "dose" and amplitude > amplitudes[1]:  # a curve that levels off in the tails
                yield Family(process * amplitude, SMOOTH * weight, 0.0)
        for process in rough:
            yield Family(
                np.hstack([line, process * amplitude]), ROUGH * share / 2, CAUTIOUS_ROUGH * share / 2
            )


def _process(scale: DoseScale, axis: Floats, length: float, matern: bool = False) -> Floats:
    """A factor of a squared-exponential or Matérn kernel, with unit variance over the sample's doses."""
    spread = scale.standardise(axis) / np.sqrt(12)
    distance = np.abs(np.subtract.outer(spread, spread)) / length
    kernel = (1 + 3**0.5 * distance) * np.exp(-(3**0.5) * distance) if matern else np.exp(-(distance**2) / 2)
    values, vectors = np.linalg.eigh(kernel)
    kept = values > values[-1] * (1e-5 if matern else 1e-8)
    factor = vectors[:, kept] * np.sqrt(values[kept])
    factor -= scale.shares @ factor
    return np.asarray(factor / np.sqrt(scale.shares @ (factor**2).sum(axis=1) + 1e-12))


def local_features(scale: DoseScale) -> tuple[Floats, Floats]:
    """Standardised shapes (columns) at the nodes, and the chance of each."""
    t, above, rank = (
        scale.nodes[:, None],
        scale.nodes[:, None] - scale.nodes.min(),
        scale.rank[: len(scale.grid)],
    )
    sd = np.sqrt(scale.shares @ (scale.nodes - scale.shares @ scale.nodes) ** 2)
    width = min(sd, np.ptp(scale.quantiles([0.16, 0.84])) / 2)
    knots, centres = (
        scale.quantiles(np.linspace(0.04, 0.96, 36)),
        scale.quantiles(np.linspace(0.08, 0.92, 15)),
    )
    cuts = scale.grid[:-1][(rank[1:] > 0.03) & (rank[:-1] < 0.97)]
    halves = np.geomspace(max(scale.quantiles(0.1) - t.min(), width / 20), 3 * sd, 8)
    starts, stops = (centres[::2][ends] for ends in np.triu_indices(len(centres[::2]), 1))
    kinds = {
        "kink": (0.25, [np.maximum(t - knots, 0), np.minimum(t - knots, 0)]),
        "step": (0.2, [(t > cuts) * 1.0]),
        "sigmoid": (0.15, [expit((t - centres) / (width * share)) for share in (0.08, 0.2, 0.5)]),
        "saturation": (0.2, [above / (above + halves), np.exp(-above / halves), np.log(above + halves / 2)]),
        "ramp": (0.1, [np.clip(t, starts, stops)]),
        "bump": (0.1, [np.exp(-(((t - centres) / (width * share)) ** 2) / 2) for share in (0.25, 0.6)]),
    }
    if t.min() >= 0:  # a constant elasticity, under either link
        kinds["power"] = 0.1, [t ** np.array([0.25, 0.5]), *([np.log(t)] if t.min() > 0 else [])]
    shapes = [(chance, np.hstack(columns)) for chance, columns in kinds.values()]
    chances = np.concatenate([np.full(kind.shape[1], chance / kind.shape[1]) for chance, kind in shapes])
    return scale.standardise(np.hstack([kind for _, kind in shapes])), chances
