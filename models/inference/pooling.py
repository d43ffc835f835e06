"""What a fit still owes to imputation, and to rows that were set aside."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from doselab.models.arrays import Floats
from doselab.models.data.sample import Sample
from doselab.models.estimators.base import Fit


def pooled(fits: Sequence[Fit]) -> Fit:
    """Rubin's rules over m imputations: the mean curve, with the covariance W + (1 + 1/m) B.

    W is the mean covariance of the fits that have one, and B the covariance of their curves.
    """
    first, count = fits[0], len(fits)
    curves = np.array([fit.values for fit in fits])
    if count == 1 or first.covariance is None:
        return replace(first, values=curves.mean(axis=0))
    within = np.mean([fit.covariance for fit in fits if fit.covariance is not None], axis=0)
    between = (1 + 1 / count) * np.cov(curves, rowvar=False)
    # Satterthwaite's degrees of freedom, from the share of a typical node's variance that imputation adds.
    share = np.median(np.diag(between) / np.maximum(np.diag(within + between), np.finfo(float).tiny))
    inverse = share**2 / (count - 1) + (1 - share) ** 2 / (first.degrees_of_freedom or np.inf)
    return replace(
        first, values=curves.mean(axis=0), covariance=within + between, degrees_of_freedom=1 / float(inverse)
    )


def level_shifts(sample: Sample) -> list[float]:
    """d = s (yᵢ − ȳ): how far each wild row, with the share s of the weight, moves the mean outcome."""
    mean = float(np.average(sample.outcome, weights=sample.weights))
    return [row.share * (row.outcome - mean) for row in sample.wild_rows]


def with_wild_rows(fit: Fit, sample: Sample, nodes: Floats) -> Fit:
    """One row cannot show a shape, so a wild one moves the curve's level alone, by d.

    The intervals allow for d in the level, and for the slope d (tᵢ − t̄) / Var T
    that least squares would give it.
    """
    mean_dose = np.average(sample.dose, weights=sample.weights)
    for row, shift in zip(sample.wild_rows, level_shifts(sample), strict=True):
        tilt = shift * (row.dose - mean_dose) * (nodes - mean_dose) / sample.dose_sd**2
        covariance = None if fit.covariance is None else fit.covariance + shift**2 + np.outer(tilt, tilt)
        fit = replace(fit, values=fit.values + shift, covariance=covariance)
    return fit
