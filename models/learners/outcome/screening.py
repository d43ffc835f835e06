"""Which features, pairs and bands of waves deserve terms. A screen only proposes; the priors then decide."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import combinations, pairwise

import numpy as np
from scipy.special import chdtrc

from doselab.models.arrays import Floats
from doselab.models.constants import FALSE_LEADS, FULL
from doselab.models.data.folds import CHUNK_ROWS
from doselab.models.learners.outcome.dictionary import BAND_LIMITS
from doselab.models.learners.outcome.features import Feature
from doselab.models.learners.outcome.regression import Regression
from doselab.models.learners.outcome.terms import Band, cosines, squash

MOST_PAIRS = 200
MOST_BANDS = 4
SCREENED_WAVES = 12


def importances(regression: Regression) -> Mapping[Feature, float]:
    """For each feature, the variance explained by the terms that it is part of, over the noise."""
    explained = regression.by_block(regression.tuned.coefficients**2 * regression.information)
    totals: dict[Feature, float] = defaultdict(float)
    for block, size in zip(regression.blocks, explained / regression.tuned.prior.noise, strict=True):
        for feature, _ in block.terms[0].factors:
            totals[feature] += size
    return totals


def standing_out(regression: Regression, features: Sequence[Feature]) -> list[tuple[Feature, Feature]]:
    """Pairs whose product explains more of the residual than the luckiest of so many would."""
    if len(features) < 2:
        return []
    values, scores = regression.table.matrix(features), regression.residuals * regression.weights
    z = np.abs((values * scores) @ values.T) / np.sqrt((values * scores) ** 2 @ values.T**2 + 1e-300)
    first, second = np.triu_indices(len(features), 1)
    order = np.argsort(-z[first, second])[:MOST_PAIRS]
    order = order[z[first, second][order] > np.sqrt(2 * np.log(10 * len(first)))]
    return [(features[first[pair]], features[second[pair]]) for pair in order]


def cut_off_bands(regression: Regression) -> list[Band]:
    """The next band of each that uses most of what it has, the fullest first."""
    used = {b.band: df / b.size for b, df in regression.freedoms() if b.band and df > FULL * b.size}
    for band, share in used.items():
        # A term that takes the share s of a degree of freedom has a signal-to-noise ratio of s / (1 − s).
        effect = _design_effects(regression, band.axes)[len(band.axes) - 1, -1]
        used[band] = share / (share + (1 - share) * effect)
    fullest = sorted(used, key=lambda band: -used[band])
    return [band._replace(level=band.level + 1) for band in fullest if used[band] > FULL]


def bands_in_residuals(regression: Regression, axes: Sequence[Feature | None]) -> list[Band]:
    """The bands whose cosines have a larger Σ z² against the residuals than chance gives, the best first."""
    if not axes:
        return []
    axis_of = np.append(0, np.repeat(1 + np.arange(len(axes)), SCREENED_WAVES))
    effects = _design_effects(regression, axes)[np.ix_(axis_of, axis_of)]
    squares, chances = _squared_scores(regression, axes) / effects, dict[Band, float]()
    counts = np.array([min(axis.levels - 1, SCREENED_WAVES) if axis else SCREENED_WAVES for axis in axes])
    exists = np.arange(1, SCREENED_WAVES + 1) <= counts[:, None]
    by_wave = squares[0, 1:].reshape(exists.shape) * exists
    for level, inside in enumerate(_band_masks(1)):
        tails = chdtrc(np.maximum(exists @ inside, 1), by_wave @ inside)
        chances |= {Band((axis,), level): tail for axis, tail in zip(axes, tails, strict=True) if axis}
    by_pair = (squares[1:, 1:] * np.outer(exists, exists)).reshape(*exists.shape, *exists.shape)
    for level, inside in enumerate(_band_masks(2)):
        sizes = np.maximum(exists @ inside @ exists.T, 1)
        tails = chdtrc(sizes, np.tensordot(by_pair, inside, ([1, 3], [0, 1])))
        for first, second in combinations(range(len(axes)), 2):
            chances[Band((axes[first], axes[second]), level)] = tails[first, second]
    found = [band for band, chance in chances.items() if chance < FALSE_LEADS / len(chances)]
    return sorted(found, key=chances.__getitem__)[:MOST_BANDS]


def _design_effects(regression: Regression, axes: Sequence[Feature | None]) -> Floats:
    """How many times clusters multiply the variance of a score, for each two of: the constant, and the axes.

    It is 1 + ρ (m − 1) a b, for clusters of m rows, where ρ, a and b are the shares of the residuals' and the
    two axes' variances that lie between clusters. Without it, fine waves would learn each cluster by heart.
    """
    rows, shares = regression.rows, np.ones(1 + len(axes))
    excess = np.mean(np.bincount(rows.clusters)[rows.clusters]) - 1 if regression.correlation else 0.0
    for position, axis in enumerate(axes if excess else (), start=1):
        values = regression.table[axis] if axis else rows.dose
        values = values - values.mean()
        together = np.sum(np.bincount(rows.clusters, values) ** 2) / (values @ values + 1e-300) - 1
        shares[position] = np.clip(together / excess, 0, 1)
    return 1 + regression.correlation * excess * np.outer(shares, shares)


@cache
def _band_masks(axes: int) -> list[Floats]:
    waves = np.arange(1, SCREENED_WAVES + 1)
    lengths, limits = waves if axes == 1 else np.hypot(waves[:, None], waves), BAND_LIMITS[axes]
    return [1.0 * ((lengths > low) & (lengths <= high)) for low, high in pairwise(limits[: axes + 2])]


def _squared_scores(regression: Regression, axes: Sequence[Feature | None]) -> Floats:
    """z² = (Σ eᵢ aᵢ bᵢ)² / Σ (eᵢ aᵢ bᵢ)² for each two of: the constant, and every axis's cosines."""
    rows, size = regression.rows, 1 + len(axes) * SCREENED_WAVES
    scores, waves = regression.residuals * regression.weights, np.arange(1, SCREENED_WAVES + 1)[:, None]
    scores = (scores / (scores.std() + 1e-300)).astype(np.float32)
    blend = regression.scale.hats(rows.dose) @ regression.scale.blend
    (sums, squares), centre = np.zeros((2, size, size)), None
    for start in range(0, len(rows), CHUNK_ROWS):
        part = slice(start, start + CHUNK_ROWS)
        along = [squash(regression.table[axis][part]) if axis else blend[part] for axis in axes]
        values = np.vstack([np.ones((1, len(along[0])), np.float32), *(cosines(s, waves) for s in along)])
        centre = values[1:].mean(axis=1, keepdims=True) if centre is None else centre
        values[1:] -= centre
        weighted = values * scores[part]
        sums += weighted @ values.T
        sized = values**2 * np.abs(scores[part])
        squares += sized @ sized.T
    return np.asarray(sums**2 / (squares + 1e-30))
