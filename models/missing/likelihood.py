"""How well a row's covariates account for its dose and its outcome: r(t | x) · p(y | t, x)."""

from dataclasses import replace

import numpy as np

from doselab.models.arrays import Floats, excess_variance
from doselab.models.data.nodes import make_nodes, with_atoms
from doselab.models.data.sample import Covariate, Sample
from doselab.models.densities.auto import Auto, log_likelihood
from doselab.models.densities.base import FittedDensity
from doselab.models.learners.outcome import OutcomeModel, fit_outcome
from doselab.models.learners.outcome.features import FeatureTable

LEAST_SMOOTH_ROWS = 20
FAMILIES = Auto(candidates=("normal", "tobit", "lognormal", "gamma", "boosted"))


class RowLikelihood:
    """The means of outcome and dose are the default estimator's own, so that it and the imputations agree.

    The outcome's distribution around its mean μ is fitted as a dose's would be, with μ as the covariate.
    """

    def __init__(self, rows: Sample, resampled: Sample, seed: int) -> None:
        """Fitted on `resampled`, the means vary as much as `rows` leave them in doubt."""
        self._mean: OutcomeModel | None = None
        self._noise: FittedDensity | None = None
        if rows.roles.outcome is not None:
            self._fit_outcome(rows.observed_rows(), resampled.observed_rows(), seed)
        dosed = replace(rows, weights=rows.sampling_weights, exposure=None).take(~np.isnan(rows.dose))
        dosed = self._with_expected_dose(dosed)
        self._dose, self._dose_sd = FAMILIES.fit(dosed, seed), dosed.dose_sd

    def __call__(self, rows: Sample) -> Floats:
        """(rows,): the logarithm, of as much as each row has."""
        logs = np.zeros(len(rows))
        if (dosed := ~np.isnan(rows.dose)).any():
            logs[dosed] = log_likelihood(
                self._dose, self._with_expected_dose(rows.take(dosed)), self._dose_sd
            )
        if self._mean and rows.observed.any():
            logs[rows.observed] += self._of_outcome(
                observed := rows.observed_rows(), self._mean.surface.predict(observed)
            )
        return logs

    def _fit_outcome(self, rows: Sample, resampled: Sample, seed: int) -> None:
        self._mean = fit_outcome(resampled, seed, make_nodes(rows))
        if rows.exposure is not None:
            counts, expected = rows.exposure * np.array([rows.outcome, self._mean.surface.predict(rows)])
            self._size = 1 / max(excess_variance(counts, expected), 1e-6)
        elif not rows.binary_outcome:
            means = self._mean.surface.predict(rows)
            self._least_mean = 0.01 * means.mean() if rows.outcome.min() >= 0 else None
            around = with_atoms(self._around(rows, means), "auto")
            if np.count_nonzero(~around.on_atom) < LEAST_SMOOTH_ROWS:
                around = replace(around, atoms=())
            self._noise, self._outcome_atoms = FAMILIES.fit(around, seed), around.atoms
            self._outcome_sd = around.dose_sd

    def _with_expected_dose(self, rows: Sample) -> Sample:
        if self._mean is None or not self._mean.expected_dose:
            return rows
        expected = FeatureTable(rows).matrix(self._mean.expected_dose).T
        covariates, columns = (
            np.hstack([rows.covariates, expected]),
            (*rows.columns, Covariate("expected dose")),
        )
        return replace(rows, covariates=covariates, columns=columns)

    def _of_outcome(self, rows: Sample, means: Floats) -> Floats:
        if rows.exposure is not None:  # negative binomial: m^y / (m + k)^(y + k), for the size k
            counts, expected = rows.exposure * np.array([rows.outcome, np.maximum(means, 1e-300)])
            return np.asarray(
                counts * np.log(expected) - (counts + self._size) * np.log1p(expected / self._size)
            )
        if self._noise is None:
            return np.log(np.where(rows.outcome == 1, means, 1 - means))
        return log_likelihood(
            self._noise, replace(self._around(rows, means), atoms=self._outcome_atoms), self._outcome_sd
        )

    def _around(self, rows: Sample, means: Floats) -> Sample:
        """A family with a log link needs log μ."""
        logs = [np.log(np.maximum(means, self._least_mean))] if self._least_mean else []
        return Sample.from_arrays(np.column_stack([means, *logs]), rows.outcome, weights=rows.weights)
