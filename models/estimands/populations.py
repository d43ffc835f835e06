"""The curve of other covariate rows."""

from dataclasses import replace

import numpy as np

from doselab.models.analysis import Result, with_earlier
from doselab.models.arrays import Floats, child_seed
from doselab.models.constants import SPLIT_EVIDENCE
from doselab.models.data.sample import Sample
from doselab.models.errors import InputError
from doselab.models.estimators.base import Fit
from doselab.models.estimators.dr import read_curve
from doselab.models.estimators.dr.subgroups import Members, Subgroup, subgroup_fits
from doselab.models.estimators.dr.surface import InfluenceSurface
from doselab.models.inference.bands import make_curve
from doselab.models.inference.pooling import pooled, with_wild_rows
from doselab.models.learners.outcome.features import FeatureTable
from doselab.models.learners.outcome.recipes import by_rule, holds
from doselab.models.learners.partition import partition
from doselab.models.missing.imputation import fill_population
from doselab.models.panels.usual_doses import like

COMPARED_ROWS = 20_000
LEAVES, LEAF_ROWS = 12, 50


def for_population(result: Result, population: Sample) -> Result:
    """`dr` reads it from its surfaces. The estimators that keep none are fitted again."""
    if result.estimator.adjusts_by != "model":
        raise InputError(f"{result.name!r} has no outcome model to carry to other rows. Use 'dr'.")
    if not result.fit.surfaces:
        return result.analysis.for_population(population).fit([result.name])[0]
    *earlier, last = (_read_from_surfaces(each, population) for each in result.by_horizon)
    return with_earlier(last, earlier)


def _read_from_surfaces(result: Result, population: Sample) -> Result:
    analysis = result.analysis.for_population(population)
    problem, fits = analysis.problem, []
    for imputation, surface in enumerate(result.fit.surfaces):
        seed = child_seed(problem.seed, "gaps", imputation)
        rows = surface.posterior.sample
        fits.append(_carried(surface, fill_population(like(population, rows.panel), rows, seed), seed))
        surface.forget()
    fit = with_wild_rows(pooled(fits), analysis.sample, problem.nodes)
    curve = make_curve(problem, fit, analysis.support, analysis.settings.level)
    return replace(result, fit=fit, curve=curve, analysis=analysis)


def _carried(fit: InfluenceSurface, population: Sample, seed: int) -> Fit:
    """The fitted rows that resemble the population check its curve, as a group's rows check the group's."""
    emphasis, table = _density_ratios(fit.posterior.sample, population, seed), FeatureTable(population)
    if emphasis is None:
        return read_curve(fit.over(table))
    rows = np.flatnonzero(emphasis)
    group = Subgroup(
        fit, Members(rows, fit.posterior.model.table.take(rows), emphasis[rows] / emphasis.max()), table
    )
    values = fit.surface.link.in_outcome_units(group.values)
    return subgroup_fits(fit, [(values, {group: np.eye(len(values))})])[0]


def _density_ratios(sample: Sample, population: Sample, seed: int) -> Floats | None:
    """At the sample's rows, by a tree that tells the two apart. None if they differ only by chance."""
    own, other = (each.at_most(COMPARED_ROWS, seed) for each in (sample, population))
    x, is_other = np.vstack([own.design, other.design]).T, np.repeat([0.0, 1.0], [len(own), len(other)])
    rules = partition(
        x,
        is_other / is_other.std(),
        leaves=LEAVES,
        least_rows=min(LEAF_ROWS, len(is_other) // 4),
        gain=SPLIT_EVIDENCE,
    )
    if not rules:
        return None
    fitted, wanted = ([each.weights @ holds(rule, each.design.T) for rule in rules] for each in (own, other))
    # A leaf with hardly any fitted rows must not hand them all the weight.
    ratios = by_rule(rules, np.divide(wanted, np.maximum(fitted, LEAF_ROWS)), sample.design.T)
    return ratios if ratios.any() else None
