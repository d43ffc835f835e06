"""How well a row's covariates account for its dose and its outcome: r(t | x) · p(y | t, x)."""

from dataclasses import replace

import numpy as np

from doselab.models.arrays import Floats
from doselab.models.data.nodes import make_nodes, with_atoms
from doselab.models.data.sample import Sample
from doselab.models.densities.auto import Auto, log_likelihood
from doselab.models.densities.base import FittedDensity
from doselab.models.learners.outcome import fit_outcome

FAMILIES = Auto(candidates=("normal", "tobit", "lognormal", "gamma", "boosted"))


class RowLikelihood:
    """The outcome's mean μ(t, x) is the default estimator's own model, so that it and the imputations agree.

    The outcome's distribution around μ is fitted as a dose's would be, with μ as its covariate.
    """

    def __init__(self, rows: Sample, resampled: Sample, seed: int) -> None:
        """Fitted on `resampled`, the models vary as much as `rows` leave them in doubt."""
        dosed = resampled.take(~np.isnan(resampled.dose))
        self._dose, self._dose_sd = FAMILIES.fit(dosed, seed), dosed.dose_sd
        self._has_outcome = rows.roles.outcome is not None
        self._noise: FittedDensity | None = None
        if not self._has_outcome:
            return
        rows = rows.observed_rows()
        self._mean = fit_outcome(resampled.observed_rows(), seed, make_nodes(rows))
        if not rows.binary_outcome:
            means = self._mean.predict(rows)
            self._least_mean = 0.01 * means.mean() if rows.outcome.min() >= 0 else None
            around = with_atoms(self._around(rows, means), "auto")
            self._noise, self._outcome_atoms, self._outcome_sd = (
                FAMILIES.fit(around, seed),
                around.atoms,
                around.dose_sd,
            )

    def __call__(self, rows: Sample) -> Floats:
        """(rows,): the logarithm, of as much as each row has."""
        logs = np.zeros(len(rows))
        if (dosed := ~np.isnan(rows.dose)).any():
            logs[dosed] = log_likelihood(self._dose, rows.take(dosed), self._dose_sd)
        if self._has_outcome and rows.observed.any():
            logs[rows.observed] += self._of_outcome(rows.observed_rows())
        return logs

    def _of_outcome(self, rows: Sample) -> Floats:
        means = self._mean.predict(rows)
        if self._noise is None:
            return np.log(np.where(rows.outcome == 1, means, 1 - means))
        return log_likelihood(
            self._noise, replace(self._around(rows, means), atoms=self._outcome_atoms), self._outcome_sd
        )

    def _around(self, rows: Sample, means: Floats) -> Sample:
        """A family with a log link needs log μ."""
        logs = [np.log(np.maximum(means, self._least_mean))] if self._least_mean else []
        return Sample.from_arrays(np.column_stack([means, *logs]), rows.outcome, weights=rows.weights)
