"""Training data for boosting and the net, whose cost does not grow with the table.

All five features depend on the dose and the GPS alone. A large table is therefore pooled into small bins of
that plane, each with its rows' total weight and means, so that every row counts and none is visited twice.
"""

from dataclasses import dataclass

import numpy as np

from doselab.models.arrays import Floats, Ints
from doselab.models.data.folds import splits
from doselab.models.errors import InputError
from doselab.models.estimators.gps.model import FeatureTable, GpsFeatures

POOL_ABOVE_ROWS = 10_000
DOSE_EDGES, GPS_EDGES = 50, 30  # that many by rank, and as many again by distance
DEFAULT_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Bins:
    """Rows, or the means of their bins. Float32 rounds away the traces that a change of units leaves."""

    features: Floats  # (bins, 5)
    outcome: Floats  # (bins,)
    shares: Floats  # (bins,): of the total weight
    within_variance: float  # of the outcome within the bins; part of any surface's squared error


def to_bins(rows: FeatureTable, chosen: Ints | slice = slice(None)) -> Bins:
    features, outcome, weights = rows.features[chosen], rows.outcome[chosen], rows.weights[chosen]
    shares, within_variance = weights / weights.sum(), 0.0
    if len(outcome) > POOL_ABOVE_ROWS:
        codes = _bin_codes(features[:, 0], DOSE_EDGES) * (4 * GPS_EDGES + 1) + _bin_codes(
            features[:, 1], GPS_EDGES
        )
        totals = np.bincount(codes, shares).astype(float)
        used = totals > 0
        sums = [np.bincount(codes, shares * values)[used] for values in (*features.T, outcome)]
        means = np.array(sums, float) / totals[used]
        within_variance = max(float(np.float32(shares @ outcome**2 - totals[used] @ means[-1] ** 2)), 0.0)
        features, outcome, shares = means[:-1].T, means[-1], totals[used]
    return Bins(as_float32(features), as_float32(outcome), as_float32(shares), within_variance)


def as_float32(values: Floats) -> Floats:
    return np.ascontiguousarray(values, np.float32)


def validation_bins(features: GpsFeatures) -> Bins | None:
    """The rows that an explicit split set aside for tuning, if there are any."""
    validation = features.problem.validation
    rows = None if validation is None else features.rows(validation)
    return to_bins(rows) if rows is not None and len(rows.outcome) else None


def fold_rows(features: GpsFeatures, count: int = DEFAULT_FOLDS) -> list[tuple[Ints, Ints]]:
    """Each fold's training and held-out positions in `features.training`, with clusters kept whole."""
    folds = list(splits(features.problem.folds(count)[features.training.kept]))
    if len(folds) < 2:
        raise InputError("The rows inside gps_range all fall in one fold, so none can be held out. Widen it.")
    return folds


def _bin_codes(values: Floats, count: int) -> Ints:
    """A value that many rows share, as at an atom, becomes an edge and gets a bin to itself."""
    values = as_float32(values)
    ranked = np.sort(values[:: max(len(values) // 50_000, 1)])
    by_rank = ranked[np.linspace(0, len(ranked) - 1, count).astype(int)]
    edges = np.union1d(by_rank, as_float32(np.linspace(values.min(), values.max(), count)))
    below = np.searchsorted(edges, values)
    return np.asarray(2 * below + (edges[below] == values))
