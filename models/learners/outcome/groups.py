"""Features for groups of rows whose doses differ from the others' as a whole.

A level that is shrunk, or a boundary that is smoothed, leaves part of such a group's outcome to the dose.
"""

from functools import partial

import numpy as np

from doselab.models.constants import MANY_LEVELS
from doselab.models.learners.outcome import recipes
from doselab.models.learners.outcome.covariates import Covariates
from doselab.models.learners.outcome.features import Feature, FeatureTable
from doselab.models.learners.partition import partition

HEAP_SHARE = 0.03
LEAST_GROUP_ROWS = 20
PURITY = 0.98


def mean_doses(table: FeatureTable, covariates: Covariates) -> list[Feature]:
    """Each level's mean dose, for every category of many levels (Mundlak 1978).

    Given that mean, the effect is read from the differences within a level, however much the levels shrink.
    """
    sample, found = table.sample, []
    ends = np.cumsum([column.width for column in sample.columns], dtype=int)
    for column, values, end in zip(sample.columns, sample.covariates.T, ends, strict=True):
        if column.width + 1 >= MANY_LEVELS:
            codes = values.astype(int)
            totals = np.bincount(codes, sample.weights, column.width + 1)
            means = np.bincount(codes, sample.weights * sample.dose, len(totals)) / np.maximum(totals, 1e-300)
            found.append(
                table.derive(partial(recipes.by_level, means), covariates.columns[end - column.width : end])
            )
    return found


def always_one_dose(table: FeatureTable, covariates: Covariates) -> list[Feature]:
    """An indicator of the rows that always get the commonest dose, if a few splits find them."""
    rows, inputs = table.sample, list(covariates.given.values())
    doses, counts = np.unique(rows.dose, return_counts=True)
    if counts.max() < max(HEAP_SHARE * len(rows), LEAST_GROUP_ROWS) or not inputs:
        return []
    x, on_heap = table.matrix(inputs), 1.0 * (rows.dose == doses[counts.argmax()])
    leaves = partition(x, on_heap, leaves=4, least_rows=LEAST_GROUP_ROWS)
    pure = [rule for rule in leaves if np.average(on_heap, weights=recipes.holds(rule, x)) >= PURITY]
    recipe = partial(recipes.by_rule, pure, np.ones(len(pure)))
    return [table.derive(recipe, inputs)] if recipe(x).sum() >= on_heap.sum() / 2 else []
