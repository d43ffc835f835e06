"""The curve's shape, averaged over many priors by their marginal likelihood.

The outcome model reduces the data to a normal likelihood for the dose's effect at the nodes. A prior is a
smooth family (a polynomial, or a Gaussian process of some roughness, on some scale of the dose, at some
amplitude), perhaps with a jump at the atoms, and perhaps with one local feature: a kink, a step, a plateau.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from doselab.models.arrays import Floats
from doselab.models.outcome.dose_scale import DoseScale

LEVEL_SD = 30.0
K = dict(flat=0.5, line=1.5, poly=1.0, gp=1.0, rough=0.3, local=1.0, caution=1.0)


@dataclass(frozen=True, eq=False)
class Posterior:
    mean: Floats
    within: Floats  # the average of the priors' posterior covariances
    between: Floats  # the covariance of their posterior means


class Family(NamedTuple):
    factor: Floats  # times standard normals, it draws a curve from the prior
    chance: float
    cautious_chance: float
    local_share: float  # how often it comes with a local feature


def average_shapes(scale: DoseScale, precision: Floats, score: Floats, noise_sd: float) -> tuple[Posterior, Posterior]:
    """The posterior for the estimate, and a cautious one that never takes the curve to be simple."""
    amplitudes = _amplitudes(scale, precision, score, noise_sd)
    features, feature_chances = _local_features(scale)
    sizes = amplitudes[1::2] ** 2
    fits, evidence, chances = [], [], []
    for family in _families(scale, amplitudes):
        pulled = precision @ family.factor
        inner = np.eye(pulled.shape[1]) + family.factor.T @ pulled
        lower = np.linalg.cholesky(inner + 1e-12 * np.diag(np.diag(inner)))
        root = np.linalg.solve(lower, family.factor.T).T
        projected = root.T @ score
        mean, base = root @ projected, projected @ projected / 2 - np.log(np.diag(lower)).sum()
        left = first = second = None
        ratio = 0.0
        if family.local_share:
            left = features - root @ ((root.T @ precision) @ features)
            information = np.maximum(np.einsum("ij,ij->j", left, precision @ features), 0)[:, None]
            pull, variance = (score @ left)[:, None], sizes / (1 + sizes * information)
            logs = (variance * pull**2 - np.log1p(sizes * information)) / 2 + np.log(feature_chances / len(sizes))[:, None]
            share = softmax(logs)
            ratio = np.logaddexp.reduce(logs, axis=None)
            first, second = (share * variance * pull).sum(axis=1), ((share * variance).sum(axis=1), (share * (variance * pull) ** 2).sum(axis=1))
            fits.append((mean, root, left, first, second))
            evidence.append(base + ratio)
            chances.append(np.array([family.chance, family.cautious_chance]) * family.local_share)
        fits.append((mean, root, None, None, None))
        evidence.append(base)
        chances.append(np.array([family.chance, family.cautious_chance]))
    with np.errstate(divide="ignore"):
        weights = softmax(np.array(evidence) + np.log(chances).T, axis=1)
    return _mix(fits, weights[0]), _mix(fits, weights[1])


def _mix(fits, weights: Floats) -> Posterior:
    kept = np.flatnonzero(weights > 1e-5)
    weights = weights[kept] / weights[kept].sum()
    means, within, between = [], 0.0, 0.0
    for weight, (mean, root, left, first, second) in zip(weights, (fits[k] for k in kept), strict=True):
        within = within + weight * root @ root.T
        if left is not None:
            shift = left @ first
            mean = mean + shift
            within = within + weight * (left * second[0]) @ left.T
            between = between + weight * ((left * second[1]) @ left.T - np.outer(shift, shift))
        means.append(mean)
    mean = weights @ np.array(means)
    gaps = np.array(means) - mean
    return Posterior(mean, within, between + (gaps.T * weights) @ gaps)


def _amplitudes(scale: DoseScale, precision: Floats, score: Floats, noise_sd: float) -> Floats:
    """From about the standard error of a slope to beyond the size of the effect, in even ratios."""
    basis = np.hstack([np.ones((len(score), 1)), scale.powers[:, :1], scale.waves(6)])
    rough = basis @ np.linalg.solve(basis.T @ precision @ basis + np.eye(8) / 4, basis.T @ score)
    size = np.sqrt(scale.shares @ (rough - scale.shares @ rough) ** 2)
    line = scale.powers[:, 0]
    error = min(noise_sd, 1 / np.sqrt(line @ precision @ line + 1e-12))
    return np.geomspace(1.5 * error, 3 * max(size, 4 * error), 6)


def _families(scale: DoseScale, amplitudes: Floats) -> Iterator[Family]:
    largest, powers = amplitudes[-1], scale.powers
    level, line = np.full((len(powers), 1), LEVEL_SD), powers[:, :1] * largest / 2
    jumps = [(powers[:, :0], 1.0)]
    if scale.atoms:
        jumps = [(powers[:, :0], 0.6), (scale.jumps * largest, 0.4)]
    smooth = [_process(scale, axis, length, False) for axis in (powers[:, 0], scale.blend, scale.smooth_rank) for length in (0.15, 0.4)]
    rough = [_process(scale, scale.blend, 0.3, True), scale.waves(40) / np.arange(1, 41)]
    for jump, chance in jumps:
        careful = 1.0 if jump.size or not scale.atoms else 0.0

        def family(columns: list[Floats], prior: float, caution: float, local: float) -> Family:
            return Family(np.hstack([level, jump, *columns]), chance * prior, careful * caution, local * K["local"])  # noqa: B023

        yield family([], K["flat"], 0.0, 1.0)
        yield family([line], K["line"], 0.0, 0.7)
        for index, amplitude in enumerate(amplitudes):
            share = 1 / len(amplitudes)
            caution = share * (K["caution"] if index == 0 else 1.0)
            for degree, prior in ((2, 0.5), (3, 0.4), (4, 0.1)):
                yield family([line, powers[:, 1:degree] * amplitude], K["poly"] * prior * share, caution * prior * (degree > 2), 0.3 * (degree == 2))
            for number, process in enumerate(smooth):
                local = 0.6 * (number == 3)
                yield family([line, process * amplitude], K["gp"] * share / len(smooth), caution / len(smooth), local)
                if number >= 2 and index >= 2:
                    yield family([process * amplitude], K["gp"] * share / len(smooth), 0.0, 0.0)
            for process in rough:
                yield family([line, process * amplitude], K["rough"] * share / 2, caution * K["rough"] / 2, 0.0)


def _process(scale: DoseScale, axis: Floats, length: float, rough: bool) -> Floats:
    """A factor of a squared-exponential kernel or, if `rough`, a Matérn one, with unit variance over the doses."""
    distance = np.abs(np.subtract.outer(axis, axis)) / (length * np.sqrt(12 * (scale.shares @ (axis - scale.shares @ axis) ** 2)) + 1e-12)
    kernel = (1 + 3**0.5 * distance) * np.exp(-(3**0.5) * distance) if rough else np.exp(-(distance**2) / 2)
    values, vectors = np.linalg.eigh(kernel)
    keep = values > values[-1] * (1e-5 if rough else 1e-8)
    factor = vectors[:, keep] * np.sqrt(values[keep])
    factor -= scale.shares @ factor
    return np.asarray(factor / np.sqrt(scale.shares @ (factor**2).sum(axis=1) + 1e-12))


def _local_features(scale: DoseScale) -> tuple[Floats, Floats]:
    """Standardised shapes (columns) at the nodes, and the prior chance of each."""
    t, grid = scale.nodes[:, None], scale.grid
    rank = scale.rank[: len(grid)]

    def at(levels: Floats) -> Floats:
        return np.asarray(np.interp(levels, rank, grid))

    sd = np.sqrt(scale.shares @ (scale.nodes - scale.shares @ scale.nodes) ** 2)
    width = min(sd, np.ptp(at(np.array([0.16, 0.84]))) / 2)
    knots, coarse = at(np.linspace(0.04, 0.96, 36)), at(np.linspace(0.08, 0.92, 15))
    cuts = grid[:-1][(rank[1:] > 0.03) & (rank[:-1] < 0.97)]
    above = t - scale.nodes.min()
    halves = np.geomspace(max(at(np.array(0.1)) - t.min(), width / 20), 3 * sd, 8)
    start, stop = np.triu_indices(len(coarse[::2]), 1)
    kinds = [
        (0.25, np.hstack([np.maximum(t - knots, 0), np.minimum(t - knots, 0)])),
        (0.2, (t > cuts).astype(float)),
        (0.15, np.hstack([expit((t - coarse) / (width * share)) for share in (0.08, 0.2, 0.5)])),
        (0.2, np.hstack([above / (above + halves), np.exp(-above / halves), np.log(above + halves / 2)])),
        (0.1, np.clip(t, coarse[::2][start], coarse[::2][stop])),
        (0.1, np.hstack([np.exp(-(((t - coarse) / (width * share)) ** 2) / 2) for share in (0.25, 0.6)])),
    ]
    chances = np.concatenate([np.full(shapes.shape[1], chance / shapes.shape[1]) for chance, shapes in kinds])
    return scale.standardise(np.hstack([shapes for _, shapes in kinds])), chances
