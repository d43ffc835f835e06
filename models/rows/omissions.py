"""How far a row's curve may lie from the surface, in ways that the surface's terms lack or have shrunk away.

Such errors average out of the curve, but not out of one row's. They are taken to be a smooth random function,
Σ cⱼₖ cos(ωⱼ·x + φⱼ) gₖ(t) (Rahimi and Recht 2007), whose size the residuals show.
"""

from itertools import islice
from typing import Any

import numpy as np
from scipy.special import softmax

from doselab.models.arrays import Floats, weighted_sd
from doselab.models.constants import OMISSION_SIZES
from doselab.models.estimators.dr.surface import InfluenceSurface
from doselab.models.panels.absorber import Absorber

DIRECTIONS, WAVES = 36, 4
MOST_BATCHES = 50


def omitted_covariance(fit: InfluenceSurface) -> Floats:
    """(nodes, nodes), on the link's scale: that of a typical row's level, plus that of its dose's effect."""
    posterior, scale = fit.posterior, fit.surface.scale
    if not fit.surface.terms.features:
        return np.zeros((posterior.nodes,) * 2)
    waves = np.hstack([scale.waves(WAVES) / np.arange(1, WAVES + 1), scale.jumps])
    waves = waves - scale.shares @ waves
    functions = np.column_stack(
        [np.ones(len(waves)), waves / np.sqrt(scale.shares @ np.square(waves).sum(axis=1))]
    )
    information, score, weight, spread = _evidence(fit, functions)
    covariance = np.zeros((posterior.nodes,) * 2)
    for part, own in ((slice(DIRECTIONS), functions[:, :1]), (slice(DIRECTIONS, None), functions[:, 1:])):
        values, vectors = np.linalg.eigh(information[part, part])
        values, pulls = np.maximum(values, 0), score[part] @ vectors
        # For each size, each direction's posterior variance, and the log of the marginal likelihood.
        priors = np.square(spread * np.array(OMISSION_SIZES))[:, None]
        variances = priors / (1 + priors * values)
        chances = softmax((variances * pulls**2 - np.log1p(priors * values)).sum(axis=1) / 2)
        covariance += chances @ ((variances * pulls) ** 2 + variances) @ values / weight * own @ own.T
    return covariance


def _evidence(fit: InfluenceSurface, functions: Floats) -> tuple[Floats, Floats, float, float]:
    """The information and the score for c, with the surface's coefficients integrated out.

    Then the rows' total weight, and the SD of their fitted values.
    """
    posterior, terms, rng = fit.posterior, fit.surface.terms, np.random.default_rng(0)
    # A feature counts in the directions by the fourth root of the variance that its terms explain.
    importance = fit.importances() + 1
    directions = rng.normal(size=(DIRECTIONS, len(importance))) * importance**0.25
    phases, fitted = rng.uniform(0, 2 * np.pi, (DIRECTIONS, 1)), []
    sums: list[Any] = [0.0] * 4
    for batch, regressors in islice(posterior.design, MOST_BATCHES):
        rows, angles = batch.rows, directions @ posterior.model.table.matrix(terms.features, batch.rows)
        waves = np.cos(angles / (angles.std() + 1e-300) + phases)
        waves = (waves - waves.mean(axis=1, keepdims=True)) * np.sqrt(2 / DIRECTIONS)
        at_doses = (fit.surface.scale.hats(posterior.sample.dose[rows]) @ functions).T
        new = (at_doses[:, None] * waves).reshape(-1, len(rows))
        weights = posterior.working_weights[rows] * posterior.slopes[rows]
        if panel := posterior.sample.panel:
            new = Absorber(panel.take(rows), weights).within(new, centred=False)
        weighted = new * weights
        scores = batch.by_cluster(new * posterior.working_weights[rows] * fit.corrected_residuals[rows])
        more = [weighted @ new.T, weighted @ regressors.T, scores.sum(axis=1), np.square(scores).sum()]
        sums = [total + part for total, part in zip(sums, more, strict=True)]
        fitted.append(np.array([posterior.mean @ regressors + posterior.offsets[rows], weights]))
    (gram, cross, score, squares), (predictors, weights) = sums, np.hstack(fitted)
    # Clusters and sampling weights discount the evidence by the scores' design effect.
    effect, share = max(squares / (np.trace(gram) + 1e-300), 1), len(weights) / len(posterior.sample)
    information = gram - posterior.sensitivity(cross) @ cross.T / share
    return (
        (information + information.T) / 2 / effect,
        score / effect,
        weights.sum() / effect,
        weighted_sd(predictors, weights),
    )
