"""Rules: indicators of one to three thresholds, for the steps that waves blur (Friedman and Popescu 2008)."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from doselab.models.arrays import Floats, Ints
from doselab.models.constants import CONDITION_EVIDENCE
from doselab.models.learners.outcome.features import Feature
from doselab.models.learners.outcome.recipes import Rule, holds
from doselab.models.learners.outcome.regression import Evidence, Regression
from doselab.models.learners.trees import grow

TREES = 10
MOST_RULES = 12


def find_rules(regression: Regression, inputs: Sequence[Feature]) -> list[Feature]:
    """Boosted trees propose them, and those that add beyond chance to the regression are kept.

    The trees also see what the waves have fitted, since a blurred step leaves little in the residuals.
    """
    if not inputs:
        return []
    table = regression.table
    x, waves = table.matrix(inputs), regression.coefficients_of(lambda b: b.is_baseline and bool(b.band))
    target = regression.residuals + regression.design.times(waves)
    trees = grow(x.T, target, regression.weights, TREES)
    rules = list(dict.fromkeys(rule for tree in trees for rule in _rules_of(tree, ())))
    if not rules:
        return []

    def indicators(rows: Ints) -> Floats:
        values = np.array([holds(rule, part) for part in [x[:, rows]] for rule in rules])
        return np.asarray(values - values.mean(axis=1, keepdims=True))

    found = []
    needed = CONDITION_EVIDENCE * np.array([len(rule) for rule in rules])
    for rule in (rules[position] for position in _forward_selection(regression.evidence(indicators), needed)):
        renumbered = tuple((position, *condition[1:]) for position, condition in enumerate(rule))
        found.append(table.derive(partial(holds, renumbered), [inputs[condition[0]] for condition in rule]))
    return found


def _rules_of(node: dict[str, Any], path: Rule) -> Iterator[Rule]:
    """Each split alone, with its parent's, and with the two above it."""
    if "split_feature" not in node:
        return
    for child, above in (("left_child", False), ("right_child", True)):
        longer = (*path, (node["split_feature"], node["threshold"], above))
        for length in range(1 if above else 2, min(len(longer), 3) + 1):
            yield tuple(sorted(longer[-length:]))
        yield from _rules_of(node[child], longer)


def _forward_selection(evidence: Evidence, needed: Floats) -> list[int]:
    """In turn, the candidate whose z² = score² / information most exceeds its need, given those before."""
    (information, score), chosen = evidence, list[int]()
    least = 1e-3 * np.diag(information) + 1e-6
    while len(chosen) < MOST_RULES:
        squares = np.where(
            np.diag(information) > least, score**2 / np.maximum(np.diag(information), least), 0
        )
        if (squares - needed)[best := int((squares - needed).argmax())] < 0:
            break
        chosen.append(best)
        shares = information[best] / information[best, best]
        information, score = information - np.outer(shares, information[best]), score - shares * score[best]
    return chosen
