"""Find the outcome model's terms on the tuning rows, then fit them on all the rows."""

from functools import reduce
from operator import add

import numpy as np
from threadpoolctl import threadpool_limits

from doselab.models.arrays import Floats, Ints
from doselab.models.data.folds import cluster_chunks
from doselab.models.data.nodes import make_nodes
from doselab.models.data.sample import Sample
from doselab.models.learners.outcome.dose_scale import DoseScale
from doselab.models.learners.outcome.inputs import Inputs
from doselab.models.learners.outcome.model import OutcomeModel
from doselab.models.learners.outcome.regression import Regression
from doselab.models.learners.outcome.ridge import Squares, Tuned, tune
from doselab.models.learners.outcome.rounds import flexible_rounds, linear_rounds
from doselab.models.learners.outcome.spread import Spread


def fit_outcome(
    sample: Sample, seed: int, nodes: Floats | None = None, flexible: bool = True
) -> OutcomeModel:
    """A model that is not `flexible` is linear in the covariates."""
    inputs = Inputs(sample, DoseScale(make_nodes(sample) if nodes is None else nodes, sample), seed)
    # NumPy and SciPy each keep a pool of threads, and the two fight over the many small solves.
    with threadpool_limits(1, "blas"):
        regression, spread = flexible_rounds(inputs) if flexible else linear_rounds(inputs)
    tuned, precision = regression.tuned, regression.precision
    if len(sample) > len(inputs.rows):
        tuned, precision = _on_all_rows(regression, spread)
    return OutcomeModel(
        scale=inputs.scale,
        table=inputs.table,
        sources=inputs.sources,
        terms=regression.terms.select(tuned.used[regression.terms.owner]),
        link=regression.link,
        coefficients=tuned.coefficients[tuned.used],
        variances=tuned.prior.variances[tuned.used],
        noise=tuned.prior.noise,
        correlation=regression.correlation,
        precision=precision,
    )


def _on_all_rows(regression: Regression, spread: Spread | None) -> tuple[Tuned, Floats]:
    inputs, link, terms, tuned = regression.inputs, regression.link, regression.terms, regression.tuned
    sample, precision = inputs.sample, np.ones(len(inputs.sample))

    def squares(rows: Ints) -> Squares:
        sources, dose_values = inputs.sources.on(rows), inputs.scale.at(sample.dose[rows], inputs.table)
        regressors = terms.regressors(terms.parts(sources), dose_values)
        predictor = tuned.coefficients @ regressors
        if spread:
            precision[rows] = spread.precision(sources, predictor, dose_values)
        root = np.sqrt(sample.weights[rows] * precision[rows] * link.slope(predictor))
        regressors *= root
        return Squares.of(
            regressors, link.working_response(predictor, link.standardise(sample.outcome[rows])) * root
        )

    # Whole clusters are more alike than the parts of them that the tuning rows hold.
    growth = len(sample) / sample.cluster_count / (len(inputs.rows) / inputs.rows.cluster_count)
    inflation = regression.inflation(growth)
    for _ in range(min(link.steps, 2)):
        tuned = tune(
            reduce(add, map(squares, cluster_chunks(sample))), tuned.prior, inflation, 8, link.fixes_noise
        )
    return tuned, precision
