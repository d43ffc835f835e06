"""Where along the dose the data can speak."""

from dataclasses import dataclass

import numpy as np

from doselab.models.arrays import Floats, Mask, weighted_quantile
from doselab.models.data.sample import Sample
from doselab.models.densities.base import FittedDensity
from doselab.models.estimators.problem import Problem

WINDOW_SDS = 0.5  # "near" a dose is within this many standard deviations of the dose
MIN_ROWS = 10
MIN_CLUSTERS = 5
# A dose is plausible for a row whose GPS is this share of the average GPS, and not next to nothing itself.
PLAUSIBLE_RATIO = 0.1
PLAUSIBLE_CHANCE = 0.01  # of lying near the dose, or MIN_ROWS / rows if that is less


@dataclass(frozen=True, eq=False)
class Support:
    """A value for each node of the curve."""

    supported: Mask
    overlap: Floats
    shares: Floats


def measure_support(problem: Problem, density: FittedDensity) -> Support:
    """overlap(t) = P(r(t, X) > max(ratio · f(t), floor)), where f(t) is the mean of r(t, X)."""
    sample = problem.sample
    grid = problem.nodes[: len(problem.nodes) - len(sample.atoms)]
    order = np.flatnonzero(~sample.on_atom)
    order = order[np.argsort(sample.dose[order])]
    doses, reach = sample.dose[order], WINDOW_SDS * _spread(sample)
    windows = zip(
        np.searchsorted(doses, grid - reach), np.searchsorted(doses, grid + reach, "right"), strict=True
    )
    on_atoms = [np.flatnonzero(sample.dose == atom) for atom in sample.atoms]
    near = [order[start:stop] for start, stop in windows] + on_atoms
    supported = [
        len(rows) >= MIN_ROWS
        and (
            sample.roles.cluster is None
            or np.count_nonzero(np.bincount(sample.clusters[rows])) >= MIN_CLUSTERS
        )
        for rows in near
    ]

    nearest = np.searchsorted((grid[1:] + grid[:-1]) / 2, doses)
    mass = [
        *np.bincount(nearest, sample.weights[order], len(grid)),
        *(sample.weights[rows].sum() for rows in on_atoms),
    ]

    averaged, weights = problem.averaged_rows, problem.averaged_rows.weights
    gps = problem.gps_matrix if density is problem.density else density.matrix(problem.nodes, averaged)
    if problem.population is None:
        average = weights @ gps / weights.sum()
    else:
        rows = sample.at_most(len(gps), problem.seed)
        average = rows.weights @ density.matrix(problem.nodes, rows) / len(rows)
    widths = np.where(np.isin(problem.nodes, sample.atoms), 1.0, 2 * reach)
    floor = min(PLAUSIBLE_CHANCE, MIN_ROWS / len(sample)) / widths
    # Rows of a kind that is hardly ever observed show nothing at any dose.
    chances = problem.observation.chances(averaged)
    seen = chances > PLAUSIBLE_RATIO * np.average(chances, weights=weights)
    overlap = (weights * seen) @ (gps > np.maximum(PLAUSIBLE_RATIO * average, floor)) / weights.sum()
    shares = np.array(mass) / len(sample)
    if sample.has_few_doses:  # nobody gets the doses in between, and that is no lack of overlap
        given = np.flatnonzero(shares)[np.argsort(problem.nodes[shares > 0])]
        overlap = np.interp(problem.nodes, problem.nodes[given], overlap[given])
    return Support(np.array(supported), np.minimum(overlap, 1), shares)


def _spread(sample: Sample) -> float:
    """The dose's standard deviation, unless a few far rows inflate it."""
    body = float(np.ptp(weighted_quantile(sample.dose, [0.005, 0.995], sample.weights)))
    return min(sample.dose_sd, body / 2 or np.inf)
