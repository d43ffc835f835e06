"""Small trees as look-up tables, which predict many rows several times faster than LightGBM does.

The answers to a tree's seven questions are the bits of a number, and that number's entry is the leaf's value.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from doselab.models.arrays import Floats, Mask

MAX_LEAVES = 8
BLOCK_ROWS = 32_768
_ANSWERS = np.arange(2 ** (MAX_LEAVES - 1))


@dataclass(frozen=True, eq=False)
class TreeTable:
    questions: list[tuple[int, np.float32]]  # is this column above this value? The first is the highest bit.
    values: Floats  # (128,): the leaf's value, by the answers

    @classmethod
    def of(cls, structure: dict[str, Any]) -> Self:
        """From a tree of `Booster.dump_model`, which splits on numbers that are never missing."""
        questions: list[tuple[int, np.float32]] = []
        values = np.empty(len(_ANSWERS))

        def walk(node: dict[str, Any], reached: Mask) -> None:
            if "leaf_value" in node:
                values[reached] = node["leaf_value"]
                return
            above = (_ANSWERS >> len(questions)) % 2 == 1
            questions.append((node["split_feature"], _rounded_down(node["threshold"])))
            walk(node["left_child"], reached & ~above)
            walk(node["right_child"], reached & above)

        walk(structure, _ANSWERS >= 0)
        return cls(questions[::-1], values)


def predict(trees: list[TreeTable], inputs: Floats) -> Floats:
    """(rows,): the sum of the trees, with `inputs` of shape (rows, columns) rounded to single precision."""
    total, used = np.zeros(len(inputs)), sorted({at for tree in trees for at, _ in tree.questions})
    for start in range(0, len(inputs), BLOCK_ROWS):
        block, sums = inputs[start : start + BLOCK_ROWS], total[start : start + BLOCK_ROWS]
        columns = dict(zip(used, np.ascontiguousarray(block.T[used], np.float32), strict=True))
        for tree in trees:
            answers = np.zeros(len(block), np.uint8)
            for at, threshold in tree.questions:
                answers += answers
                answers += (columns[at] > threshold).view(np.uint8)
            sums += tree.values.take(answers)
    return total


def _rounded_down(threshold: float) -> np.float32:
    nearest = np.float32(threshold)
    return nearest if float(nearest) <= threshold else np.nextafter(nearest, np.float32(-np.inf))
