"""From an estimator's values and covariance to a curve with intervals and a simultaneous band."""

import numpy as np
from scipy.special import ndtr, stdtrit

from doselab.models.arrays import weighted_quantile
from doselab.models.errors import DoselabError
from doselab.models.estimands.curve import Curve, largest_deviations
from doselab.models.estimators.base import Fit
from doselab.models.estimators.problem import Problem
from doselab.models.families.kinds import family_of
from doselab.models.inference.support import Support

SLOPE_STEP = 0.1  # of the distance from the 5th to the 95th dose percentile


def make_curve(problem: Problem, fit: Fit, support: Support, level: float) -> Curve:
    """The interval is θ̂ ± t·se. The band's t is that quantile of max |θ̂ − θ| / se over the nodes."""
    sample, size = problem.sample, len(problem.nodes)
    if not np.isfinite(fit.values).all():
        raise DoselabError("The estimator gave a curve that is not finite.")
    point = float(stdtrit(fit.degrees_of_freedom or np.inf, (1 + level) / 2))
    band = point
    if fit.covariance is not None:
        normal = np.quantile(largest_deviations(fit.covariance), level)
        # The t quantile with the same tail allows for a covariance estimated from few clusters.
        band = max(point, float(stdtrit(fit.degrees_of_freedom or np.inf, ndtr(normal))))
    low, high = weighted_quantile(sample.pooled_dose, [0.05, 0.95], sample.weights)
    grid, atoms = np.split(problem.nodes, [size - len(sample.atoms)])
    family, labels = family_of(sample), problem.labels
    return Curve(
        dose_name=sample.roles.dose,
        outcome_name=sample.roles.outcome or "",
        grid=grid,
        atoms=atoms,
        estimates=np.clip(fit.values, *family.limits),
        covariance=np.full((size, size), np.nan) if fit.covariance is None else fit.covariance,
        supported=support.supported,
        overlap=support.overlap,
        shares=support.shares,
        point_critical=point,
        band_critical=band,
        step=float(SLOPE_STEP * (high - low or np.ptp(grid))),
        limits=family.limits,
        measure=family.measure(labels.outcome or sample.roles.outcome or ""),
        labels=labels.model_dump(exclude_defaults=True),
        counted=family.counted,
        horizon=sample.roles.horizon[-1] if sample.roles.horizon else None,
        level=level,
        unshrunk_slope=fit.scores.average_slope(level) if fit.scores else None,
        unshrunk_p_value=fit.scores.flat_p_value() if fit.scores else None,
    )
