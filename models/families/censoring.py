"""An outcome whose mean is the risk by a horizon τ, though some rows were lost before it.

With the event's hazard h_k, the survival S_k after step k, and the chance G_k of still being followed at it,

    Y* = 1 − S_τ + Σ_k (S_τ / S_k) (event_k − at risk_k · h_k) / G_k    (Rubin and van der Laan 2007).

Its mean given the dose and the covariates is the risk if either h or G is right. Without censoring it is the
event's flag. Every estimator and question then treats it as any other outcome.
"""

from dataclasses import replace

import numpy as np

from doselab.models.arrays import Floats, child_seed, mid_ranks, row_blocks
from doselab.models.constants import LEAST_FOLLOWED, TIME_STEPS
from doselab.models.data.sample import Sample
from doselab.models.families.hazards import Hazard, Spells, log_hazard_ratios
from doselab.models.runtime.progress import stage


def at_horizons(sample: Sample, seed: int) -> list[Sample]:
    """The sample with Y* and its precision, for each horizon in turn. It must have no gaps."""
    if sample.follow_up is None:
        return [sample]
    rows, horizons = sample.observed_rows(), sample.roles.horizon
    outcomes, precisions = (
        np.full((len(horizons), len(sample)), np.nan),
        np.ones((len(horizons), len(sample))),
    )
    with stage("Modelling events and censoring"):
        outcomes[:, sample.observed], precisions[:, sample.observed] = _transformed(rows, seed)
    return [
        replace(sample, outcome=outcome, precision=precision, roles=replace(sample.roles, horizon=(horizon,)))
        for horizon, outcome, precision in zip(horizons, outcomes, precisions, strict=True)
    ]


def spells_of(rows: Sample) -> tuple[Floats, Spells, Spells]:
    """The time at which each step ends, the spells to the event, and those to being lost before a step.

    A row that is censored within a step was at risk in it if it outlasted the step's average event.
    """
    times, had_event = rows.follow_up, rows.outcome == 1
    assert times is not None
    levels = np.linspace(0, 1, TIME_STEPS + 1)[1:]
    ends = np.union1d(np.quantile(times[had_event], levels, method="inverted_cdf"), rows.roles.horizon)
    steps = np.searchsorted(ends, times[had_event])
    counts, early = (np.bincount(steps, each, len(ends)) for each in (None, ends[steps] - times[had_event]))
    lengths = np.searchsorted(ends - early / np.maximum(counts, 1), times, "right")
    lengths[had_event] = steps + 1
    lost = ~had_event & (lengths < len(ends))
    return ends, Spells(lengths, had_event), Spells(lengths + lost, lost)


def _transformed(rows: Sample, seed: int) -> Floats:
    """(2, horizons, rows): Y*, and the flag's variance over that of Y*."""
    ends, *both = spells_of(rows)
    (events, losses), last = both, np.searchsorted(ends, rows.roles.horizon)
    found = np.ones((2, len(last), len(rows)))
    if not losses.ended.any():
        found[0] = events.ended & (events.lengths <= last[:, None] + 1)
        return found
    ratios = [log_hazard_ratios(rows, each, len(ends), child_seed(seed, at)) for at, each in enumerate(both)]
    # The bias is the product of the two models' errors, so each may lean on the other's ratio.
    dose = (mid_ranks(rows.dose, rows.weights) - 0.5) * np.sqrt(3)
    features = [np.column_stack([*pair, dose, dose**2 - 0.25]) for pair in (ratios, ratios[::-1])]
    of_event, of_loss = (
        Hazard.fit(spells, x, rows.weights, len(ends)) for spells, x in zip(both, features, strict=True)
    )
    least = max(len(rows) ** -0.5, LEAST_FOLLOWED)
    for some in row_blocks(len(rows), len(ends)):
        hazard, followed = of_event(features[0][some]), np.cumprod(1 - of_loss(features[1][some]), axis=1)
        at_risk, had_event = events.take(some).by_step(len(ends))
        survival = np.maximum(np.cumprod(1 - hazard, axis=1), 1e-100)
        sums = np.cumsum((had_event - at_risk * hazard) / survival / np.maximum(followed, least), axis=1)
        found[0, :, some] = (1 - survival[:, last] * (1 - sums[:, last])).T
        # Var Y* = S_τ² Σ h_k / (S_k G_k), which is the flag's variance at G = 1.
        terms = hazard / survival + 1e-300
        variances = [np.cumsum(terms / each, axis=1)[:, last] for each in (1, np.maximum(followed, least**2))]
        found[1, :, some] = (variances[0] / variances[1]).T
    return found
