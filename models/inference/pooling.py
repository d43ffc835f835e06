"""What a fit still owes to imputation, and to rows that were set aside."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from doselab.models.arrays import Floats
from doselab.models.data.sample import Sample
from doselab.models.estimators.base import Fit
from doselab.models.inference.scores import Scores


def pooled(fits: Sequence[Fit]) -> Fit:
    """Rubin's rules over m imputations: the mean curve, with the covariance W + (1 + 1/m) B.

    W is the mean covariance of the fits that have one, and B the covariance of their curves.
    """
    first, count, curves = fits[0], len(fits), np.array([fit.values for fit in fits])
    if count == 1:
        return first
    first = replace(
        first,
        values=curves.mean(axis=0),
        predict=partial(_mean_prediction, [fit.predict for fit in fits], 0.0),
        surfaces=[surface for fit in fits for surface in fit.surfaces],
    )
    if first.covariance is None:
        return first
    covariance, shares = _total(curves, [fit.covariance for fit in fits if fit.covariance is not None])
    return replace(
        first,
        covariance=covariance,
        degrees_of_freedom=float(_freedom(np.median(shares), count, first.degrees_of_freedom or np.inf)),
        scores=_pooled_scores([fit.scores for fit in fits if fit.scores]) if first.scores else None,
    )


def _pooled_scores(scores: Sequence[Scores]) -> Scores:
    values = np.array([each.values for each in scores])
    covariance, shares = _total(values, [each.covariance for each in scores])
    freedom = _freedom(shares, len(scores), scores[0].freedom)
    return Scores(values.mean(axis=0), covariance, freedom, scores[0].shares)


def _total(estimates: Floats, covariances: Sequence[Floats]) -> tuple[Floats, Floats]:
    """The total covariance, and the share of each variance that imputation adds."""
    between = (1 + 1 / len(estimates)) * np.atleast_2d(np.cov(estimates, rowvar=False))
    total = np.mean(covariances, axis=0) + between
    return total, np.diag(between) / np.maximum(np.diag(total), np.finfo(float).tiny)


def _freedom(share: Any, imputations: int, complete: Floats | float) -> Floats:
    """Satterthwaite's degrees of freedom."""
    return np.asarray(1 / (share**2 / (imputations - 1) + (1 - share) ** 2 / complete))


def _mean_prediction(predictors: Sequence[Callable[[Sample], Floats]], shift: float, rows: Sample) -> Floats:
    return np.asarray(np.mean([predict(rows) for predict in predictors], axis=0) + shift)


def level_shifts(sample: Sample) -> list[float]:
    """d = s (yᵢ − ȳ): how far each wild row, with the share s of the weight, moves the mean outcome."""
    mean = float(np.average(sample.outcome, weights=sample.weights))
    return [row.share * (row.outcome - mean) for row in sample.wild_rows]


def with_wild_rows(fit: Fit, sample: Sample, nodes: Floats) -> Fit:
    """One row cannot show a shape, so a wild one moves the curve's level alone, by d.

    The intervals allow for d in the level, and for the slope d (tᵢ − t̄) / Var T that least squares would
    give it. The flat test is that of the other rows.
    """
    mean_dose = np.average(sample.dose, weights=sample.weights)
    for row, shift in zip(sample.wild_rows, level_shifts(sample), strict=True):
        slope = shift * (row.dose - mean_dose) / sample.dose_sd**2
        tilt = slope * (nodes - mean_dose)
        fit = replace(
            fit,
            values=fit.values + shift,
            predict=partial(_mean_prediction, [fit.predict], shift),
            covariance=None if fit.covariance is None else fit.covariance + shift**2 + np.outer(tilt, tilt),
            scores=fit.scores.with_slope_variance(float(slope) ** 2) if fit.scores else None,
        )
    return fit
