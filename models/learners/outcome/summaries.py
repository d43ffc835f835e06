"""Features and blocks that sum up a regression so far."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from doselab.models.arrays import Floats, centre_and_scale
from doselab.models.constants import MODIFIER_EVIDENCE
from doselab.models.densities.likelihood import maximise
from doselab.models.learners.outcome import recipes
from doselab.models.learners.outcome.covariates import Taming
from doselab.models.learners.outcome.features import Feature, FeatureTable
from doselab.models.learners.outcome.regression import Regression
from doselab.models.learners.outcome.terms import Block, DoseFunction, Group, Term

GPS_RANK = 6
BEND_FREQUENCIES = range(2, 7)


def baseline(regression: Regression) -> list[Feature]:
    """The covariates' main effect as one feature, unless there is none."""
    coefficients = regression.coefficients_of(lambda block: block.is_baseline)
    return _combination(regression, coefficients[regression.design.terms.owner])


def effect(regression: Regression) -> DoseFunction:
    """The shape of the dose's own effect."""
    return DoseFunction(regression.scale.standardise(regression.effect))


def leading_interaction(regression: Regression) -> tuple[DoseFunction, list[Feature]] | None:
    """The product φ(t)·h(x) nearest to all the dose's interactions, as φ and h."""
    terms, scale = regression.design.terms, regression.scale
    mixed, weights = regression.coefficients_of(lambda block: block.is_interaction), regression.weights
    loadings = np.empty((terms.dose_table.shape[1], len(weights)))
    for batch, _ in regression.design:
        loadings[:, batch.rows] = terms.loadings(batch.parts, mixed)
    loadings = (loadings - loadings.mean(axis=1, keepdims=True)) * np.sqrt(weights)
    moments, weighted = loadings @ loadings.T, terms.dose_table * np.sqrt(scale.shares)[:, None]
    sizes, directions = np.linalg.eigh(weighted @ moments @ weighted.T)
    if sizes[-1] < MODIFIER_EVIDENCE * regression.tuned.prior.noise:
        return None
    by_function = directions[:, -1] @ weighted
    shape = DoseFunction(scale.standardise(terms.dose_table @ moments @ by_function))
    return shape, _combination(regression, mixed[terms.owner] * by_function[terms.dose])


def bends(table: FeatureTable, summaries: Iterable[Feature], name: str) -> Iterator[Block]:
    """Curves of fitted values, with the straight line taken out.

    Fitted values hold their own rows' noise. A line in them would displace the terms that they came from.
    """
    for summary in summaries:
        if summary.levels > 3:
            features = []
            for k in BEND_FREQUENCIES:
                wave = recipes.bend(k, 0, table.matrix([summary]))
                slope = np.average(wave * table[summary], weights=table.sample.weights)
                features.append(table.derive(partial(recipes.bend, k, slope), [summary], standardise=False))
            terms = (Term(((f, 0),), scale=2 / k) for f, k in zip(features, BEND_FREQUENCIES, strict=True))
            yield Block(Group(f"curve of the {name}"), tuple(terms))


def gps(dose: Regression, expected: Feature, taming: Taming | None) -> Block:
    """The GPS as a regressor (Hirano and Imbens 2004), from the expected dose and the residuals' density.

    It is written as a short sum of products of a function of the dose and one of the expected dose.
    """
    nodes, shares = dose.scale.nodes, dose.scale.shares
    centre, scale = centre_and_scale(dose.predictor, dose.rows.weights)
    marks = np.unique(np.quantile(dose.table[expected], np.linspace(0, 1, 60)))
    errors = dose.link.standardise(taming(nodes) if taming else nodes)[:, None] - (centre + scale * marks)
    density = _smooth_density(dose.residuals, dose.rows.weights, errors)
    if taming:
        density *= taming.slope(np.maximum(nodes, dose.scale.quantiles(0.02)))[:, None]
    density /= np.sqrt(shares @ (density**2).mean(axis=1)) + 1e-300
    terms = []
    for heights in np.linalg.svd(density * np.sqrt(shares)[:, None], full_matrices=False)[2][:GPS_RANK]:
        feature = dose.table.derive(
            partial(recipes.interpolated, marks, heights), [expected], standardise=False
        )
        terms.append(Term(((feature, 0),), DoseFunction(density @ heights)))
    return Block(Group("gps", always_kept=True), tuple(terms), summed=True)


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


def _combination(regression: Regression, by_term: Floats) -> list[Feature]:
    if not (chosen := by_term != 0).any():
        return []
    terms = regression.design.terms.select(chosen)
    return [regression.table.derive(partial(recipes.weighted_sum, terms, by_term[chosen]), terms.features)]
