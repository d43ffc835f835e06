"""Projection pursuit: weighted sums u = w·x along which the response bends (Friedman and Stuetzle 1981).

The inputs hold logarithms too, so a ratio is such a sum.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from doselab.models.arrays import Floats, Ints
from doselab.models.constants import INDEX_EVIDENCE
from doselab.models.learners.outcome import recipes
from doselab.models.learners.outcome.covariates import tamed
from doselab.models.learners.outcome.features import Feature
from doselab.models.learners.outcome.regression import Regression
from doselab.models.learners.outcome.terms import Block, Group, Term, cosines, squash

WAVES = np.arange(1, 8)[:, None]
TRIAL_STEPS, MOST_STEPS = 2, 10
CUBIC_INPUTS = 16


@dataclass(frozen=True, eq=False)
class Index:
    feature: Feature
    tangent: Block  # f′(u) · xⱼ: its coefficients move the weights, and carry their uncertainty


class _Ridge(NamedTuple):
    """f(u) = Σ curveₖ cos(π k s(u)) for u = weights·x, which has unit variance."""

    weights: Floats
    curve: Floats
    variances: Floats  # of the weights' priors
    evidence: float = -np.inf  # twice the log Bayes factor for f, given the weights
    search_cost: float = 0.0  # what the weights' own uncertainty takes off that


def find_index(regression: Regression, inputs: Sequence[Feature]) -> Index | None:
    """The index that adds most to the regression, if its marginal likelihood is clearly higher."""
    if len(inputs) < 2:
        return None
    table, x = regression.table, regression.table.matrix(inputs)
    # Collinear inputs have sums that never vary.
    starts = [w for w in _starts(regression, x) if (w @ x).std() > 1e-4 * np.linalg.norm(w)]
    if not starts:
        return None
    trials = [_pursue(regression, x, _start(regression, x, w), TRIAL_STEPS) for w in starts]
    best = max(trials, key=lambda ridge: ridge.evidence)
    if best.evidence < best.search_cost / 2:
        return None
    best = _pursue(regression, x, best, MOST_STEPS)
    if best.evidence < best.search_cost + INDEX_EVIDENCE:
        return None
    index = table.derive(partial(recipes.index, best.weights), inputs)
    slope = table.derive(partial(recipes.wave_slope, best.curve), [index])
    tangent = Block(Group("tangent"), tuple(Term(((slope, 0), (each, 0))) for each in inputs))
    return Index(tamed(table, index), tangent)


def _starts(regression: Regression, x: Floats) -> list[Floats]:
    """The directions of the response's first, second and third moments with whitened x (Li 1992)."""
    weights = regression.weights / regression.weights.sum()
    sizes, axes = np.linalg.eigh((x * weights) @ x.T)
    # Near copies, such as a column and its logarithm, must not pass for a direction.
    whiten = (axes / np.sqrt(np.maximum(sizes, 0) + 0.1)) @ axes.T
    white, scores = np.clip(whiten @ x, -3, 3), weights * regression.residuals
    baseline = regression.design.times(regression.coefficients_of(lambda block: block.is_baseline))
    linear = white @ (weights * baseline + scores)
    quadratic = np.linalg.eigh((white * scores) @ white.T)[1]
    few = white[:CUBIC_INPUTS]
    unfolded = np.hstack([(few * (scores * each)) @ few.T for each in few])
    cubic = np.pad(np.linalg.eigh(unfolded @ unfolded.T)[1][:, -1], (0, len(x) - len(few)))
    return [whiten @ each for each in (linear, quadratic[:, 0], quadratic[:, -1], cubic)]


def _start(regression: Regression, x: Floats, weights: Floats) -> _Ridge:
    weights = weights / ((weights @ x).std() + 1e-300)
    information, score = regression.evidence(lambda rows: _waves(weights @ x[:, rows]))
    penalty, _ = _curve_prior(information, score)
    return _Ridge(weights, np.linalg.solve(information + np.diag(penalty), score), np.ones(len(x)))


def _pursue(regression: Regression, x: Floats, ridge: _Ridge, steps: int) -> _Ridge:
    """Gauss-Newton steps on f((w + δ)·x) ≈ f(u) + f′(u) δ·x, with an EM step on each weight's prior.

    The cost of the search is Occam's factor for w ~ N(0, I / m): log det(I + information / m).
    """
    best, f, w = ridge, slice(len(WAVES)), slice(len(WAVES), None)
    for done in range(steps):
        information, score = regression.evidence(partial(_jacobian, ridge, x))
        penalty, evidence = _curve_prior(information[f, f], score[f])
        has_settled = done > 1 and evidence < best.evidence + 0.3
        if evidence > best.evidence - 3:
            cost = np.linalg.slogdet(np.eye(len(x)) + information[w, w] / len(x))[1]
            best = ridge._replace(evidence=evidence, search_cost=cost)
        if has_settled:
            break
        precision = information + np.diag([*penalty, *1 / ridge.variances])
        # The scale of w is the curve's business, so a step along w itself is ruled out.
        along = np.concatenate([0 * penalty, x @ (ridge.weights @ x) / x.shape[1]])
        covariance = np.linalg.inv(precision + np.outer(along, along) * np.trace(precision))
        step = covariance @ (score - np.concatenate([0 * penalty, ridge.weights / ridge.variances]))
        weights = ridge.weights + step[w] / max(1, 2 * (step[w] @ x).std())
        weights /= (weights @ x).std() + 1e-300
        ridge = _Ridge(weights, step[f], weights**2 + np.diag(covariance)[w])
    return best


def _curve_prior(information: Floats, score: Floats) -> tuple[Floats, float]:
    """The penalties k³ / v whose v has the most evidence, and that evidence."""
    deviations = WAVES[:, 0] ** -1.5
    sizes, axes = np.linalg.eigh(information * np.outer(deviations, deviations))
    sizes, pulls = np.maximum(sizes, 0), axes.T @ (score * deviations)
    variances = np.geomspace(3, 1e6, 14)[:, None] / (sizes[-1] + 1e-9)
    evidences = (variances * pulls**2 / (1 + variances * sizes) - np.log1p(variances * sizes)).sum(axis=1)
    return 1 / (variances[evidences.argmax()] * deviations**2), float(evidences.max())


def _waves(index: Floats) -> Floats:
    values = cosines(squash(index), WAVES)
    return np.asarray(values - values.mean(axis=1, keepdims=True), float)


def _jacobian(ridge: _Ridge, x: Floats, rows: Ints) -> Floats:
    inputs = x[:, rows]
    index = ridge.weights @ inputs
    return np.vstack([_waves(index), recipes.wave_slope(ridge.curve, index[None]) * inputs])
