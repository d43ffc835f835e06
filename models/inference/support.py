"""Where along the dose the data can speak."""

from dataclasses import dataclass

import numpy as np

from doselab.models.arrays import Floats, Mask, weighted_quantile
from doselab.models.data.groups import assignment_units
from doselab.models.data.sample import Sample
from doselab.models.densities.base import FittedDensity
from doselab.models.estimators.problem import Problem

WINDOW_SDS = 0.5  # "near" a dose is within this many standard deviations of the dose
MIN_ROWS = 10
MIN_CLUSTERS = 5
# A dose is plausible for a row whose GPS is this share of the average GPS, and not next to nothing itself.
PLAUSIBLE_RATIO = 0.1
PLAUSIBLE_CHANCE = 0.01  # of lying near the dose, or MIN_ROWS / rows if that is less
SURE_RATIO = 0.2  # up to this share, some row with as low a GPS must really have got the dose
EXPECTED_UNITS = 3  # to see none where this many were due has a chance of e⁻³, or 5%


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
    rows, rows_gps = averaged, gps
    if problem.population is not None:
        rows = sample.at_most(len(gps), problem.seed)
        rows_gps = density.matrix(problem.nodes, rows)
    average = rows.weights @ rows_gps / rows.weights.sum()
    widths = np.where(np.isin(problem.nodes, sample.atoms), 1.0, 2 * reach)
    floor = min(PLAUSIBLE_CHANCE, MIN_ROWS / len(sample)) / widths
    # Rows of a kind that is hardly ever observed show nothing at any dose.
    chances = problem.observation.chances(averaged)
    seen = chances > PLAUSIBLE_RATIO * np.average(chances, weights=weights)
    reached = _least_gps_reached(rows, rows_gps, problem.nodes, reach / 2)
    plausible = gps > np.maximum(np.clip(reached, PLAUSIBLE_RATIO * average, SURE_RATIO * average), floor)
    overlap = (weights * seen) @ plausible / weights.sum()
    shares = np.array(mass) / len(sample)
    if sample.has_few_doses:  # nobody gets the doses in between, and that is no lack of overlap
        given = np.flatnonzero(shares)[np.argsort(problem.nodes[shares > 0])]
        overlap = np.interp(problem.nodes, problem.nodes[given], overlap[given])
    return Support(np.array(supported), np.minimum(overlap, 1), shares)


def _least_gps_reached(rows: Sample, gps: Floats, nodes: Floats, reach: float) -> Floats:
    """At each node, the lowest GPS of a row that got such a dose; 0 if chance explains none being lower.

    A smooth density leaks past a hard limit, such as a cut larger than what a person smokes.
    """
    dosed, on_atom = ~np.isnan(rows.dose), np.isin(nodes, rows.atoms)
    rows, gps = rows.take(dosed), gps[dosed]
    near = np.abs(rows.dose[:, None] - nodes) <= np.where(on_atom, 0, reach)
    near &= rows.on_atom[:, None] == on_atom
    least = np.where(near, gps, np.inf).min(axis=0)
    # Were the dose plausible for the rows below, each unit that got it would be one of them this often.
    chance = PLAUSIBLE_RATIO * np.mean(gps < least, axis=0)
    beyond_chance = chance * near.sum(axis=0) >= EXPECTED_UNITS
    if beyond_chance.any():
        units = assignment_units(rows)
        for node in np.flatnonzero(beyond_chance):
            beyond_chance[node] = chance[node] * len(np.unique(units[near[:, node]])) >= EXPECTED_UNITS
    return np.where(beyond_chance, least, 0.0)


def _spread(sample: Sample) -> float:
    """The dose's standard deviation, unless a few far rows inflate it."""
    body = float(np.ptp(weighted_quantile(sample.dose, [0.005, 0.995], sample.weights)))
    return min(sample.dose_sd, body / 2 or np.inf)
