"""Every function that a feature is made by. A saved model names them, so a name and its arguments are fixed.

Each takes plain values, and last its inputs: one column, or an array of shape (inputs, rows).
"""

from collections.abc import Sequence

import numpy as np

from doselab.models.arrays import Floats
from doselab.models.learners.outcome.terms import Terms, cosines, squash

Condition = tuple[int, float, bool]  # an input's position, a threshold, and whether the input is above it
Rule = tuple[Condition, ...]


def bounded(low: float, high: float, column: Floats) -> Floats:
    return column.clip(low, high)


def taming(origin: float, width: float, values: Floats) -> Floats:
    return np.asarray(np.arcsinh((values - origin) / width))


def tamed(origin: float, width: float, low: float, high: float, x: Floats) -> Floats:
    return taming(origin, width, x[0]).clip(low, high)


def logarithm(centre: float, scale: float, least: float, x: Floats) -> Floats:
    return np.asarray(np.log(np.maximum(centre + scale * x[0], least)))


def by_level(values: Floats, indicators: Floats) -> Floats:
    """A standardised indicator is positive in the rows of its level, and the first level has none."""
    return np.asarray(values[np.where(indicators.max(axis=0) > 0, 1 + indicators.argmax(axis=0), 0)])


def holds(rule: Rule, x: Floats) -> Floats:
    return np.asarray(np.logical_and.reduce([(x[at] > cut) == above for at, cut, above in rule]), float)


def by_rule(rules: Sequence[Rule], values: Floats, x: Floats) -> Floats:
    """The value of the one rule that holds, or else zero."""
    found = (value * holds(rule, x) for rule, value in zip(rules, values, strict=True))
    return np.asarray(sum(found, np.zeros(x.shape[1])))


def index(weights: Floats, x: Floats) -> Floats:
    return weights @ x


def wave_slope(amplitudes: Floats, x: Floats) -> Floats:
    """The derivative of Σ aₖ cos(π k s(x))."""
    frequencies = np.arange(1, len(amplitudes) + 1)[:, None]
    above, below = (amplitudes @ cosines(squash(x[0] + step), frequencies) for step in (0.01, -0.01))
    return np.asarray((above - below) / 0.02)


def bend(frequency: int, slope: float, x: Floats) -> Floats:
    return np.asarray(np.cos(np.pi * frequency * squash(x[0])) - slope * x[0])


def interpolated(marks: Floats, heights: Floats, x: Floats) -> Floats:
    return np.asarray(np.interp(x[0], marks, heights))


def weighted_sum(terms: Terms, by_term: Floats, x: Floats) -> Floats:
    return by_term @ terms.parts(x)


RECIPES = {
    each.__name__: each
    for each in (
        *(bounded, tamed, logarithm, by_level, holds, by_rule),
        *(index, wave_slope, bend, interpolated, weighted_sum),
    )
}
