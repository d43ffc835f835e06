"""The covariate columns that terms are made from: the user's own, tamed copies, and learned ones."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import ndtr

from doselab.models.arrays import Floats, Ints, centre_and_scale
from doselab.models.data.sample import Sample

Recipe = Callable[[Floats], Floats]

CONSTANT = 0
TAMING_GAIN = 0.08  # in log-likelihood per row, for a transform to count as nearer to normal
REACH = 0.15  # of a column's range; a new row further outside it counts as lying there
GLANCE_ROWS = 5000  # enough to judge a column's shape


class Sources:
    """Standardised columns, stored as the lines of a matrix. Line 0 is the constant."""

    def __init__(self, sample: Sample) -> None:
        design, self._weights = sample.design, sample.weights
        self._centre, self._scale = centre_and_scale(design, sample.weights)
        low, high = design.min(axis=0), design.max(axis=0)
        self._limits = low - REACH * (high - low), high + REACH * (high - low)
        self._recipes: list[tuple[Recipe, float, float]] = []
        self.expected_dose: list[int] = []
        self.training = list(self(sample))
        self.levels = [len(np.unique(glance(values))) for values in self.training]
        self.given = [int(line) for line in 1 + np.flatnonzero(high > low)]
        self.tamed = {line: self._tame(line) for line in self.given}

    def __call__(self, rows: Sample) -> Floats:
        width = 1 + len(self._centre)
        values = np.ones((width + len(self._recipes), len(rows)))
        for line, column in enumerate(rows.design.T):
            bounded = np.clip(column, self._limits[0][line], self._limits[1][line])
            values[line + 1] = (bounded - self._centre[line]) / self._scale[line]
        for line, (recipe, centre, scale) in enumerate(self._recipes, start=width):
            values[line] = (recipe(values) - centre) / scale
        return values

    def on(self, rows: Ints | slice) -> Floats:
        """The matrix for these of the training rows."""
        return np.array([values[rows] for values in self.training])

    def add(self, recipe: Recipe, training: Floats, standardise: bool = True) -> int:
        """Append a source: how to make it from the earlier ones, and its values on the training rows."""
        centre, scale = centre_and_scale(training, self._weights) if standardise else (0.0, 1.0)
        self._recipes.append((recipe, centre, scale))
        self.training.append((training - centre) / scale)
        self.levels.append(len(np.unique(glance(training))))
        return len(self.training) - 1

    def derive(self, line: int, function: Recipe, standardise: bool = True) -> int:
        """Append a function of one source."""
        return self.add(partial(of_lines, function, line), function(self.training[line]), standardise)

    def _tame(self, line: int) -> int:
        taming = Taming.choose(self.training[line], -self._centre[line - 1] / self._scale[line - 1])
        if taming is None:
            return line
        # What is still extreme is cut off, since squares and products would blow it up again.
        low, high = np.quantile(taming(self.training[line]), [0.001, 0.999])
        return self.derive(line, partial(_bounded, taming, low, high))


class Taming:
    """asinh((x − origin) / width): like x near the origin, and like its logarithm far from it."""

    def __init__(self, origin: float, width: float) -> None:
        self.origin, self.width = origin, width

    @classmethod
    def choose(cls, column: Floats, zero: float = 0.0) -> "Taming | None":
        """The transform that makes a skewed or heavy-tailed column roundest, if any helps."""
        values = glance(column)
        if len(np.unique(values)) <= 3:
            return None
        low, quartile, median, upper, high = np.quantile(values, [0, 0.25, 0.5, 0.75, 1])
        spread = upper - quartile or np.abs(values - median).mean()
        candidates = [cls(median, spread), cls(low, spread / 4), cls(low, spread), cls(high, spread / 4)]
        if column.min() - zero > 1e-9 * spread:
            candidates.append(cls(zero, (low - zero) / 2))
        gains = [np.log(t.slope(values)).mean() + np.log(values.std() / t(values).std()) for t in candidates]
        return candidates[int(np.argmax(gains))] if max(gains) > TAMING_GAIN else None

    def __call__(self, values: Floats) -> Floats:
        return np.asarray(np.arcsinh((values - self.origin) / self.width))

    def slope(self, values: Floats) -> Floats:
        return np.asarray(1 / np.hypot(values - self.origin, self.width))


def _bounded(function: Recipe, low: float, high: float, values: Floats) -> Floats:
    return function(values).clip(low, high)


def of_lines(function: Recipe, lines: int | list[int], values: Floats) -> Floats:
    return function(values[lines].T)


def glance(values: Floats) -> Floats:
    return values[:: 1 + len(values) // GLANCE_ROWS]


def squash(values: Floats) -> Floats:
    """Standardised values between 0 and 1, with more room for the middle than for the tails."""
    return np.asarray(ndtr(values / 1.4))
