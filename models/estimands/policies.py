"""What a rule that changes each row's dose would do to the mean outcome."""

import numpy as np
from scipy.special import stdtrit

from doselab.models.analysis import Result
from doselab.models.arrays import Floats, Mask
from doselab.models.estimands.best_dose import Payoff
from doselab.models.estimands.curve import LOW_OVERLAP, Columns
from doselab.models.estimators.dr.blind_spots import departures
from doselab.models.estimators.dr.moves import change_in_payoff
from doselab.models.estimators.dr.transport import Arm, Rule, Transport
from doselab.models.inference.pooling import level_shifts, pooled
from doselab.models.rows.building import plausibility

MOST_HELD = 0.05  # of the rows moved


def policy_effect(result: Result, rule: Rule) -> Columns:
    """The change in the mean outcome, against the doses as observed."""
    sample, weights = result.analysis.sample, row_weights(result)
    transport, doses = transport_of(result, "Policies", Payoff()), rule(sample.dose)
    ignores_dose = np.array_equal(doses, rule(sample.dose[::-1]))
    new = transport.fixed(doses) if ignores_dose else transport.arm(rule)
    answer = gain(result, new, transport.observed(), Payoff())
    moved, held = weights * (doses != sample.dose), doses != new.doses
    overlap = 1 - moved @ (held | ~_plausible(result, new.doses)) / (moved.sum() or 1)
    figures = {
        "supported": overlap >= LOW_OVERLAP and moved @ held <= MOST_HELD * moved.sum(),
        "overlap": overlap,
        "moved": moved.sum(),
        "held": weights @ held,
        "dose_change": weights @ (new.doses - sample.dose),
        "observed_mean": weights @ sample.outcome + sum(level_shifts(sample)),
    }
    return answer | {name: np.array([value]) for name, value in figures.items()}


def transport_of(result: Result, question: str, payoff: Payoff) -> Transport:
    result.surfaces(question)
    return Transport(result.analysis.problem, result.curve.shares, payoff)


def row_weights(result: Result) -> Floats:
    """They sum to 1, and make the sample's rows stand for those without a dose or an outcome too."""
    problem = result.analysis.problem
    weights = problem.sample.weights * problem.observation_weights
    return np.asarray(weights / weights.sum())


def gain(result: Result, new: Arm, old: Arm, payoff: Payoff) -> Columns:
    """Per row, over all imputations, with its interval."""
    fit = pooled(
        [change_in_payoff(each, new, old, payoff, row_weights(result)) for each in result.fit.surfaces]
    )
    assert fit.covariance is not None
    error = np.sqrt(np.maximum(fit.covariance[0], 0))
    margin = error * stdtrit(fit.degrees_of_freedom, (1 + result.curve.level) / 2)
    return {
        "estimate": fit.values,
        "std_error": error,
        "lower": fit.values - margin,
        "upper": fit.values + margin,
    }


def _plausible(result: Result, doses: Floats) -> Mask:
    allowed = plausibility(result)(result.analysis.sample, departures(result.fit.surfaces[0]).of_rows)
    nodes, shares = result.curve.locate(doses)
    return np.asarray((np.take_along_axis(allowed, nodes, 1) | (shares == 0)).all(axis=1))
