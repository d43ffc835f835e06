"""The user's covariates as features: as given, with a long tail tamed, and as logarithms."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from doselab.models.arrays import Floats, glance
from doselab.models.constants import REACH, TAMING_GAIN
from doselab.models.data.anonymity import LEAST_ROWS, outer_range, pooled_values
from doselab.models.learners.outcome import recipes
from doselab.models.learners.outcome.features import Feature, FeatureTable


@dataclass(frozen=True)
class Taming:
    """asinh((x − origin) / width): like x near the origin, and like its logarithm far from it."""

    origin: float
    width: float

    @classmethod
    def choose(cls, column: Floats, zero: float = 0.0) -> Self | None:
        """The transform that makes a skewed or heavy-tailed column roundest, if any helps."""
        values = glance(column)
        if len(np.unique(values)) <= 3:
            return None
        low, quartile, median, upper, high = np.quantile(pooled_values(values), [0, 0.25, 0.5, 0.75, 1])
        spread = upper - quartile or np.abs(values - median).mean()
        candidates = [cls(median, spread), cls(low, spread / 4), cls(low, spread), cls(high, spread / 4)]
        if column.min() - zero > 1e-9 * spread:
            candidates.append(cls(zero, (low - zero) / 2))
        gains = [np.log(t.slope(values)).mean() + np.log(values.std() / t(values).std()) for t in candidates]
        return candidates[int(np.argmax(gains))] if max(gains) > TAMING_GAIN else None

    def __call__(self, values: Floats) -> Floats:
        return recipes.taming(self.origin, self.width, values)

    def slope(self, values: Floats) -> Floats:
        return np.asarray(1 / np.hypot(values - self.origin, self.width))


@dataclass(frozen=True, eq=False)
class Covariates:
    columns: list[Feature]  # one for each column of `Sample.design`
    given: dict[Feature, Feature]  # each column that varies, by its tamed copy; that may be the column itself

    @classmethod
    def of(cls, table: FeatureTable) -> Self:
        design = table.sample.design
        low, high = np.array([outer_range(column) for column in design.T]).reshape(-1, 2).T
        limits = zip(low - REACH * (high - low), high + REACH * (high - low), strict=True)
        columns = [table.derive(partial(recipes.bounded, *ends), j) for j, ends in enumerate(limits)]
        return cls(columns, {tamed(table, columns[j]): columns[j] for j in np.flatnonzero(high > low)})

    @property
    def tamed(self) -> list[Feature]:
        return list(self.given)


def tamed(table: FeatureTable, feature: Feature) -> Feature:
    taming = Taming.choose(table[feature], -feature.centre / feature.scale)
    if taming is None:
        return feature
    # What is still extreme is cut off, since squares and products would blow it up again.
    low, high = _extremes(taming(table[feature]))
    return table.derive(partial(recipes.tamed, taming.origin, taming.width, low, high), [feature])


def logarithm(table: FeatureTable, column: Feature) -> Feature | None:
    """Of a positive column that spans enough for its logarithm to bend."""
    values = column.centre + column.scale * table[column]
    low, high = _extremes(values)
    if column.levels <= 3 or values.min() <= 1e-9 * column.scale or high < 2 * low:
        return None
    return table.derive(partial(recipes.logarithm, column.centre, column.scale, low), [column])


def _extremes(values: Floats) -> Floats:
    """The outer thousandths begin here. In a small sample those would be single rows, and nothing is cut."""
    if len(values) < 1000 * LEAST_ROWS:
        return np.array(outer_range(values))
    return np.asarray(np.quantile(values, [0.001, 0.999]))
