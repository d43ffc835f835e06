"""The levels of the outcome, once the rest of its predictor is known."""

from itertools import pairwise

import numpy as np

from doselab.models.arrays import Floats
from doselab.models.data.panel import Panel
from doselab.models.families.links import Link
from doselab.models.panels.absorber import Absorber

MOST_STEPS, SETTLED = 12, 1e-3


def fit_levels(panel: Panel, link: Link, rest: Floats, response: Floats, weights: Floats) -> Floats:
    """(levels,): they solve Σ wᵢ (yᵢ − μᵢ) = 0 within each, by Newton's method."""
    levels, predictor = np.zeros(panel.starts[-1]), rest
    for _ in range(1 if link.steps == 1 else MOST_STEPS):
        absorber = Absorber(panel, weights * link.slope(predictor))
        step = absorber.levels_of(link.residuals(predictor, response), centred=False).by_level()
        levels = link.step(levels, levels + step)
        before, predictor = predictor, rest + panel.sum_of(levels)
        if np.average((predictor - before) ** 2, weights=absorber.weights) < SETTLED:
            break
    return with_typical(levels, panel, link, weights)


def with_typical(levels: Floats, panel: Panel, link: Link, weights: Floats) -> Floats:
    """A level that none of the panel's rows has becomes its factor's typical one."""
    levels = levels.copy()
    for of_rows, (start, end) in zip(panel.levels, pairwise(panel.starts), strict=True):
        own, totals = levels[start:end], np.bincount(of_rows - start, weights, end - start).astype(float)
        own[totals == 0] = link.typical(own[totals > 0], totals[totals > 0])
    return levels


def serial_inflation(panel: Panel, errors: Floats) -> float:
    """(1 + ρ) / (1 − ρ): how many times the variance of a unit's level exceeds that of independent errors.

    Rows follow each other by the other factors, or as in the table. Over T of them, the level takes
    (1 + ρ) / (T − 1) from the correlation of neighbours (Nickell 1981), which is put back.
    """
    order = np.lexsort(panel.lines.of_rows[::-1])
    units, errors = panel.lines.of_rows[0, order], errors[order]
    sizes = np.bincount(units)[units]
    if not (pairs := np.flatnonzero((units[1:] == units[:-1]) & (sizes[1:] > 3))).size:
        return 1.0
    first, second, taken = errors[pairs], errors[pairs + 1], np.mean(1 / (sizes[pairs] - 1))
    seen = 2 * (first @ second) / (first @ first + second @ second + 1e-300)
    correlation = np.clip((seen + taken) / (1 - taken), 0, 0.8)
    return float((1 + correlation) / (1 - correlation))
