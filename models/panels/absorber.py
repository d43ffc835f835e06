"""Weighted least squares on the indicators D of a panel's levels, which are never formed densely.

The largest factor has a diagonal block in DᵀWD. Eliminating it leaves a small system for the others, so an
unbalanced panel takes no iteration. A regression on what the levels leave has the coefficients of one on
the indicators too (Frisch, Waugh and Lovell).
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import csc_array

from doselab.models.arrays import Floats, Ints, Mask
from doselab.models.data.panel import Panel

TIE_BREAK = 1e-10  # settles the constant that two factors share


class LevelFits(NamedTuple):
    """Each level's coefficient, for some variables. A level without rows gets its factor's mean."""

    table: Floats  # (lines, variables)
    line_of: Ints  # (levels,)

    def at(self, levels: Ints) -> Floats:
        """(rows, variables), from the (factors, rows) of a panel."""
        first, *others = self.line_of[levels]
        fitted: Floats = self.table[first]
        for lines in others:
            fitted += self.table[lines]
        return fitted

    def by_level(self, coefficients: Floats | None = None) -> Floats:
        """(levels,): for the one variable, or for that combination of them."""
        return np.asarray(
            (self.table[:, 0] if coefficients is None else self.table @ coefficients)[self.line_of]
        )


class Absorber:
    def __init__(self, panel: Panel, weights: Floats) -> None:
        self.panel, self.weights, self._lines = panel, weights, panel.lines
        (first, *others), (_, self._size, *_), total = (
            self._lines.of_rows,
            self._lines.starts,
            self._lines.starts[-1],
        )
        self._totals = self._sums(np.ones(len(weights)))
        if others:
            rest = _indicators(np.array(others) - self._size, total - self._size, np.ones(len(weights)))
            self._cross = _indicators(first[None], self._size, weights) @ rest.T
            schur = (rest * weights) @ rest.T - self._cross.T @ (
                self._cross / self._totals[: self._size, None]
            )
            self._factor = cho_factor(schur.toarray() + TIE_BREAK * np.diag(self._totals[self._size :]))

    @property
    def freedom(self) -> int:
        """What the levels take beyond a constant."""
        return int(self._lines.starts[-1] - len(self._lines.of_rows))

    def leverages(self, clusters: Ints | None = None) -> Floats:
        """(rows,): about how much of its own residual a row's levels take up.

        With `clusters`, a level within one is left out. It takes nothing from that cluster's score.
        """
        left = np.ones(len(self.weights))
        for lines in self._lines.of_rows:
            shares = self.weights / self._totals[lines]
            if clusters is not None:
                one_cluster = np.zeros(len(self._totals), int)
                one_cluster[lines] = clusters
                shares *= np.bincount(lines, clusters != one_cluster[lines])[lines] > 0
            left *= 1 - shares
        return 1 - left

    def information(self) -> Floats:
        """(levels,): the weight behind each."""
        return np.append(self._totals, np.zeros(len(self._lines.of_rows)))[self._lines.of_levels]

    def fit(self, batches: Iterable[tuple[Ints, Floats]], centred: Mask | bool = True) -> LevelFits:
        """To variables that come as some rows and their (variables, rows). `centred` ones keep their mean."""
        sums = None
        for rows, values in batches:
            lines, places = np.unique(self._lines.of_rows[:, rows], return_inverse=True)
            sums = np.zeros((len(self._totals), len(values))) if sums is None else sums
            sums[lines] += _indicators(places, len(lines), self.weights[rows]) @ values.T
        assert sums is not None
        return self._solve(sums, centred)

    def levels_of(self, values: Floats, centred: bool = True) -> LevelFits:
        """For (rows,) or (variables, rows)."""
        return self._solve(np.column_stack([*map(self._sums, np.atleast_2d(values))]), centred)

    def within(self, values: Floats, centred: bool = True) -> Floats:
        """What the levels leave of (rows,) or (variables, rows)."""
        return values - self.levels_of(values, centred).at(self.panel.levels).T.reshape(values.shape)

    def _sums(self, values: Floats) -> Floats:
        weighted, size = self.weights * values, self._lines.starts[-1]
        return np.asarray(sum(np.bincount(lines, weighted, size) for lines in self._lines.of_rows))

    def _solve(self, sums: Floats, centred: Mask | bool) -> LevelFits:
        first, rest, totals = sums[: self._size], sums[self._size :], self._totals[: self._size, None]
        mean = first.sum(axis=0) / totals.sum()
        first /= totals
        if len(rest):
            rest[:] = cho_solve(self._factor, rest - self._cross.T @ first)
            first -= self._cross @ rest / totals
        first -= centred * mean
        factors = np.split(np.arange(len(sums)), self._lines.starts[1:-1])
        means = [self._totals[own] @ sums[own[0] : own[-1] + 1] / totals.sum() for own in factors]
        return LevelFits(np.vstack([sums, *means]), self._lines.of_levels)


def _indicators(lines: Ints, count: int, weights: Floats) -> Any:
    """(count, rows), with each row's weight on its line of each factor."""
    factors, rows = lines.shape
    entries = np.repeat(weights, factors), lines.T.ravel(), np.arange(0, lines.size + 1, factors)
    return csc_array(entries, shape=(count, rows))


def within_levels(panel: Panel | None, weights: Floats) -> Callable[[Floats], Floats]:
    """What the levels leave of (rows,) or (rows, variables). One that they determine becomes exactly 0."""
    if panel is None:
        return lambda values: values
    absorber = Absorber(panel, weights)

    def within(values: Floats) -> Floats:
        left = absorber.within(values.T, centred=False).T if values.size else values
        return np.asarray(left * (left.std(axis=0) > 1e-6 * values.std(axis=0)))

    return within
