"""The family with the best held-out likelihood."""

import numpy as np

from doselab.models.arrays import Floats, child_seed
from doselab.models.data.folds import assign_folds, splits
from doselab.models.data.sample import Sample
from doselab.models.densities import DENSITIES
from doselab.models.densities.base import Density, FittedDensity
from doselab.models.errors import InputError
from doselab.models.options import build

CHOICE_ROWS = 10_000
LOWEST_LOG_LIKELIHOOD = -12.0  # so that one outlying row does not decide between families
# The flexible families are tuned on all the rows, which flatters them, and they make every resample slower.
HANDICAPS = {"boosted": 0.015, "kde": 0.035}
KDE_ROWS, KDE_COVARIATES = 5_000, 20


class Auto(Density):
    """Every candidate is scored on the same folds and the same atoms. The earliest wins a tie.

    `kde` is tried only on a small table where `boosted` has already beaten the parametric families.
    """

    candidates: tuple[str, ...] = ("normal", "tobit", "lognormal", "gamma", "boosted", "kde")

    def fit(self, sample: Sample, seed: int) -> FittedDensity:
        rows = _choice_rows(sample, child_seed(seed, "choice"))
        folds = list(splits(assign_folds(rows, 3, seed)))
        small = len(sample) <= KDE_ROWS and len(sample.columns) <= KDE_COVARIATES
        scores: dict[str, float] = {}
        refusals, best, bar = [], None, -np.inf
        for name in self.candidates:
            if name == "kde" and "boosted" in scores and not (small and best and best[1].name == "boosted"):
                continue
            family: Density = build("density", DENSITIES, name, {"restarts": 1} if name == "kde" else {})
            try:
                fitted = family.fit(rows, seed)
            except InputError as refusal:
                refusals.append(refusal)
                continue
            held_out = (
                rows.weights[test]
                @ log_likelihood(fitted.refit(rows.take(train)), rows.take(test), rows.dose_sd)
                for train, test in folds
            )
            scores[name] = float(sum(held_out) / len(rows))
            if (score := scores[name] - HANDICAPS.get(name, 0)) > bar + 1e-6:
                best, bar = (family, fitted), score
        if best is None:
            raise refusals[0] if refusals else InputError("The auto density has no candidates.")
        chosen = best[1] if rows is sample else best[0].fit(sample, seed)
        chosen.tuned = {**chosen.tuned, **{f"held_out_{name}": score for name, score in scores.items()}}
        return chosen


def _choice_rows(sample: Sample, seed: int) -> Sample:
    """A large sample thinned, but with its extreme doses, which decide whether a family can describe it."""
    if len(sample) <= CHOICE_ROWS:
        return sample
    ends = [
        sample.dose.argmin(),
        sample.dose.argmax(),
        np.where(sample.on_atom, np.inf, sample.dose).argmin(),
    ]
    return sample.take(
        np.union1d(np.random.default_rng(seed).choice(len(sample), CHOICE_ROWS, replace=False), ends)
    )


def log_likelihood(density: FittedDensity, rows: Sample, dose_sd: float) -> Floats:
    """log r(tᵢ, xᵢ) with the dose in standard deviations: one scale for every family and every unit."""
    gps = density.at(rows) * np.where(rows.on_atom, 1.0, dose_sd)
    return np.maximum(np.log(gps), LOWEST_LOG_LIKELIHOOD)
