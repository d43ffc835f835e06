"""A plain additive regression, for the checks and first guesses that need no more."""

import numpy as np

from doselab.models.arrays import Floats, centre_and_scale, weighted_quantile
from doselab.models.data.sample import Sample

MAX_LEVELS = 50  # the rarer levels of a category share one term
ROWS_PER_TERM = 20


def covariate_terms(sample: Sample) -> list[Floats]:
    """A block of columns for each covariate. Numbers get bends only where the rows can afford them."""
    bends = int(np.clip(len(sample) / (ROWS_PER_TERM * max(len(sample.columns), 1)) - 1, 0, 3))
    blocks = []
    for column, values in zip(sample.columns, sample.covariates.T, strict=True):
        if column.levels is None:
            blocks.append(broken_line(values, sample.weights, bends))
        else:
            counts = np.bincount(values.astype(int))
            common = np.argsort(-counts, kind="stable")[1 : min(MAX_LEVELS, np.count_nonzero(counts))]
            blocks.append(standardised((values[:, None] == common).astype(float), sample.weights))
    return blocks


def dose_terms(sample: Sample) -> Floats:
    steps = standardised((sample.dose[:, None] == np.array(sample.atoms)).astype(float), sample.weights)
    return np.hstack([broken_line(sample.dose, sample.weights, 5), steps])


def broken_line(values: Floats, weights: Floats, bends: int) -> Floats:
    knots = np.unique(weighted_quantile(values, np.linspace(0, 1, bends + 2)[1:-1], weights))
    knots = knots[(knots > values.min()) & (knots < values.max())]
    return standardised(np.column_stack([values, np.maximum(values[:, None] - knots, 0)]), weights)


def standardised(values: Floats, weights: Floats) -> Floats:
    centre, scale = centre_and_scale(values, weights)
    return np.asarray((values - centre) / scale)


def unexplained(blocks: list[Floats], target: Floats, weights: Floats) -> tuple[float, Floats]:
    """The residual variance of `target` given all the blocks, and given all but each one in turn.

    The blocks, each (rows, terms), are centred. With G the Gram matrix, leaving block b out adds
    β_bᵀ ((G⁻¹)_bb)⁻¹ β_b to the residual variance. Both figures allow for the terms' degrees of freedom.
    """
    terms = np.hstack([np.empty((len(target), 0)), *blocks])
    centred = target - np.average(target, weights=weights)
    weighted = terms.T * (weights / weights.sum())
    gram, moments = weighted @ terms, weighted @ centred
    inverse = np.linalg.inv(gram + 1e-8 * np.eye(len(gram)))
    coefficients, rows = inverse @ moments, len(target)
    left = np.average((centred - terms @ coefficients) ** 2, weights=weights)
    freedom = max(rows - 1 - np.sum(inverse * gram), 1)
    without, ends = [], np.cumsum([block.shape[1] for block in blocks])
    for block, end in zip(blocks, ends, strict=True):
        own = slice(end - block.shape[1], end)
        gain = coefficients[own] @ np.linalg.solve(inverse[own, own], coefficients[own])
        without.append((left + gain) * rows / (freedom + block.shape[1]))
    return float(left * rows / freedom), np.array(without)
