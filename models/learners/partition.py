"""A small regression tree, as the rules of its leaves."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from doselab.models.arrays import Floats
from doselab.models.learners.outcome.recipes import Rule


def partition(x: Floats, targets: Floats, *, leaves: int, least_rows: int, gain: float = 0.0) -> list[Rule]:
    """`x` is (inputs, rows), and `targets` (rows, targets). A split must take `gain` off the sum of squares.

    There are no rules when no split does.
    """
    if not len(x):
        return []
    from sklearn.tree import DecisionTreeRegressor

    tree = DecisionTreeRegressor(
        max_leaf_nodes=leaves,
        min_samples_leaf=least_rows,
        min_impurity_decrease=gain / np.size(targets),
        random_state=0,
    )
    return [rule for rule in _leaves(tree.fit(x.T, targets).tree_, 0, ()) if rule]


def _leaves(tree: Any, node: int, path: Rule) -> Iterator[Rule]:
    if tree.children_left[node] < 0:
        yield path
        return
    for child, above in ((tree.children_left[node], False), (tree.children_right[node], True)):
        yield from _leaves(
            tree, child, (*path, (int(tree.feature[node]), float(tree.threshold[node]), above))
        )
