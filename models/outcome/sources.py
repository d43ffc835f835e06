"""The covariate columns that terms are made from: the user's own, tamed copies, and learned ones."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

from doselab.models.arrays import Floats, centre_and_scale
from doselab.models.sample import Sample

Recipe = Callable[[Floats], Floats]  # one new source from the earlier ones

CONSTANT = 0
TAMING_GAIN = 0.08  # in log-likelihood per row, for a transform to count as nearer to normal
REACH = 0.5  # of its range; a new row further out than this counts as lying there


class Sources:
    """Standardised columns, stored as the lines of a matrix. Line 0 is the constant."""

    def __init__(self, sample: Sample) -> None:
        design, self._weights = sample.design, sample.weights
        self._centre, self._scale = centre_and_scale(design, sample.weights)
        low, high = design.min(axis=0), design.max(axis=0)
        self._limits = low - REACH * (high - low), high + REACH * (high - low)
        self._recipes: list[tuple[Recipe, float, float]] = []
        self.training = self(sample)
        self.given = [int(line) for line in 1 + np.flatnonzero(high > low)]
        self.levels = {line: len(np.unique(self.training[line, :5000])) for line in self.given}
        self.tamed = {line: self._tame(line) for line in self.given}

    def __call__(self, rows: Sample) -> Floats:
        width = 1 + len(self._centre)
        values = np.ones((width + len(self._recipes), len(rows)))
        values[1:width] = ((np.clip(rows.design, *self._limits) - self._centre) / self._scale).T
        for line, (recipe, centre, scale) in enumerate(self._recipes, start=width):
            values[line] = (recipe(values) - centre) / scale
        return values

    def add(self, recipe: Recipe, training: Floats | None = None) -> int:
        """Append a source. `training` stands in for the recipe on the training rows, as out-of-fold values do."""
        values = recipe(self.training) if training is None else training
        centre, scale = centre_and_scale(values, self._weights)
        self._recipes.append((recipe, centre, scale))
        self.training = np.vstack([self.training, (values - centre) / scale])
        return len(self.training) - 1

    def _tame(self, line: int) -> int:
        """A skewed or heavy-tailed column's transform to a rounder shape, or else the column itself."""
        if self.levels[line] <= 3:
            return line
        values = self.training[line, :: 1 + self.training.shape[1] // 5000]
        low, quartile, median, upper, high = np.quantile(values, [0, 0.25, 0.5, 0.75, 1])
        spread = upper - quartile or np.abs(values - median).mean() or 1.0
        zero = -self._centre[line - 1] / self._scale[line - 1]
        origins = [(median, spread), (low, spread / 4), (low, spread), (high, spread / 4)]
        if zero < self.training[line].min():
            origins.append((zero, (low - zero) / 2))  # close to the logarithm of a positive column

        def gain(origin: tuple[float, float]) -> float:
            slopes = -0.5 * np.log((values - origin[0]) ** 2 + origin[1] ** 2)
            return float(slopes.mean() + np.log(values.std() / np.arcsinh((values - origin[0]) / origin[1]).std()))

        if not values.std() or gain(best := max(origins, key=gain)) < TAMING_GAIN:
            return line
        tamed = self.add(lambda sources: np.arcsinh((sources[line] - best[0]) / best[1]))
        self.levels[tamed] = self.levels[line]
        return tamed


def wave(values: Floats, frequency: Floats) -> Floats:
    """Cosines along a squashed copy of standardised values, which gives the middle more detail than the tails."""
    return np.asarray(np.cos((np.pi * frequency * values).astype(np.float32)))


def squash(values: Floats) -> Floats:
    return np.asarray(ndtr(values / 1.4))
