"""Which units and periods the rows belong to, where each of those has a level of its own."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from doselab.models.arrays import Floats, Ints, Mask

ROWS_A_UNIT = 20  # a part of a long panel keeps this many, and so has more units


class Lines(NamedTuple):
    """The levels that some rows have, numbered anew. The factor with the most comes first."""

    of_rows: Ints  # (factors, rows)
    of_levels: Ints  # a level that no row has gets a line after the others, one for each factor
    starts: Ints  # of each factor, and then the end


@dataclass(frozen=True, eq=False)
class Panel:
    """A factor is a column with fixed effects. Levels are numbered through; each factor's last is unknown."""

    places: tuple[int, ...]  # of the factors, among the covariates
    starts: Ints  # (factors + 1,)
    levels: Ints  # (factors, rows)
    usual_doses: Floats  # (levels,): each one's part in the expected dose, and NaN for the unknown

    def take(self, rows: Ints | Mask | slice) -> Self:
        return replace(self, levels=self.levels[:, rows])

    def for_codes(self, covariates: Floats) -> Self:
        """For other rows, whose factors hold positions in their labels, or NaN."""
        codes = covariates[:, self.places].T
        levels = np.where(np.isnan(codes), self.starts[1:, None] - 1, self.starts[:-1, None] + codes)
        return replace(self, levels=levels.astype(int))

    def with_usual_doses(self, covariates: Floats) -> Floats:
        return self._written(covariates, self.usual_doses[self.levels])

    def with_codes(self, covariates: Floats) -> Floats:
        """As the table was read."""
        return self._written(covariates, self.levels - self.starts[:-1, None])

    def sum_of(self, by_level: Floats) -> Floats:
        """(rows,): over each row's levels."""
        return np.asarray(by_level[self.levels].sum(axis=0))

    @cached_property
    def lines(self) -> Lines:
        present = np.flatnonzero(np.bincount(self.levels.ravel()))
        by_factor = np.split(present, np.searchsorted(present, self.starts[1:-1]))
        order = np.argsort([-len(each) for each in by_factor], kind="stable")
        of_levels = len(present) + np.repeat(np.argsort(order), np.diff(self.starts))
        of_levels[np.concatenate([by_factor[at] for at in order])] = np.arange(len(present))
        starts = np.cumsum([0, *(len(by_factor[at]) for at in order)])
        return Lines(of_levels[self.levels[order]], of_levels, starts)

    def some_rows(self, count: int, rng: np.random.Generator) -> Ints:
        """Whole units of the factor with the most, or a random part of each where they are long."""
        units, size = self.lines.of_rows[0], self.lines.starts[1]
        share = min(count / len(units) * max(len(units) / size / ROWS_A_UNIT, 1), 1)
        order = np.argsort(rng.permutation(size)[units], kind="stable")
        return np.sort(rng.permutation(order[: max(round(share * len(units)), count)])[:count])

    def _written(self, covariates: Floats, values: Floats | Ints) -> Floats:
        written = covariates.copy()
        written[:, self.places] = values.T
        return written
