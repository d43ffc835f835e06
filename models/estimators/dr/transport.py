"""ω: the density of the doses that a rule d(t, x) gives, times their worth v, over that of those observed.

A cap piles rows on one dose, so both densities are smoothed by hat functions Hₖ:

    ω(t, x) = Σₖ Hₖ(t) E[v(d) Hₖ(d) | x] / E[Hₖ(T) | x] + c(x) (t − E[T | x]).

Smoothing pulls each new dose toward the usual ones. The last term undoes that: E[ω T | x] = E[v(d) d | x].
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from doselab.models.arrays import Floats, row_blocks
from doselab.models.estimands.best_dose import Payoff
from doselab.models.estimators.problem import Problem

SOURCES = 40  # observed doses at which a rule is tried
Rule = Callable[[Floats], Floats]  # from a dose for each row of the sample to its new dose


class Arm(NamedTuple):
    doses: Floats  # (rows,): within the observed range
    ratios: Floats  # (rows,): ω


class Transport:
    """With 1.5 n^⅕ hats and one for each atom. A new dose beyond the observed range is held at its end."""

    def __init__(self, problem: Problem, shares: Floats, payoff: Payoff) -> None:
        """`shares` are those of the rows that lie nearest to each node."""
        sample, self._payoff, self._atoms = problem.sample, payoff, problem.sample.atoms
        self._dose, self._range = sample.dose, (problem.nodes.min(), problem.nodes.max())
        count = SOURCES if sample.has_few_doses else round(1.5 * sample.cluster_count**0.2)
        grid = problem.nodes[: len(problem.nodes) - len(sample.atoms)]
        self._knots, (doses, masses) = _merged(grid, shares, count)[0], _merged(grid, shares, SOURCES)
        self._sources, masses = np.append(doses, sample.atoms), np.append(masses, shares[len(grid) :])
        self._chances = _chances(problem, self._sources, masses)

        hats, own = self._hats(self._sources), self._hats(sample.dose)
        natural = hats @ self._chances
        # The floor keeps any one ratio below √n.
        floored = np.maximum(natural, (hats @ masses / np.sqrt(len(sample)) + 1e-12)[:, None])
        mean = self._sources @ self._chances
        variance = (
            np.square(self._sources - sample.dose.mean()) @ self._chances - (mean - sample.dose.mean()) ** 2
        )
        # Few sources lie near the most extreme rows, whose spread they understate.
        spread = np.sqrt(np.maximum(variance, variance.mean() / 4 + 1e-6 * sample.dose_sd**2))
        line = np.clip((sample.dose - mean) / spread, -4, 4) / spread
        # What multiplies E[v Hₖ(d) | x], and E[v Hₖ(d) d | x].
        self._by_mass = (own - line * ((hats * self._sources) @ self._chances)) / floored
        self._by_dose = line * natural / floored

    def observed(self) -> Arm:
        return self.arm(lambda doses: doses)

    def fixed(self, doses: Floats) -> Arm:
        """New doses that do not depend on the observed ones."""
        return Arm(held := doses.clip(*self._range), self._ratios(held))

    def arm(self, rule: Rule) -> Arm:
        ratios = np.zeros(len(self._dose))
        for dose, chances in zip(self._sources, self._chances, strict=True):
            ratios += chances * self._ratios(rule(np.full(len(ratios), dose)).clip(*self._range))
        return Arm(rule(self._dose).clip(*self._range), ratios)

    def _ratios(self, doses: Floats) -> Floats:
        if (doses == doses[0]).all():  # as under a cap, and far quicker
            [hats] = self._hats(doses := doses[:1]).T
            used = np.flatnonzero(hats)
            by_mass, by_dose = hats[used] @ self._by_mass[used], hats[used] @ self._by_dose[used]
        else:
            hats = self._hats(doses)
            by_mass, by_dose = (np.einsum("kr,kr->r", hats, each) for each in (self._by_mass, self._by_dose))
        return np.asarray(self._payoff.per_outcome(doses) * (by_mass + doses * by_dose))

    def _hats(self, doses: Floats) -> Floats:
        """(hats, doses)."""
        places = np.arange(len(self._knots))
        smooth = np.maximum(1 - np.abs(np.interp(doses, self._knots, places) - places[:, None]), 0)
        on_atoms = doses == np.array(self._atoms)[:, None]
        return np.vstack([smooth * ~on_atoms.any(axis=0), on_atoms])


def _merged(grid: Floats, shares: Floats, count: int) -> tuple[Floats, Floats]:
    """The nodes that hold rows, as at most `count` doses with their shares."""
    given = np.flatnonzero(shares[: len(grid)])
    parts = np.array_split(given, min(count, len(given)))
    doses = [
        np.average(grid[part], weights=shares[part]) if len(part) > 1 else grid[part[0]] for part in parts
    ]
    return np.array(doses), np.array([shares[part].sum() for part in parts])


def _chances(problem: Problem, doses: Floats, shares: Floats) -> Floats:
    """(doses, rows): each row's chance of each dose, which is r(t | x) / f(t) times the dose's share."""
    sample, chances = problem.sample, np.empty((len(doses), len(problem.sample)))
    for rows in row_blocks(len(sample), 4):
        chances[:, rows] = problem.density.matrix(doses, sample.take(rows)).T
    chances *= (shares / (chances @ sample.weights + 1e-300))[:, None]
    chances /= chances.sum(axis=0) + 1e-300
    return chances
