"""The chance that a spell ends at each step of time, given the dose and the covariates.

The outcome model's search finds the log hazard ratio η(t, x), as a Poisson regression whose exposure is the
baseline's cumulative hazard. A pooled logistic regression then lets that ratio change with time:

    logit h_k(t, x) = a_k + Σⱼ fⱼ(t, x) · (cⱼ₀ + cⱼ₁ s_k + cⱼ₂ s_k²),

for a few features f, and the time s from −1 to 1.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from doselab.models.arrays import Floats, Ints, Mask, excess_variance
from doselab.models.constants import FIRST_ROWS, HAZARD_DRIFT_SD, LEAST_ENDINGS
from doselab.models.data.sample import Sample
from doselab.models.learners.outcome.rate_ratios import log_rate_ratios

MOST_STEPS, SETTLED = 20, 1e-3
BASELINE_PRECISION = 0.05  # only keeps a step finite at which every spell ends


class Spells(NamedTuple):
    lengths: Ints  # the steps at which each row was at risk
    ended: Mask  # at the last of them

    def take(self, rows: Ints | slice) -> "Spells":
        return Spells(self.lengths[rows], self.ended[rows])

    def by_step(self, steps: int) -> tuple[Mask, Mask]:
        """(rows, steps): whether the row was at risk, and whether its spell ended."""
        numbers = np.arange(1, steps + 1)
        return self.lengths[:, None] >= numbers, (self.lengths * self.ended)[:, None] == numbers

    def baseline(self, steps: int, weights: Floats) -> Floats:
        """(steps,): the share of those at risk whose spell ended."""
        stopping, ending = (
            np.bincount(self.lengths, w, steps + 1)[1:] for w in (weights, weights * self.ended)
        )
        return np.asarray(ending / np.maximum(np.cumsum(stopping[::-1])[::-1], 1e-300))

    def expected(self, steps: int, weights: Floats) -> Floats:
        """(rows,): the baseline's cumulative hazard over each spell (Nelson and Aalen)."""
        return np.asarray(np.cumsum(np.append(0, self.baseline(steps, weights)))[self.lengths])


def log_hazard_ratios(rows: Sample, spells: Spells, steps: int, seed: int) -> Floats:
    """(rows,): η, each as if its row had been left out."""
    if spells.ended.sum() < LEAST_ENDINGS:
        return np.zeros(len(rows))
    expected = spells.expected(steps, rows.weights)
    exposure = np.maximum(expected, 1e-6 * expected.mean())
    counts = replace(rows, outcome=spells.ended / exposure, exposure=exposure, follow_up=None, panel=None)
    ratios = log_rate_ratios(counts.take(slice(None), exposure), seed)
    for levels in rows.panel.levels if rows.panel else ():
        ratios = ratios + _frailties(levels, 1.0 * spells.ended, exposure * np.exp(ratios))
    return ratios


def _frailties(levels: Ints, endings: Floats, expected: Floats) -> Floats:
    """log (1 + v O) / (1 + v E), from the endings O and their expectation E in the rest of a row's level.

    The variance v of the levels' gamma frailties is found by moments.
    """
    seen, due = (np.bincount(levels, each).astype(float) for each in (endings, expected))
    variance = excess_variance(seen, due)
    return np.asarray(
        np.log1p(variance * (seen[levels] - endings)) - np.log1p(variance * (due[levels] - expected))
    )


@dataclass(frozen=True, eq=False)
class Hazard:
    baseline: Floats  # (steps,): a, and −∞ where no spell ended
    slopes: Floats  # (features, steps)

    @classmethod
    def fit(cls, spells: Spells, features: Floats, weights: Floats, steps: int) -> Self:
        """By Newton's method. The first of the (rows, features) is η, whose prior slope is 1 and not 0."""
        plain = spells.baseline(steps, weights)
        live, slopes = plain > 0, np.zeros((features.shape[1], steps))
        baseline = np.where(live, logit(plain.clip(1e-9, 1 - 1e-3)), -np.inf)
        if spells.ended.sum() < LEAST_ENDINGS:
            return cls(baseline, slopes)
        rows = np.random.default_rng(0).permutation(len(weights))[: 2 * FIRST_ROWS]
        at_risk, ended = (each[:, live] for each in spells.take(rows).by_step(steps))
        x, exposed, count = features[rows], at_risk * weights[rows, None], int(live.sum())
        powers = np.vander(np.linspace(-1, 1, steps)[live], 3, increasing=True)
        prior = np.append(baseline[live], np.eye(1, 3 * x.shape[1])[0])
        precision = np.append(
            np.full(count, BASELINE_PRECISION), np.full(3 * x.shape[1], HAZARD_DRIFT_SD**-2)
        )
        point, products = prior, (x[:, :, None] * x[:, None]).reshape(len(x), -1)
        for _ in range(MOST_STEPS):
            chances = expit(point[:count] + x @ (point[count:].reshape(-1, 3) @ powers.T))
            residuals, working = exposed * (ended - chances), exposed * chances * (1 - chances)
            score = np.append(residuals.sum(axis=0), x.T @ residuals @ powers)
            cross = np.einsum("kj,kb->kjb", working.T @ x, powers).reshape(count, -1)
            moments = (working.T @ products).reshape(count, x.shape[1], -1)
            inner = np.einsum("kjl,kb,kc->jblc", moments, powers, powers).reshape(cross.shape[1], -1)
            information = np.block([[np.diag(working.sum(axis=0)), cross], [cross.T, inner]])
            step = np.linalg.solve(information + np.diag(precision), score - precision * (point - prior))
            point = point + step / max(np.abs(step).max() / 2, 1)
            if step @ information @ step < SETTLED:
                break
        baseline[live], slopes[:, live] = point[:count], point[count:].reshape(-1, 3) @ powers.T
        return cls(baseline, slopes)

    def __call__(self, features: Floats) -> Floats:
        """(rows, steps)."""
        return np.asarray(expit(np.minimum(self.baseline + features @ self.slopes, 9)))
