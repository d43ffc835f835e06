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
