"""Strata of the expected dose: rows that get much the same doses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from doselab.models.arrays import Floats, Ints
from doselab.models.learners.outcome.features import Feature, FeatureTable

_APART = 1e9  # beyond any standardised expected dose


@dataclass(frozen=True, eq=False)
class Strata:
    """Rows that always get one dose have the last stratum to themselves."""

    expected_dose: Sequence[Feature]
    one_dose: Sequence[Feature]
    starts: Floats  # of each stratum but the first

    @classmethod
    def of(
        cls, table: FeatureTable, expected_dose: Sequence[Feature], one_dose: Sequence[Feature], draws: float
    ) -> Self:
        """√n / 2 strata of equal size, for n independent `draws` of the dose."""
        strata = cls(expected_dose, one_dose, np.empty(0))
        keys = strata._keys(table)
        values = np.unique(keys)
        parts = np.array_split(np.sort(keys[keys < _APART]), max(round(draws**0.5 / 2), 1))
        firsts = np.unique([*(part[0] for part in parts if len(part)), *values[values == _APART]])[1:]
        # Halfway between two rows, so that rounding in another batch cannot move either.
        below = values[np.searchsorted(values, firsts) - 1]
        return replace(strata, starts=(below + firsts) / 2)

    def __call__(self, table: FeatureTable) -> Ints:
        return np.searchsorted(self.starts, self._keys(table), "right")

    def __len__(self) -> int:
        return len(self.starts) + 1

    def _keys(self, table: FeatureTable) -> Floats:
        expected = table.matrix(self.expected_dose).sum(axis=0).round(9)
        return np.where((table.matrix(self.one_dose) > 0).any(axis=0), _APART, expected)
