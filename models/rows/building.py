"""From a fit to the model of its rows."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from doselab.models.analysis import Result
from doselab.models.arrays import Floats, centre_and_scale
from doselab.models.constants import REACH, SMOOTHER_ROWS
from doselab.models.data.anonymity import outer_range, pooled_values
from doselab.models.data.sample import Covariate, Sample
from doselab.models.estimators.dr import DoublyRobust
from doselab.models.estimators.dr.blind_spots import departures, interpolation_variance
from doselab.models.estimators.dr.surface import InfluenceSurface
from doselab.models.panels.levels import serial_inflation
from doselab.models.rows.gaps import FILLS, GapModel, scores
from doselab.models.rows.levels import Levels
from doselab.models.rows.model import RowModel
from doselab.models.rows.omissions import omitted_covariance
from doselab.models.rows.plausibility import Plausibility
from doselab.models.rows.smoothing import SmootherFit
from doselab.models.runtime.caching import weak_cache

SUMMARISED_ROWS, MARKS, FACTORS = 5_000, 25, 12
LEAST_UNIQUE = 0.05  # of a column's variance, which no other column explains


@weak_cache
def row_model(result: Result) -> RowModel:
    """It rests on the first imputation."""
    fit, curve = result.surfaces("Rows' curves")[0], result.curve
    sample, link = fit.posterior.sample, fit.surface.link
    offsets = result.fit.values - link.in_outcome_units(fit.curve.values)
    slopes = fit.curve.slopes
    strata, _, sizes = departures(fit)
    levels = _levels(fit)
    model = RowModel(
        curve=curve,
        codings=sample.codings,
        bounds=_bounds(sample),
        gaps=_gap_model(_with_levels(sample.at_most(SUMMARISED_ROWS, 0), levels)),
        link=link,
        terms=fit.surface.terms,
        coefficients=fit.surface.coefficients,
        root=_root(_covariance(fit, offsets / link.unit / slopes)),
        smoother=smoothed.smoother if (smoothed := smoother_fit(result)) else None,
        offsets=offsets,
        strata=strata,
        departures=sizes.sum(axis=0) / slopes,
        plausibility=plausibility(result),
        levels=levels,
    )
    fit.forget()
    if not model.smoother:
        return model
    rows = fit.curve.table.sample.at_most(SMOOTHER_ROWS, 0)
    alone, mixed = (_average(each, rows) for each in (replace(model, smoother=None), model))
    return replace(model, offsets=offsets + alone - mixed)


@weak_cache
def plausibility(result: Result) -> Plausibility:
    fit = result.fit.surfaces[0]
    return Plausibility.of(
        fit.posterior.sample, departures(fit).of_rows, result.curve, fit.posterior.model.dose_draws
    )


@weak_cache
def smoother_fit(result: Result) -> SmootherFit | None:
    """None, where the user chose the outcome model, no covariate counts, or levels would confound it."""
    fit, is_default = (
        result.fit.surfaces[0],
        result.estimator.model_copy(update={"family": "auto"}) == DoublyRobust(),
    )
    if not is_default or not fit.surface.terms.features or fit.posterior.absorber:
        return None
    with threadpool_limits(1, "blas"):  # as for the outcome model's many small solves
        return SmootherFit(fit)


def _average(model: RowModel, rows: Sample) -> Floats:
    totals = model.in_chunks(lambda some, cases: rows.weights[some] @ model.means(cases), rows.covariates)
    return np.asarray(np.sum(totals, axis=0) / len(rows))


def _covariance(fit: InfluenceSurface, offsets: Floats) -> Floats:
    """S V Sᵀ for the score's variance V, the bias of shrinking, and what is in doubt about the curve."""
    posterior, nodes = fit.posterior, slice(len(offsets))
    sample, identity, variance = posterior.sample, np.eye(len(posterior.mean)), posterior.information
    if sample.cluster_count < len(sample) or np.ptp(sample.sampling_weights):
        variance = np.zeros_like(variance)
        for batch, regressors in posterior.design:
            summed = batch.by_cluster(
                regressors * posterior.working_weights[batch.rows] * fit.residuals.restored[batch.rows]
            )
            variance += summed @ summed.T
    sensitivity = posterior.sensitivity(identity)
    covariance = sensitivity @ variance @ sensitivity.T + posterior.bias_covariance(identity)
    between_nodes = interpolation_variance(fit.surface.coefficients[nodes], fit.surface.scale)
    covariance[nodes, nodes] += (
        fit.correction.covariance + np.diag(between_nodes) + np.outer(offsets, offsets)
    )
    covariance[nodes, nodes] += omitted_covariance(fit)
    return np.asarray(covariance)


def _root(covariance: Floats) -> Floats:
    errors = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
    values, vectors = np.linalg.eigh(covariance / np.outer(errors, errors))
    kept = values > 1e-8
    return np.asarray(errors[:, None] * vectors[:, kept] * np.sqrt(values[kept]))


def _bounds(sample: Sample) -> Floats:
    """Categories and indicators need none, and time moves on."""
    amounts = [coding.name for coding in sample.codings if not coding.levels]
    low, high = np.array([outer_range(column) for column in sample.covariates.T]).T
    room = np.where([column.name in amounts for column in sample.columns], REACH * (high - low), np.inf)
    return np.array([low - room, high + room])


def _levels(fit: InfluenceSurface) -> Levels | None:
    absorber, levels = fit.posterior.absorber, fit.surface.levels
    if absorber is None or levels is None:
        return None
    panel, information = absorber.panel, absorber.information()
    inflation = serial_inflation(
        panel, fit.residuals.plain / fit.posterior.slopes * np.sqrt(absorber.weights)
    )
    # A unit without events has no information, yet lies no higher than the others.
    variances = np.minimum(inflation / (information + 1e-300), np.square(np.ptp(levels) / 2))
    figures = np.where(information > 0, [panel.usual_doses, levels, variances], np.nan)
    return Levels(places=panel.places, starts=panel.starts, figures=figures)


def _with_levels(sample: Sample, levels: Levels | None) -> Sample:
    """An unknown unit's level is then a gap like any other."""
    if not levels:
        return sample
    columns = (*sample.columns, *(Covariate(f"level {at}") for at in levels.places))
    return replace(sample, covariates=levels.expanded(sample.coded_covariates)[0], columns=columns)


def _gap_model(sample: Sample) -> GapModel:
    from sklearn.utils.extmath import randomized_svd

    columns = sample.columns
    pooled = np.column_stack([pooled_values(column) for column in sample.covariates.T])
    marks = np.quantile(pooled, (np.arange(MARKS) + 0.5) / MARKS, axis=0, method="lower").T
    # Rounded, so that a request's last digit does not decide on which side of one it falls.
    for own, spread in zip(marks, centre_and_scale(sample.covariates, sample.weights)[1], strict=True):
        own.round(3 - int(np.floor(np.log10(spread))), out=own)
    values = scores(columns, marks, sample.covariates)
    centre, scale = centre_and_scale(values, sample.weights)
    standard = (values - centre) / scale * np.sqrt(sample.weights / len(sample))[:, None]
    loadings = np.zeros((len(centre), 0))
    if len(centre):
        _, sizes, directions = randomized_svd(standard, FACTORS, random_state=0)
        loadings = directions.T * sizes * np.sqrt(1 - LEAST_UNIQUE)
    chances = np.tile((np.arange(FILLS)[:, None] + 0.5) / FILLS, len(columns))
    return GapModel(
        columns=columns,
        marks=marks,
        centre=centre,
        scale=scale,
        loadings=loadings,
        chances=np.random.default_rng(0).permuted(chances, axis=0),
    )
