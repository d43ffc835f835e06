"""All the diagnostics of a fit, or of a design that has no outcome yet."""

from dataclasses import replace

import numpy as np

from doselab.models.analysis import Analysis, Result
from doselab.models.arrays import Floats, capped, effective_size
from doselab.models.diagnostics import concerns
from doselab.models.diagnostics.assessment import Assessment, Concern
from doselab.models.diagnostics.balance import balance_table
from doselab.models.diagnostics.calibration import check_density
from doselab.models.diagnostics.confounding import confounding_table
from doselab.models.diagnostics.held_out import fold_problems, held_out
from doselab.models.diagnostics.once import once
from doselab.models.diagnostics.overlap import overlap_table, weights_table
from doselab.models.diagnostics.ranking import standard_error
from doselab.models.diagnostics.scorer import VERSION, scorer_for
from doselab.models.errors import DoselabError
from doselab.models.progress import stage


@once
def assess(result: Result) -> Assessment:
    """It refits the estimator on five folds. What sibling results share is computed once."""
    analysis, multipliers, reliance = (
        result.analysis,
        result.fit.balancing_weights,
        concerns.reliance_of(result),
    )
    if reliance == "nothing":
        multipliers = np.ones(len(analysis.sample))
    weighting = (
        _gps_weight_checks(analysis)
        if multipliers is None
        else _weight_checks(analysis, multipliers, reliance)
    )
    scores = replace(_scores(result), tables={"confounding": confounding_table(analysis)})
    merged = _merged(scores, _density_checks(analysis), weighting)
    return replace(merged, block_losses=scores.block_losses, scorer=VERSION)


def assess_design(analysis: Analysis) -> Assessment:
    """Balance, overlap, calibration and weights. None of them reads the outcome."""
    return _merged(_density_checks(analysis), _gps_weight_checks(analysis))


def curve_risk(result: Result) -> float:
    """The ranking score alone; NaN when the estimator cannot be refitted on the folds."""
    return _scores(result).metrics.get("curve_risk", np.nan)


def _merged(*parts: Assessment) -> Assessment:
    found = [concern for part in parts for concern in part.concerns]
    return Assessment(
        metrics={
            name: float(value) for part in parts for name, value in part.metrics.items() if np.isfinite(value)
        },
        tables={name: table for part in parts for name, table in part.tables.items()},
        concerns=sorted(found, key=lambda concern: not concern.blocking),
    )


@once
def _scores(result: Result) -> Assessment:
    analysis = result.analysis
    try:
        scorer, folds = scorer_for(analysis.data), fold_problems(analysis)
        with stage(f"Scoring {result.name} out of fold"):
            fits = result.estimator.refit([problem for problem, _ in folds], result.fit)
    except DoselabError as error:
        # A fold can be too small where the whole sample was not, and the curve must not be lost for that.
        message = f"The curve cannot be ranked, because a fit to part of the rows failed: {error}"
        return Assessment(metrics={}, tables={}, concerns=[Concern("unscored", message, blocking=True)])
    # A trimmed run's curve stays level beyond the doses that it kept.
    doses = scorer.doses.clip(result.curve.nodes.min(), result.curve.nodes.max())
    curves = [replace(result.curve, estimates=np.clip(fit.values, *result.curve.limits)) for fit in fits]
    losses = scorer.block_losses([curve.curve(doses)["estimate"] for curve in curves])
    tests = [(fit, rows) for fit, (_, rows) in zip(fits, folds, strict=True) if len(rows)]
    if analysis.test is not None:
        tests = [(result.fit, held_out(analysis)[0][1])]
    errors = [rows.weights @ (rows.outcome - fit.predict(rows)) ** 2 for fit, rows in tests]
    metrics = {
        "test_mse": sum(errors) / sum(len(rows) for _, rows in tests),
        "curve_risk": float(losses.mean()),
        "curve_risk_se": standard_error(losses),
    }
    return Assessment(metrics=metrics, tables={}, concerns=[], block_losses=tuple(losses.tolist()))


@once
def _density_checks(analysis: Analysis) -> Assessment:
    metrics, tables = {}, {}
    found = [*concerns.support_concerns(analysis), *concerns.data_concerns(analysis)]
    try:
        with stage("Checking the density"):
            metrics["gps_log_likelihood"], table = check_density(held_out(analysis), analysis.sample)
    except DoselabError as error:
        found.append(Concern("unchecked_density", f"The density cannot be checked on held-out rows: {error}"))
    else:
        tables["calibration"] = table
        metrics["gps_calibration_error"] = (table["observed"] - table["predicted"]).abs().max()
        found += concerns.calibration_concerns(analysis.sample, metrics["gps_calibration_error"])
    return Assessment(metrics=metrics, tables=tables, concerns=found)


@once
def _gps_weight_checks(analysis: Analysis) -> Assessment:
    problem = analysis.problem
    return _weight_checks(analysis, capped(problem.density.marginal(problem.sample) / problem.gps), "model")


def _weight_checks(analysis: Analysis, multipliers: Floats, reliance: concerns.Reliance) -> Assessment:
    sample, multipliers = analysis.sample, np.maximum(multipliers / multipliers.max(), 1e-200)
    weights = sample.weights * multipliers
    with stage("Checking balance"):
        balance = balance_table(sample, multipliers)
    overlap = overlap_table(sample, multipliers, analysis.problem.nodes, analysis.support.overlap)
    metrics = {
        "balance_before": balance["before"].abs().max(),
        "balance_after": balance["after"].abs().max(),
        "balance_nonlinear_before": balance["nonlinear_before"].max(),
        "balance_nonlinear_after": balance["nonlinear_after"].max(),
        "effective_sample_size": effective_size(weights),
        "largest_weight_share": weights.max() / weights.sum(),
        "overlap_min": overlap["overlap"].min(),
    }
    return Assessment(
        metrics=metrics,
        tables={"balance": balance, "overlap": overlap, "weights": weights_table(weights)},
        concerns=list(concerns.weight_concerns(sample, balance, metrics, reliance)),
    )
