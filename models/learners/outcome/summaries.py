"""New sources, learned from a regression so far."""

from functools import partial

import numpy as np

from doselab.models.arrays import Floats, centre_and_scale
from doselab.models.data.folds import CHUNK_ROWS
from doselab.models.densities.likelihood import maximise
from doselab.models.learners.outcome.regression import Regression
from doselab.models.learners.outcome.screening import leading
from doselab.models.learners.outcome.sources import Taming, of_lines
from doselab.models.learners.outcome.terms import Block, Term, Terms
from doselab.models.learners.trees import cross_fit

TREE_COVARIATES = 48
GPS_PIECES = 6
MODIFIER_EVIDENCE = 15.0  # the fall in deviance that the leading interaction must be worth


def index(regression: Regression) -> list[int]:
    """The covariates' main effect as one source, unless there is none."""
    terms = regression.terms
    return _combination(regression, regression.coefficients * ((terms.dose == 0) & ~terms.dose_only))


def trees(regression: Regression) -> list[int]:
    """Boosted trees for the residuals as one source, out of fold on the tuning rows, if they help."""
    inputs, lines = regression.inputs, leading(regression, TREE_COVARIATES)
    fitted, out_of_fold = cross_fit(
        inputs.values[lines].T, regression.residuals, regression.weights, inputs.folds
    )
    if not fitted.count:
        return []
    training: Floats = np.empty(len(inputs.sample))
    if len(training) > len(inputs.rows):
        training = fitted(np.column_stack([inputs.sources.training[line] for line in lines]))
    training[inputs.positions] = out_of_fold
    return [inputs.sources.add(partial(of_lines, fitted, lines), training)]


def leading_interaction(regression: Regression) -> tuple[int, list[int]] | None:
    """The product φ(t)·h(x) nearest to all the dose's interactions: φ as a dose column, h as a source."""
    inputs, terms = regression.inputs, regression.terms
    mixed = regression.coefficients * ((terms.dose > 0) & ~terms.dose_only)
    loadings = ((terms.dose == np.arange(inputs.table.shape[1])[:, None]) * mixed) @ regression.parts
    root = np.sqrt(inputs.scale.shares)[:, None]
    surface = inputs.table @ (loadings - loadings.mean(axis=1, keepdims=True))
    scaled = surface * root * np.sqrt(regression.weights)
    sizes, directions = np.linalg.eigh(scaled @ scaled.T)
    if sizes[-1] < MODIFIER_EVIDENCE * regression.tuned.prior.noise:
        return None
    by_column = (directions[:, -1:] * root).T @ inputs.table
    shape = inputs.scale.standardise(surface @ (scaled.T @ directions[:, -1] * np.sqrt(regression.weights)))
    return inputs.add_dose_function(shape), _combination(regression, mixed * by_column[0, terms.dose])


def gps(dose: Regression, expected: int, taming: Taming | None) -> Block:
    """The GPS as a regressor (Hirano and Imbens 2004), from the expected dose and the residuals' density.

    It is written as a short sum of products of a function of the dose and one of the expected dose.
    """
    inputs, nodes = dose.inputs, dose.inputs.scale.nodes
    centre, scale = centre_and_scale(dose.predictor, dose.rows.weights)
    marks = np.unique(np.quantile(inputs.values[expected], np.linspace(0, 1, 60)))
    errors = dose.link.standardise(taming(nodes) if taming else nodes)[:, None] - (centre + scale * marks)
    table = _smooth_density(dose.residuals, dose.rows.weights, errors)
    if taming:
        table *= taming.slope(np.maximum(nodes, inputs.scale.quantiles(0.02)))[:, None]
    table /= np.sqrt(inputs.scale.shares @ (table**2).mean(axis=1)) + 1e-300
    pieces = np.linalg.svd(table * np.sqrt(inputs.scale.shares)[:, None], full_matrices=False)[2][:GPS_PIECES]
    terms = []
    for piece in pieces:
        line = inputs.sources.derive(expected, partial(_interpolate, marks, piece), standardise=False)
        terms.append(Term((line, 0), dose=inputs.add_dose_function(table @ piece)))
    return Block("gps", tuple(terms), summed=True)


def _interpolate(marks: Floats, heights: Floats, values: Floats) -> Floats:
    return np.asarray(np.interp(values, marks, heights))


def _smooth_density(residuals: Floats, weights: Floats, at: Floats) -> Floats:
    """Up to a constant, by a Poisson regression on the histogram (Lindsey's method). A kernel's wiggles would
    pass for features of the curve."""
    spread = residuals.std() + 1e-12
    counts, edges = np.histogram(residuals / spread, 120, (-9, 9), weights=weights)
    middles = (edges[1:] + edges[:-1]) / 2
    basis = np.column_stack(
        [middles**0, middles, middles**2 / 4, *(np.hypot(1, middles - c) for c in (-1.5, 0, 1.5))]
    )

    def likelihood(index: Floats, _: float) -> tuple[Floats, Floats, Floats]:
        return counts * index - np.exp(index), counts - np.exp(index), 0 * index

    start = np.array([np.log(counts.max() + 1), 0, -2, 0, 0, 0, 0])
    fitted = maximise(likelihood, basis, np.ones(len(counts)), np.full(6, 1e-5), start)[:-1]
    return np.asarray(np.exp(np.interp(at / spread, middles, basis @ fitted, -np.inf, -np.inf)))


def _combination(regression: Regression, coefficients: Floats) -> list[int]:
    if not (chosen := coefficients != 0).any():
        return []
    recipe = partial(_weighted_sum, regression.terms.select(chosen), coefficients[chosen])
    sources, starts = regression.inputs.sources, range(0, len(regression.inputs.sample), CHUNK_ROWS)
    return [
        sources.add(recipe, np.concatenate([recipe(sources.on(slice(at, at + CHUNK_ROWS))) for at in starts]))
    ]


def _weighted_sum(terms: Terms, coefficients: Floats, values: Floats) -> Floats:
    pieces = np.array_split(values, 1 + values.shape[1] // (CHUNK_ROWS + 1), axis=1)
    return np.concatenate([coefficients @ terms.parts(piece) for piece in pieces])
