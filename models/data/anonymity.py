"""What keeps a stored figure from belonging to fewer than 5 rows."""

import numpy as np

from doselab.models.arrays import Floats

LEAST_ROWS = 5
END_STEP = 0.1  # in SDs


def pooled_values(values: Floats) -> Floats:
    """A value that fewer than 5 rows share becomes the mean of at least 5 neighbours (microaggregation)."""
    distinct, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    pooled, is_rare = values.astype(float), counts[position] < LEAST_ROWS
    rare = np.flatnonzero(is_rare)[np.argsort(position[is_rare], kind="stable")]
    if groups := len(rare) // LEAST_ROWS:
        # Groups are dealt from both ends alike, so that negating the values only mirrors them.
        group = ((np.arange(len(rare)) + 0.5) * groups / len(rare)).astype(int)
        pooled[rare] = (np.bincount(group, values[rare]) / np.bincount(group))[group]
    elif len(common := distinct[counts >= LEAST_ROWS]):
        pooled[rare] = common[np.abs(values[rare, None] - common).argmin(axis=1)]
    return pooled


def outer_range(values: Floats) -> tuple[float, float]:
    """The least and the greatest value. One that few rows share is rounded outward, in steps of the SD."""
    return -_outer_end(-values), _outer_end(values)


def _outer_end(values: Floats) -> float:
    end, mean, step = values.max(), values.mean(), END_STEP * values.std()
    if np.count_nonzero(values == end) >= LEAST_ROWS or not step:
        return float(end)
    outer = mean + step * (np.floor((end - mean) / step + 1e-6) + 1)
    if end <= 0 <= outer:  # values of one sign keep it, so near zero they are halved instead
        outer = end and mean * 2 ** (np.ceil(np.log2(end / mean) - 1e-6) - 1)
    return float(outer)
