"""Which doses a row plausibly gets: those that rows like it really got."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from doselab.models.arrays import Floats, Ints, Mask
from doselab.models.constants import LEAST_TAIL_ROWS, NEAR_SDS, RARE_TAIL, SPLIT_EVIDENCE
from doselab.models.data.anonymity import pooled_values
from doselab.models.data.sample import Sample
from doselab.models.estimands.curve import Curve
from doselab.models.learners.outcome.recipes import Rule, by_rule, holds

SPLIT_ROWS, LEAVES, LEAF_ROWS = 20_000, 16, 50
RANK_CUTS = (0.05, 0.25, 0.75, 0.95)
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


@dataclass(frozen=True, eq=False)
class Plausibility:
    """Rows are alike if they share a stratum of the expected dose, and a leaf of a tree.

    The tree finds the rows whose doses spread more or less than their strata's, as below a hard limit.
    """

    leaves: Sequence[Rule]  # none, where the strata say it all
    allowed: Mask  # (leaves, strata, nodes)
    usual: Floats  # (strata, nodes): the share of the rows that lie nearest to each node

    @classmethod
    def of(cls, sample: Sample, strata: Ints, curve: Curve, draws: float) -> Self:
        """A dose must lie within the central ranks of its leaf, and have rows of its stratum near it.

        `draws` is about how many independent doses there are.
        """
        nodes, rng = curve.nodes, np.random.default_rng(0)
        sizes, order = np.bincount(strata), np.lexsort([rng.random(len(sample)), sample.dose, strata])
        doses = np.split(sample.dose[order], np.cumsum(sizes)[:-1])
        ranks = np.empty(len(sample))
        ranks[order] = np.concatenate([(np.arange(size) + 0.5) / size for size in sizes])
        leaves, limits = _leaves(sample, ranks, draws)
        low, high = limits.T[:, :, None, None]
        below, up_to = (np.array([np.searchsorted(each, nodes, side) for each in doses]) for side in _SIDES)
        least, sizes = np.minimum(LEAST_TAIL_ROWS, sizes / 2)[:, None], sizes[:, None]
        is_central = (up_to >= np.maximum(low * sizes, least)) & (
            sizes - below >= np.maximum((1 - high) * sizes, least)
        )

        usual = np.array([_nearest_counts(curve, pooled_values(each)) for each in doses])
        is_atom = np.isin(nodes, curve.atoms)
        is_near = (np.abs(nodes[:, None] - nodes) <= NEAR_SDS * sample.dose_sd) & ~is_atom & ~is_atom[:, None]
        counts = np.array([_nearest_counts(curve, each) for each in doses])
        is_reached = counts @ (is_near | np.eye(len(nodes), dtype=bool)) >= np.minimum(2, sizes)
        return cls(leaves, is_central & is_reached & curve.supported, usual / sizes)

    def __call__(self, rows: Sample, strata: Ints) -> Mask:
        """(rows, nodes)."""
        leaf = by_rule(self.leaves, np.arange(len(self.leaves), dtype=float), rows.design.T)
        return np.asarray(self.allowed[leaf.astype(int), strata])


def _nearest_counts(curve: Curve, doses: Floats) -> Ints:
    """(nodes,)."""
    around, shares = curve.locate(doses)
    return np.bincount(around[np.arange(len(doses)), shares.argmax(axis=1)], minlength=len(curve.nodes))


def _leaves(sample: Sample, ranks: Floats, draws: float) -> tuple[list[Rule], Floats]:
    """The leaves, and (leaves, 2): the ranks between which each one's rows lie."""
    from doselab.models.learners.partition import partition

    rows = np.random.default_rng(0).permutation(len(sample))[:SPLIT_ROWS]
    x, ranks, shares = sample.design[rows].T, ranks[rows], np.diff([0, *RANK_CUTS, 1])
    # Scaled so that a split's gain is Pearson's χ².
    bins = (np.searchsorted(RANK_CUTS, ranks)[:, None] == np.arange(len(shares))) / np.sqrt(shares)
    gain = 1.5 * SPLIT_EVIDENCE * max(len(rows) / draws, 1)
    leaves = partition(x, bins, leaves=LEAVES, least_rows=LEAF_ROWS, gain=gain)
    parts = [ranks[holds(rule, x) > 0] for rule in leaves] or [ranks]
    return leaves, np.array([np.quantile(part, [RARE_TAIL, 1 - RARE_TAIL]) for part in parts])
