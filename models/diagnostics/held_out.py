"""The folds that every run on the same data shares, whatever its settings."""

from dataclasses import dataclass, replace

import numpy as np

from doselab.models.analysis import Analysis
from doselab.models.arrays import Ints, child_seed
from doselab.models.data.sample import Sample
from doselab.models.diagnostics.digest import canonical_rows, data_digest
from doselab.models.estimators.problem import Problem
from doselab.models.panels.usual_doses import panel_of
from doselab.models.runtime.caching import weak_cache

FOLDS = 5
BLOCKS = 20
MAX_ROWS = 25_000


@dataclass(frozen=True, eq=False)
class Partition:
    """Whole clusters dealt into blocks, and blocks into folds. It applies to any part of the data."""

    seed: int
    blocks: int
    block_of_cluster: Ints

    def block_of(self, rows: Sample) -> Ints:
        return self.block_of_cluster[rows.fold_units]

    def fold_of(self, rows: Sample) -> Ints:
        return self.block_of(rows) % FOLDS

    @property
    def folds(self) -> range:
        return range(min(FOLDS, self.blocks))

    def thin(self, sample: Sample) -> Sample:
        """At most `MAX_ROWS` rows. Neither they nor their order depend on the order they came in."""
        order = canonical_rows(sample)
        if len(order) > MAX_ROWS:
            rng, panel = np.random.default_rng(self.seed), sample.panel or panel_of(sample)
            some = (
                panel.take(order).some_rows(MAX_ROWS, rng)
                if panel
                else rng.choice(len(order), MAX_ROWS, False)
            )
            order = order[np.sort(some)]
        return sample.take(order)


@weak_cache
def partition(data: Sample) -> Partition:
    seed = child_seed(int(data_digest(data), 16), "folds")
    codes, first_row = np.unique(data.fold_units[canonical_rows(data)], return_index=True)
    dealt = np.random.default_rng(seed).permutation(codes[np.argsort(first_row)])
    block_of_cluster = np.zeros(codes[-1] + 1, int)
    block_of_cluster[dealt] = np.arange(len(dealt)) % BLOCKS
    return Partition(seed, min(BLOCKS, len(dealt)), block_of_cluster)


@weak_cache
def fold_problems(analysis: Analysis) -> list[tuple[Problem, Sample]]:
    """For each fold, the run's own problem without that fold, and the run's observed rows in it."""
    parts = partition(analysis.data)
    rows, problem = parts.thin(analysis.rows), replace(analysis.problem, population=None)
    folds = parts.fold_of(rows)
    return [
        (problem.on(rows.take(folds != k), problem.seed), rows.take((folds == k) & rows.observed))
        for k in parts.folds
    ]


def held_out(analysis: Analysis) -> list[tuple[Problem, Sample]]:
    """Problems, each with rows that it never saw: the test rows of a split, or else the folds."""
    if analysis.test is not None:
        return [(analysis.problem, analysis.test.at_most(MAX_ROWS, analysis.settings.seed))]
    return [(problem, rows) for problem, rows in fold_problems(analysis) if len(rows)]
