"""The family with the best held-out likelihood."""

import numpy as np

from doselab.models.arrays import Floats, child_seed
from doselab.models.densities import DENSITIES
from doselab.models.densities.base import Density, FittedDensity
from doselab.models.errors import InputError
from doselab.models.folds import assign_folds, splits
from doselab.models.options import build
from doselab.models.sample import Sample

CHOICE_ROWS = 10_000
LOWEST_LOG_LIKELIHOOD = -12.0  # so that one outlying row does not decide between families


class Auto(Density):
    """Every candidate is scored on the same folds and the same atoms. The earliest wins a tie."""

    candidates: tuple[str, ...] = ("normal", "tobit", "lognormal", "gamma")

    def fit(self, sample: Sample, seed: int) -> FittedDensity:
        rows = sample.at_most(CHOICE_ROWS, child_seed(seed, "choice"))
        folds = list(splits(assign_folds(rows, 3, seed)))
        families: dict[str, Density] = {name: build("density", DENSITIES, name, {}) for name in self.candidates}
        fits, scores, refusals = {}, {}, []
        for name, family in families.items():
            try:
                fits[name] = family.fit(sample, seed)
            except InputError as refusal:
                refusals.append(refusal)
                continue
            scores[name] = sum(
                rows.weights[test] @ log_likelihood(fits[name].refit(rows.take(train)), rows.take(test))
                for train, test in folds
            ) / len(rows)
        if not fits:
            raise refusals[0]
        best = fits[max(scores, key=lambda name: round(scores[name], 6))]
        best.tuned = {**best.tuned, **{f"held_out_{name}": float(score) for name, score in scores.items()}}
        return best


def log_likelihood(density: FittedDensity, rows: Sample, dose_sd: float | None = None) -> Floats:
    """log r(tᵢ, xᵢ) with the dose in standard deviations: one scale for every family and every unit."""
    gps = density.at(rows) * np.where(rows.on_atom, 1.0, dose_sd or rows.dose_sd or 1.0)
    return np.maximum(np.log(gps), LOWEST_LOG_LIKELIHOOD)
