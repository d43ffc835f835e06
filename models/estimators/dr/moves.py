"""The doubly robust value of moving each row's dose (Díaz and van der Laan 2012).

For a rule d(t, x) it is E[v(d) μ(d, X)] + E[ω(T, X) (Y − μ(T, X))], where v is what a unit of outcome is
worth, and ω the density of the new doses, times v, over that of the observed ones.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from doselab.models.arrays import Floats, row_blocks
from doselab.models.estimands.best_dose import Payoff
from doselab.models.estimators.base import Fit
from doselab.models.estimators.dr.blind_spots import departures
from doselab.models.estimators.dr.surface import InfluenceSurface, Statistic
from doselab.models.estimators.problem import Problem

SOURCES = 40  # observed doses at which a rule is tried
Rule = Callable[[Floats], Floats]  # from a dose for each row of the sample to its new dose


class Arm(NamedTuple):
    doses: Floats  # (rows,): within the observed range
    ratios: Floats  # (rows,): ω


class Transport:
    """Gives ω. A cap piles rows on one dose, so both densities are smoothed by hat functions Hₖ:

    ω(t, x) = Σₖ Hₖ(t) E[v(d) Hₖ(d(T, x)) | x] / E[Hₖ(T) | x], with 1.5 n^⅕ hats and one for each atom.
    """

    def __init__(self, problem: Problem, shares: Floats, payoff: Payoff) -> None:
        """`shares` are those of the rows that lie nearest to each node."""
        sample, self._payoff = problem.sample, payoff
        self._atoms, grid = sample.atoms, problem.nodes[: len(problem.nodes) - len(sample.atoms)]
        given = np.flatnonzero(shares[: len(grid)])
        hats = len(given) if sample.has_few_doses else round(1.5 * sample.cluster_count**0.2)
        self._knots = np.array([grid[part].mean() for part in np.array_split(given, min(hats, len(given)))])
        parts = np.array_split(given, min(SOURCES, len(given)))
        middles = [
            np.average(grid[part], weights=shares[part]) if len(part) > 1 else grid[part[0]] for part in parts
        ]
        self.sources = np.array([*middles, *sample.atoms])

        # The chance of each source: r(s | x) / f(s) times its share of the rows.
        self._chances = np.empty((len(self.sources), len(sample)), np.float32)
        for rows in row_blocks(len(sample), 4):
            self._chances[:, rows] = problem.density.matrix(self.sources, sample.take(rows)).T
        masses = np.array([*(shares[part].sum() for part in parts), *shares[len(grid) :]])
        self._chances *= (masses / (np.average(self._chances, 1, sample.weights) + 1e-300))[:, None]
        self._chances /= self._chances.sum(axis=0) + 1e-30

        place = self._place(sample.dose)
        self._own = np.floor(place) + np.arange(2)[:, None]  # the two hats under each row's dose
        self._natural = sum(
            self._hats(dose) * chance for dose, chance in zip(self.sources, self._chances, strict=True)
        )
        # The floor keeps any one ratio below √n.
        every = (
            np.maximum(1 - np.abs(self._place(self.sources) - np.arange(self._own.max() + 1)[:, None]), 0)
            @ masses
        )
        floor = every[self._own.astype(int)] / np.sqrt(len(sample)) + 1e-12
        self._inverse = self._hats(sample.dose) / np.maximum(self._natural, floor)
        self._dose, self._range = sample.dose, (problem.nodes.min(), problem.nodes.max())

    def observed(self) -> Arm:
        return self.arm(lambda doses: doses)

    def fixed(self, doses: Floats) -> Arm:
        """New doses that do not depend on the observed ones."""
        held = doses.clip(*self._range)
        return Arm(held, (self._inverse * self._worth(held)).sum(axis=0))

    def arm(self, rule: Rule) -> Arm:
        """A new dose beyond the observed range is held at its end."""
        moved = sum(
            self._worth(rule(np.full(len(self._dose), dose)).clip(*self._range)) * chance
            for dose, chance in zip(self.sources, self._chances, strict=True)
        )
        return Arm(rule(self._dose).clip(*self._range), (self._inverse * moved).sum(axis=0))

    def _worth(self, doses: Floats) -> Floats:
        doses = doses[:1] if (doses == doses[0]).all() else doses
        return self._payoff.per_outcome(doses) * self._hats(doses)

    def _hats(self, doses: Floats) -> Floats:
        """(2, rows)."""
        return np.asarray(np.maximum(1 - np.abs(self._place(doses) - self._own), 0))

    def _place(self, doses: Floats) -> Floats:
        """Along the hats, with each atom's out of the others' reach."""
        place = np.interp(doses, self._knots, np.arange(len(self._knots)))
        for number, atom in enumerate(self._atoms):
            place = np.where(doses == atom, len(self._knots) + 2 * number + 1, place)
        return np.asarray(place)


def change_in_payoff(fit: InfluenceSurface, new: Arm, old: Arm, payoff: Payoff, weights: Floats) -> Fit:
    """The mean over the rows, with `weights` that sum to 1, of the payoff at `new` less that at `old`."""
    posterior, surface = fit.posterior, fit.surface
    link, terms, scale = surface.link, surface.terms, surface.scale
    probes = link.unit * weights * (new.ratios - old.ratios) / (1 - fit.residuals.leverages)
    changes, by_node, by_term = np.zeros(len(weights)), np.zeros(len(scale.nodes)), np.zeros(len(terms.owner))
    _, strata, sizes = departures(fit)
    blind = np.zeros(2)
    for batch in posterior.design.batches():
        rows, predictors = batch.rows, surface.predictors(batch).T
        pulls = -scale.hats(posterior.sample.dose[rows]) * (probes[rows] * posterior.slopes[rows])[:, None]
        for sign, arm in ((1, new), (-1, old)):
            hats = scale.hats(doses := arm.doses[rows])
            predictor = (hats * predictors).sum(axis=1)
            changes[rows] += sign * payoff(link.in_outcome_units(link.mean(predictor)), doses)
            worth = sign * link.unit * weights[rows] * payoff.per_outcome(doses)
            pulls += hats * (worth * link.slope(predictor))[:, None]
            blind += [worth @ (hats * side[strata[rows]]).sum(axis=1) for side in sizes]
        by_node += pulls.sum(axis=0)
        by_term += (batch.parts @ (pulls @ terms.dose_table))[np.arange(len(by_term)), terms.dose]
    direct = weights * (changes - weights @ changes) + probes * fit.residuals.restored
    statistic = Statistic(
        np.append(by_node, terms.by_coefficient(by_term))[None], lambda batch: direct[None, batch.rows]
    )
    [(covariance, freedom)] = fit.uncertainties([statistic])
    fit.forget()
    return Fit(
        values=np.array([weights @ changes + probes @ fit.corrected_residuals]),
        predict=surface.predict,
        covariance=covariance + blind @ blind,
        degrees_of_freedom=freedom.item(),
    )
