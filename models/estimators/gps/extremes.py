"""Two guards that keep a few extreme rows from deciding the curve of boosted trees."""

from functools import partial

import numpy as np

from doselab.models.arrays import Floats, effective_size, weighted_quantile
from doselab.models.estimators.gps.binning import Bins
from doselab.models.estimators.gps.model import GpsModel, Surface, share_read_below
from doselab.models.estimators.problem import Problem

LEAF_ROWS = 10  # the least weight of a leaf, in average rows
LEAST_FLOORED, FLOORED_PER_ODDS = 0.7, 1.5  # rows at the GPS's floor, in units of √rows
MOST_FLOORED = 0.2  # of all rows
CLEAR_SLOPE = 3.0
END_ROWS, MOST_AT_END = 2 * LEAF_ROWS, 0.05  # under each end's line: a count, and a share of all rows


def floored_share(problem: Problem) -> float:
    """The curve reads the trees at GPS values below nearly all that were observed. Without a floor the few
    rows of the last leaf decide it there, and resampling them cannot show how other rows would have.

    A floor also gives up adjustment among the rows below it, so it is high only where much is read there.
    """
    root_share = float(effective_size(problem.sample.weights) ** -0.5)
    read = share_read_below(problem, root_share)
    odds = read / max(1 - read, 1e-9)
    return min(max(FLOORED_PER_ODDS * odds, LEAST_FLOORED) * root_share, MOST_FLOORED)


def end_lines(bins: Bins, rows: int, model: GpsModel) -> Surface:
    """What the trees add to: zero, but for a line through the outermost doses at each end.

    No leaf is small enough to follow a steep curve there. Trees would put those outcomes down to the GPS
    instead, and so pass them on to other doses.
    """
    ramps = []
    for side in () if model.gps_range else (-1, 1):
        outward = side * bins.features[:, 0].astype(float)
        edge = weighted_quantile(outward, 1 - min(END_ROWS / rows, MOST_AT_END), bins.shares.astype(float))
        end = outward >= edge
        beyond = outward[end] - edge
        if beyond.any():
            slope = _clear_slope(beyond, bins.outcome[end], bins.shares[end] * rows)
            ramps.append((side, edge, beyond.max(), slope))
    return partial(_ramps, ramps)


def _clear_slope(x: Floats, y: Floats, counts: Floats) -> float:
    """Least squares, shrunk to zero within `CLEAR_SLOPE` standard errors: a line through noise adds error."""
    x, y = x - np.average(x, weights=counts), y - np.average(y, weights=counts)
    slope = counts @ (x * y) / (counts @ x**2)
    variance = np.average((y - slope * x) ** 2, weights=counts) / (counts @ x**2)
    doubt = CLEAR_SLOPE**2 * variance
    return float(slope - doubt / slope) if slope**2 > doubt else 0.0


def _ramps(ramps: list[tuple[int, float, float, float]], features: Floats) -> Floats:
    total = np.zeros(len(features))
    for side, edge, length, slope in ramps:
        total += slope * (side * features[:, 0] - edge).clip(0, length)
    return total
