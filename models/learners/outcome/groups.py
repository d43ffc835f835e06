"""Sources for groups of rows whose doses differ from the others' as a whole.

A level that is shrunk, or a boundary that is smoothed, leaves part of such a group's outcome to the dose.
"""

from functools import partial
from typing import Any

import numpy as np

from doselab.models.arrays import Floats
from doselab.models.learners.outcome.inputs import Inputs
from doselab.models.learners.outcome.sources import of_lines

MANY_LEVELS = 10
HEAP_SHARE = 0.03
LEAST_GROUP_ROWS = 20
PURITY = 0.98


def mean_doses(inputs: Inputs) -> list[int]:
    """Each level's mean dose, for every category of many levels (Mundlak 1978).

    Given that mean, the effect is read from the differences within a level, however much the levels shrink.
    """
    sample, sources, found = inputs.sample, inputs.sources, []
    ends = 1 + np.cumsum([column.width for column in sample.columns], dtype=int)
    for column, values, end in zip(sample.columns, sample.covariates.T, ends, strict=True):
        if column.width + 1 >= MANY_LEVELS:
            codes, lines = values.astype(int), list(range(end - column.width, end))
            totals = np.bincount(codes, sample.weights, column.width + 1)
            means = np.bincount(codes, sample.weights * sample.dose, len(totals)) / np.maximum(totals, 1e-300)
            found.append(sources.add(partial(of_lines, partial(_by_level, means), lines), means[codes]))
    return found


def _by_level(values: Floats, indicators: Floats) -> Floats:
    """A standardised indicator is positive in the rows of its level, and the first level has none."""
    return np.asarray(values[np.where(indicators.max(axis=1) > 0, 1 + indicators.argmax(axis=1), 0)])


def always_one_dose(inputs: Inputs) -> list[int]:
    """An indicator of the rows that always get the commonest dose, if a few splits find them."""
    rows = inputs.rows
    doses, counts = np.unique(rows.dose, return_counts=True)
    if counts.max() < max(HEAP_SHARE * len(rows), LEAST_GROUP_ROWS) or not inputs.sources.given:
        return []
    from sklearn.tree import DecisionTreeClassifier

    lines, on_heap = inputs.sources.given, rows.dose == doses[counts.argmax()]
    tree = DecisionTreeClassifier(max_leaf_nodes=4, min_samples_leaf=LEAST_GROUP_ROWS, random_state=0)
    recipe = partial(_in_pure_leaf, tree.fit(inputs.values[lines].T, on_heap))
    if recipe(inputs.values[lines].T).sum() < on_heap.sum() / 2:
        return []
    training = recipe(np.column_stack([inputs.sources.training[line] for line in lines]))
    return [inputs.sources.add(partial(of_lines, recipe, lines), training)]


def _in_pure_leaf(tree: Any, covariates: Floats) -> Floats:
    return np.asarray(tree.predict_proba(covariates)[:, -1] >= PURITY, float)
