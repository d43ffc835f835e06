"""The doubly robust value of moving each row's dose (Díaz and van der Laan 2012).

For a rule d(t, x) it is E[v(d) μ(d, X)] + E[ω(T, X) (Y − μ(T, X))], where v is what a unit of outcome is
worth, and ω the density of the new doses, times v, over that of the observed ones.
"""

import numpy as np

from doselab.models.arrays import Floats
from doselab.models.estimands.best_dose import Payoff
from doselab.models.estimators.base import Fit
from doselab.models.estimators.dr.blind_spots import departures
from doselab.models.estimators.dr.surface import InfluenceSurface, Statistic
from doselab.models.estimators.dr.transport import Arm


def change_in_payoff(fit: InfluenceSurface, new: Arm, old: Arm, payoff: Payoff, weights: Floats) -> Fit:
    """The mean over the rows, with `weights` that sum to 1, of the payoff at `new` less that at `old`."""
    posterior, surface = fit.posterior, fit.surface
    link, terms, scale = surface.link, surface.terms, surface.scale
    probes = posterior.within(link.unit * weights * (new.ratios - old.ratios) / (1 - fit.residuals.leverages))
    by_levels = np.zeros(len(posterior.mean))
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
        by_levels += fit.through_levels(batch, pulls.sum(axis=1))
        by_term += (batch.parts @ (pulls @ terms.dose_table))[np.arange(len(by_term)), terms.dose]
    direct = weights * (changes - weights @ changes) + probes * fit.residuals.restored
    statistic = Statistic(
        (np.append(by_node, terms.by_coefficient(by_term)) + by_levels)[None],
        lambda batch: direct[None, batch.rows],
    )
    [(covariance, freedom)] = fit.uncertainties([statistic])
    fit.forget()
    return Fit(
        values=np.array([weights @ changes + probes @ fit.corrected_residuals]),
        predict=surface.predict,
        covariance=covariance + blind @ blind,
        degrees_of_freedom=freedom.item(),
    )
