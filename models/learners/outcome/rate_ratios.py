"""A short search for the logarithm of a rate of events, which rows expect at most one of."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from doselab.models.arrays import Floats
from doselab.models.data.sample import Sample
from doselab.models.families.links import Log
from doselab.models.learners.outcome import dictionary
from doselab.models.learners.outcome.regression import Unfitted
from doselab.models.learners.outcome.search import Search
from doselab.models.learners.outcome.tables import Tables, carried_over

HIGHEST_RATIO = 50.0


class _Poisson(Log):
    """One event in a tiny exposure would ruin any estimate of the noise."""

    fixes_noise = True


def log_rate_ratios(counts: Sample, seed: int) -> Floats:
    """(rows,): against the mean rate, each as if its row had been left out."""
    assert counts.exposure is not None
    link = _Poisson(
        unit=float(np.average(counts.outcome, weights=counts.weights)), bend=np.log(HIGHEST_RATIO)
    )
    mean_count = link.unit * np.average(counts.exposure, weights=counts.sampling_weights)
    tables = Tables.of(replace(counts, precision=np.full(len(counts), mean_count)), seed)
    basis, start = tables.scale.basis, Unfitted.of_outcome(tables.first, tables.scale, link)
    with threadpool_limits(1, "blas"):
        search = replace(
            Search.additive(start, tables.covariates, dictionary.dose_effect(basis)), has_dose=True
        )
        search = search.extended(
            dictionary.curves(search.wide), dictionary.modified_slopes(search.wide, basis), rounds=6
        )
        search = search.with_products(search.medium).refined(2)
        regression = tables.continued(search, tables.searched.sample.outcome).regression
    if tables.whole is tables.searched:
        return regression.held_out_predictor.clip(-link.bend, link.bend)
    return carried_over(regression, tables.whole, counts.outcome, None).predictor.clip(-link.bend, link.bend)
