"""What the search for terms works on: the tuning rows, and the functions of dose and covariates so far."""

import numpy as np

from doselab.models.arrays import Floats, Ints, child_seed
from doselab.models.data.folds import assign_folds
from doselab.models.data.sample import Sample
from doselab.models.learners.outcome.dictionary import dose_table
from doselab.models.learners.outcome.dose_scale import DoseScale
from doselab.models.learners.outcome.sources import Sources

TUNING_ROWS = 12_000


class Inputs:
    def __init__(self, sample: Sample, scale: DoseScale, seed: int) -> None:
        self.sample, self.scale = sample, scale
        self.sources, self.table = Sources(sample), dose_table(scale)
        order = np.random.default_rng(child_seed(seed, "tuning rows")).permutation(len(sample))
        self.positions: Ints = np.sort(order[:TUNING_ROWS])
        self.rows = sample.take(self.positions)
        self.folds = assign_folds(self.rows, 4, child_seed(seed, "trees"))

    @property
    def values(self) -> Floats:
        """The sources (lines) on the tuning rows."""
        return self.sources.on(self.positions)

    @property
    def dose_values(self) -> Floats:
        return self.scale.at(self.rows.dose, self.table)

    def add_dose_function(self, values: Floats) -> int:
        self.table = np.column_stack([self.table, values])
        return len(self.table.T) - 1
