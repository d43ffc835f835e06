"""Array types and the weighted summaries that every stage uses."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

BLOCK_ENTRIES = 100_000  # small enough to stay in the cache
GLANCE_ROWS = 5_000


def row_blocks(rows: int, width: int) -> list[slice]:
    """Working through these in turn spares a large table its temporary copies."""
    step = max(BLOCK_ENTRIES // max(width, 1), 256)
    return [slice(start, start + step) for start in range(0, rows, step)]


def glance(values: Floats) -> Floats:
    """Enough of a column to judge its shape. It is drawn at random, as a stride can follow a pattern."""
    if len(values) <= GLANCE_ROWS:
        return values
    return np.asarray(values[np.random.default_rng(0).integers(len(values), size=GLANCE_ROWS)])


def weighted_sd(values: Floats, weights: Floats) -> Any:
    """√(Σ wᵢ (xᵢ − x̄)² / Σ wᵢ), down the first axis of (rows, ...)."""
    return _mean_and_sd(values, weights)[1]


def _mean_and_sd(values: Floats, weights: Floats) -> tuple[Any, Any]:
    blocks, total = row_blocks(len(values), values[:1].size), weights.sum()
    # Summing about the heaviest row leaves a constant column its exact value, and no spread.
    origin = values[weights.argmax()]
    mean = (
        origin
        + sum(np.einsum("i,i...->...", weights[rows], values[rows] - origin) for rows in blocks) / total
    )
    squares = sum(np.einsum("i,i...->...", weights[rows], (values[rows] - mean) ** 2) for rows in blocks)
    return mean, np.sqrt(squares / total)


def weighted_quantile(values: Floats, levels: ArrayLike, weights: Floats) -> Any:
    """The least x with Σ wᵢ·[xᵢ ≤ x] ≥ level · Σ wᵢ, so that integer weights and repeated rows agree."""
    if (weights == weights[0]).all():  # sorting is several times faster than finding the order
        ordered = np.sort(values)
    else:
        order = np.argsort(values)
        ordered, weights = values[order], weights[order]
    reached = np.cumsum(weights) / weights.sum()
    # The slack keeps rounding in the sum from moving a level that falls exactly between two rows.
    position = np.searchsorted(reached, np.asarray(levels) - 1e-10)
    return ordered[np.minimum(position, len(values) - 1)]


def mid_ranks(values: Floats, weights: Floats) -> Floats:
    """Each value's place between 0 and 1. Tied values share the middle of their stretch."""
    _, position = np.unique(values, return_inverse=True)
    shares = np.bincount(position, weights) / weights.sum()
    return np.asarray((np.cumsum(shares) - shares / 2)[position])


def centre_and_scale(values: Floats, weights: Floats) -> tuple[Any, Any]:
    """The mean and standard deviation down the first axis. A constant gets a scale of 1."""
    centre, spread = _mean_and_sd(values, weights)
    return centre, np.where(spread > 1e-12 * np.abs(centre), spread, 1.0)[()]


def effective_size(weights: Floats) -> float:
    """Kish's effective sample size, (Σw)² / Σw²."""
    return float(weights.sum() ** 2 / (weights @ weights))


def excess_variance(counts: Floats, expected: Floats) -> float:
    """κ in Var y = m + κ m², by moments, and at least 0."""
    return max(float(np.sum((counts - expected) ** 2 - expected) / (expected @ expected)), 0.0)


def capped(ratios: Floats) -> Floats:
    """Density ratios cut off at √n (Ionides 2008): no row can take over, and the bias vanishes as n grows."""
    return np.asarray(np.minimum(ratios, np.sqrt(len(ratios))))


def child_seed(seed: int, *labels: int | str) -> int:
    """A seed of its own for the stage or member that `labels` name."""
    keys = [label if isinstance(label, int) else int.from_bytes(label.encode()) for label in labels]
    return int(np.random.SeedSequence([seed, *keys]).generate_state(1)[0] >> 1)
