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


class SupportMeter:
    """overlap(t) = P(r(t, X) > max(ratio · f(t), floor)), where f(t) is the mean of r(t, X) in the sample."""

    def __init__(self, problem: Problem, density: FittedDensity) -> None:
        self._problem, self._density, sample = problem, density, problem.sample
        self.reach = WINDOW_SDS * _spread(sample)
        rows = problem.averaged_rows
        if problem.population is not None:
            rows = sample.at_most(len(rows), problem.seed)
        gps = self._gps(rows)
        average = rows.weights @ gps / rows.weights.sum()
        widths = np.where(np.isin(problem.nodes, sample.atoms), 1.0, 2 * self.reach)
        floor = min(PLAUSIBLE_CHANCE, MIN_ROWS / len(sample)) / widths
        reached = _least_gps_reached(rows, gps, problem.nodes, self.reach / 2)
        self._least_gps = np.maximum(np.clip(reached, PLAUSIBLE_RATIO * average, SURE_RATIO * average), floor)
        self.own = self.measure(sample, problem.averaged_rows, gps if problem.population is None else None)

    def measure(self, sample: Sample, averaged: Sample, gps: Floats | None = None) -> Support:
        """The doses that the rows of `sample` got, and the overlap of the rows `averaged`."""
        nodes, weights = self._problem.nodes, averaged.weights
        supported, shares = _count(sample, nodes, self.reach)
        # Rows of a kind that is hardly ever observed show nothing at any dose.
        chances = self._problem.observation.chances(averaged)
        seen = chances > PLAUSIBLE_RATIO * np.average(chances, weights=weights)
        plausible = (self._gps(averaged) if gps is None else gps) > self._least_gps
        overlap = (weights * seen) @ plausible / weights.sum()
        if sample.has_few_doses:  # nobody gets the doses in between, and that is no lack of overlap
            given = np.flatnonzero(shares)[np.argsort(nodes[shares > 0])]
            overlap = np.interp(nodes, nodes[given], overlap[given])
        return Support(supported, np.minimum(overlap, 1), shares)

    def _gps(self, rows: Sample) -> Floats:
        problem = self._problem
        is_known = self._density is problem.density and rows is problem.averaged_rows
        return problem.gps_matrix if is_known else self._density.matrix(problem.nodes, rows)


def _count(sample: Sample, nodes: Floats, reach: float) -> tuple[Mask, Floats]:
    """Whether enough rows lie near each node, and the share of the rows that lie nearest to it."""
    grid = nodes[: len(nodes) - len(sample.atoms)]
    order = np.flatnonzero(~sample.on_atom)
    order = order[np.argsort(sample.dose[order])]
    doses = sample.dose[order]
    windows = zip(
        np.searchsorted(doses, grid - reach), np.searchsorted(doses, grid + reach, "right"), strict=True
    )
    on_atoms = [np.flatnonzero(sample.dose == atom) for atom in sample.atoms]
    near = [order[start:stop] for start, stop in windows] + on_atoms
    supported = [
        (len(rows) if sample.precision is None else sample.precision[rows].sum()) >= MIN_ROWS
        and (
            sample.roles.cluster is None
            or np.count_nonzero(np.bincount(sample.clusters[rows])) >= MIN_CLUSTERS
        )
        for rows in near
    ]
    nearest = np.searchsorted((grid[1:] + grid[:-1]) / 2, sample.pooled_dose[order])
    mass = [
        *np.bincount(nearest, sample.weights[order], len(grid)),
        *(sample.weights[rows].sum() for rows in on_atoms),
    ]
    return np.array(supported), np.array(mass) / len(sample)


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
