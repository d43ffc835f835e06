"""Where a curve is estimated: its atoms and its grid of doses."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from doselab.models.arrays import Floats, weighted_quantile
from doselab.models.data.anonymity import LEAST_ROWS, outer_range
from doselab.models.data.sample import Sample
from doselab.models.errors import InputError

ATOM_SHARE = 0.05
ATOM_MARGIN = 0.005  # of the doses' range; this close to an atom the curve is held level
GRID_SIZE = 101
DOSES_AS_NODES = (
    80  # up to this many distinct doses, those of 5 rows are nodes, beside a grid of half the size
)


def with_atoms(sample: Sample, atoms: Literal["auto"] | Sequence[float] | None) -> Sample:
    """Resolve the atoms once, so that every density and estimator works on the same measure."""
    observed = sample.observed_rows()
    distinct = np.unique(observed.dose)
    if atoms == "auto":
        ends = [end for end in distinct[[0, -1]] if _is_heavy(observed, end)]
        # The curve needs two doses beside the atoms to run between.
        found = ends[: max(len(distinct) - 2, 0)]
    else:
        found = sorted(set(atoms or ()))
        for atom in found:
            if atom not in distinct:
                raise InputError(f"No row has {sample.roles.dose!r} = {atom:g}, so it cannot be an atom.")
        if len(distinct) - len(found) < 2:
            raise InputError(f"The atoms leave fewer than two other values of {sample.roles.dose!r}.")
    return replace(sample, atoms=tuple(map(float, found)))


def _is_heavy(sample: Sample, dose: float) -> bool:
    rows = sample.dose == dose
    # A few rows, or one cluster, are observations and not a mass, however much they weigh.
    is_shared = rows.sum() >= LEAST_ROWS and np.ptp(sample.clusters[rows]) > 0
    return bool(is_shared and sample.weights[rows].sum() >= ATOM_SHARE * len(sample))


def make_nodes(sample: Sample) -> Floats:
    """The grid, spaced half by distance and half by rows, followed by the atoms."""
    doses, weights = sample.pooled_dose[~sample.on_atom], sample.weights[~sample.on_atom]
    distinct, counts = np.unique(sample.dose[~sample.on_atom], return_counts=True)
    low, high = outer_range(sample.dose)
    # The grid runs up to an atom at either end, so that a gap beside it is estimated and flagged.
    margin = ATOM_MARGIN * (high - low)
    low = min(doses.min(), sample.atoms[0] + margin) if sample.dose.min() in sample.atoms else low
    high = max(doses.max(), sample.atoms[-1] - margin) if sample.dose.max() in sample.atoms else high
    levels = np.linspace(0, 1, 201)[1:-1]
    marks = np.unique([low, *weighted_quantile(doses, levels, weights), high])
    # Distance grows like a logarithm far from the middle, so that a long tail does not take half the nodes.
    middle, width = np.median(marks), np.ptp(np.quantile(marks, [0.05, 0.95]))
    distance = np.arcsinh((marks - middle) / width)
    position = (distance - distance[0]) / np.ptp(distance) + np.linspace(0, 1, len(marks))
    few = len(distinct) <= DOSES_AS_NODES
    steps = np.linspace(0, 2, GRID_SIZE // 2 if few else GRID_SIZE)
    grid = middle + width * np.sinh(np.interp(steps, position, distance))
    shared = distinct[counts >= LEAST_ROWS]
    exact = np.union1d([low, doses.min(), doses.max(), high], shared if few else [])
    gap = 1e-7 * width
    apart = np.abs(grid[:, None] - np.concatenate([exact, sample.atoms])).min(axis=1) > gap
    return np.concatenate([np.union1d(grid[apart], exact), sample.atoms])
