"""The measurements of a fit, or of a design that has no outcome yet."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from doselab.models.analysis import Analysis, Result
from doselab.models.arrays import Floats, effective_size
from doselab.models.data.anonymity import LEAST_ROWS
from doselab.models.diagnostics.balance import balance_table
from doselab.models.diagnostics.calibration import check_density
from doselab.models.diagnostics.confounding import confounding_table
from doselab.models.diagnostics.held_out import fold_problems, held_out
from doselab.models.diagnostics.overlap import overlap_table, weights_table
from doselab.models.diagnostics.ranking import standard_error
from doselab.models.diagnostics.refits import fold_fits
from doselab.models.diagnostics.scorer import scorer_for
from doselab.models.errors import DoselabError
from doselab.models.runtime.caching import weak_cache
from doselab.models.runtime.progress import stage


@dataclass(frozen=True, eq=False)
class Measurements:
    """A fold can be too small where the whole sample was not. That fails one check, and loses no curve."""

    metrics: dict[str, float] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)  # the cause, by "scores" or "calibration"
    block_losses: tuple[float, ...] = ()

    def __or__(self, other: "Measurements") -> "Measurements":
        return Measurements(
            self.metrics | other.metrics,
            self.tables | other.tables,
            self.failures | other.failures,
            self.block_losses + other.block_losses,
        )


def measure(result: Result) -> Measurements:
    """It refits the estimator on five folds. What sibling results share is computed once."""
    analysis, multipliers = result.analysis, result.fit.balancing_weights
    if result.estimator.adjusts_by == "nothing":
        multipliers = np.ones(len(analysis.sample))
    weighting = _gps_weight_checks(analysis) if multipliers is None else _weight_checks(analysis, multipliers)
    confounding = Measurements(tables={"confounding": confounding_table(analysis)})
    return _scores(result) | confounding | _density_checks(analysis) | weighting


def measure_design(analysis: Analysis) -> Measurements:
    """Balance, overlap, calibration and weights. None of them reads the outcome."""
    return _density_checks(analysis) | _gps_weight_checks(analysis)


def curve_risk(result: Result) -> float:
    """The ranking score alone; NaN when the estimator cannot be refitted on the folds."""
    return _scores(result).metrics.get("curve_risk", np.nan)


@weak_cache
def _scores(result: Result) -> Measurements:
    analysis = result.analysis
    try:
        scorer, folds = scorer_for(analysis.data), fold_problems(analysis)
        with stage(f"Scoring {result.name} out of fold"):
            fits = fold_fits(result, [problem for problem, _ in folds], scorer)
    except DoselabError as error:
        return Measurements(failures={"scores": str(error)})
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
    return Measurements(metrics, block_losses=tuple(losses.tolist()))


@weak_cache
def _density_checks(analysis: Analysis) -> Measurements:
    try:
        with stage("Checking the density"):
            likelihood, table = check_density(held_out(analysis), analysis.sample)
    except DoselabError as error:
        return Measurements(failures={"calibration": str(error)})
    gap = (table["observed"] - table["predicted"]).abs().max()
    return Measurements(
        {"gps_log_likelihood": likelihood, "gps_calibration_error": gap}, {"calibration": table}
    )


@weak_cache
def _gps_weight_checks(analysis: Analysis) -> Measurements:
    problem = analysis.problem
    return _weight_checks(analysis, problem.balancing_weights(problem.gps))


def _weight_checks(analysis: Analysis, multipliers: Floats) -> Measurements:
    sample, multipliers = analysis.sample, np.maximum(multipliers / multipliers.max(), 1e-200)
    weights = sample.weights * multipliers
    with stage("Checking balance"):
        balance = balance_table(sample, multipliers)
    overlap = overlap_table(sample, multipliers, analysis.problem.nodes, analysis.support.overlap)
    heaviest = weights_table(weights)
    metrics = {
        "balance_before": balance["before"].abs().max(),
        "balance_after": balance["after"].abs().max(),
        "balance_nonlinear_before": balance["nonlinear_before"].max(),
        "balance_nonlinear_after": balance["nonlinear_after"].max(),
        "effective_sample_size": effective_size(weights),
        "largest_weight_share": heaviest["share_of_weight"][0] / LEAST_ROWS,
        "overlap_min": overlap["overlap"].min(),
    }
    return Measurements(metrics, {"balance": balance, "overlap": overlap, "weights": heaviest})
