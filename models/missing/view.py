"""A sample as its imputation sees it: units as the means of their other rows, and times as counts."""

from dataclasses import replace

import numpy as np

from doselab.models.arrays import Floats, Ints
from doselab.models.data.sample import Covariate, Sample
from doselab.models.families.censoring import spells_of

LARGE_LEVEL_ROWS = 20


def imputation_view(sample: Sample) -> Sample:
    """Its gaps are those of `sample`, in the same order."""
    return _with_unit_means(sample if sample.follow_up is None else _as_counts(sample))


def _as_counts(sample: Sample) -> Sample:
    """Over the baseline's cumulative hazard, a flag's Poisson likelihood is that of proportional hazards."""
    ends, spells, _ = spells_of(rows := sample.observed_rows())
    expected = spells.expected(len(ends), rows.weights)
    exposure = np.full(len(sample), expected.mean())
    exposure[sample.observed] = np.maximum(expected, 1e-6 * expected.mean())
    counts = replace(sample, outcome=sample.outcome / exposure, exposure=exposure, follow_up=None)
    return counts.take(slice(None), exposure)


def _with_unit_means(sample: Sample) -> Sample:
    absorbed = np.array([column.absorbed for column in sample.columns], bool)
    if not absorbed.any():
        return sample
    given = sample.covariates[:, ~absorbed]
    varied = [sample.dose, sample.outcome, *given.T[np.isnan(given).any(axis=0)]]
    means = [
        _mean_of_others(codes.astype(int), values, sample.weights)
        for codes in sample.covariates.T[absorbed]
        for values in varied
        if not np.isnan(values).all()
    ]
    columns = [column for column in sample.columns if not column.absorbed]
    columns += [Covariate(f"mean {number}") for number in range(len(means))]
    return replace(sample, covariates=np.column_stack([given, *means]), columns=tuple(columns))


def _mean_of_others(codes: Ints, values: Floats, weights: Floats) -> Floats:
    """Over the other rows of each row's level, or else over all.

    A model can learn large levels by heart, and would read a row's own value from that. They keep the row in.
    """
    leaves_out = len(codes) < LARGE_LEVEL_ROWS * (codes.max() + 1)
    weights, values = weights * ~np.isnan(values), np.nan_to_num(values)
    totals, sums = (
        np.bincount(codes, each)[codes] - leaves_out * each for each in (weights, weights * values)
    )
    return np.where(totals > 1e-9, sums / np.maximum(totals, 1e-9), np.average(values, weights=weights))
