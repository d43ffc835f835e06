"""Whether a dose for each row beats one dose for all, judged on rows that neither rule has seen."""

from dataclasses import replace

import numpy as np

from doselab.models.analysis import Result
from doselab.models.arrays import Floats, Ints, Mask
from doselab.models.data.sample import Sample
from doselab.models.estimands.best_dose import Payoff
from doselab.models.estimands.curve import Columns
from doselab.models.estimands.policies import gain, transport_of
from doselab.models.rows.building import row_model, smoother_fit
from doselab.models.rows.model import RowModel
from doselab.models.rows.recommending import allocate, candidates, offers
from doselab.models.runtime.caching import weak_cache


@weak_cache
def fold_models(result: Result) -> list[tuple[Ints, RowModel]]:
    """Each fold's rows, and the model without them: β − (I − S Jₖ)⁻¹ S uₖ, with its terms and priors kept."""
    model, fit, folds = row_model(result), result.fit.surfaces[0], result.analysis.problem.folds()
    posterior, size = fit.posterior, len(model.coefficients)
    informations, scores = np.zeros((folds.max() + 1, size, size)), np.zeros((folds.max() + 1, size))
    for batch, regressors in posterior.design:
        for fold, (information, score) in enumerate(zip(informations, scores, strict=True)):
            own, rows = regressors[:, folds[batch.rows] == fold], batch.rows[folds[batch.rows] == fold]
            scaled = own * np.sqrt(posterior.working_weights[rows] * posterior.slopes[rows])
            information += scaled @ scaled.T
            score += own @ (posterior.working_weights[rows] * fit.residuals.plain[rows])
    fit.forget()
    sensitivity = posterior.sensitivity(np.eye(size))
    steps = (
        np.linalg.solve(np.eye(size) - sensitivity @ j, sensitivity @ u)
        for j, u in zip(informations, scores, strict=True)
    )
    smoothed, models = smoother_fit(result), list[tuple[Ints, RowModel]]()
    for fold, step in enumerate(steps):
        smoother = smoothed.without(folds == fold) if smoothed else None
        without = replace(model, coefficients=model.coefficients - step, smoother=smoother)
        models.append((np.flatnonzero(folds == fold), without))
    return models


def personalising_gain(result: Result, payoff: Payoff, budget: float | None = None) -> Columns:
    """The mean payoff under `recommend`, less that under the best single dose.

    A row for which that dose is implausible gets its nearest plausible one, so neither rule extrapolates.
    """
    transport, sample = transport_of(result, "Recommendations", payoff), result.analysis.sample
    doses = np.tile(sample.dose, (2, 1))
    for rows, model in fold_models(result):
        share = None if budget is None else budget * len(rows) / len(sample)
        doses[:, rows] = rival_doses(model, sample.take(rows), payoff, share)
    answer = gain(result, transport.fixed(doses[0]), transport.fixed(doses[1]), payoff)
    return answer | {"beats_one_dose": answer["lower"] > 0}


def rival_doses(model: RowModel, rows: Sample, payoff: Payoff, budget: float | None) -> Floats:
    """(2, rows): each row's best dose, and the best for all. A row with no plausible dose keeps its own."""
    doses, rivals = model.curve.nodes[candidates(model.curve)], np.tile(rows.dose, (2, 1))
    gains = offers(model, rows.coded_covariates, payoff).gains
    if (offered := np.isfinite(gains).any(axis=1)).any():
        gains = gains[offered]
        nearest = _nearest_plausible(np.isfinite(gains), doses)
        spent, totals = (
            doses[nearest].sum(axis=0),
            rows.weights[offered] @ np.take_along_axis(gains, nearest, 1),
        )
        if budget is not None:  # a fold may need a little more than its share
            budget = max(budget, spent[0] + 1e-9 * abs(spent[0]))
            totals[spent > budget] = -np.inf
        rivals[:, offered] = doses[allocate(gains, doses, budget)], doses[nearest[:, totals.argmax()]]
    return rivals


def _nearest_plausible(plausible: Mask, doses: Floats) -> Ints:
    """(rows, doses): positions. The lower dose wins a tie."""
    places, last = np.arange(len(doses), dtype=np.int16), len(doses) - 1
    below = np.maximum.accumulate(np.where(plausible, places, -1), axis=1)
    above = np.minimum.accumulate(np.where(plausible, places, last + 1)[:, ::-1], axis=1)[:, ::-1]
    padded = np.append(doses, np.inf)
    return np.where(np.abs(doses - padded[below]) <= padded[above] - doses, below, above)
