"""The usual regression for each layout, by statsmodels: linear in the dose and in the covariates."""

from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import expit

from doselab.models.arrays import Floats


def textbook_curve(table: pd.DataFrame, roles: dict[str, Any], doses: Floats) -> Floats:
    """Poisson or binomial for a rate, Cox for a risk, and two-way fixed effects, standardised to the rows."""
    x = pd.get_dummies(table[["dose", *roles["covariates"]]], drop_first=True).to_numpy(float)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    moves = (doses[:, None] - table.dose.to_numpy()) / table.dose.std(ddof=0)
    if "exposure" in roles:
        return _rate(x, moves, table.outcome.to_numpy(), table[roles["exposure"]].to_numpy())
    if "follow_up" in roles:
        return _risk(
            x, moves, table.outcome.to_numpy(), table[roles["follow_up"]].to_numpy(), roles["horizon"]
        )
    return _panel(x, moves, table, roles["fixed_effects"])


def _rate(x: Floats, moves: Floats, counts: Floats, exposure: Floats) -> Floats:
    is_trials = (
        (counts <= exposure).all() and not (exposure % 1).any() and counts.sum() > 0.1 * exposure.sum()
    )
    family = sm.families.Binomial() if is_trials else sm.families.Poisson()
    fit = sm.GLM(counts / exposure, x := sm.add_constant(x), family, var_weights=exposure).fit()
    return (
        (expit if is_trials else np.exp)(x @ fit.params + fit.params[1] * moves) @ exposure / exposure.sum()
    )


def _risk(x: Floats, moves: Floats, events: Floats, times: Floats, horizon: float) -> Floats:
    slopes = sm.PHReg(times, x, events, ties="efron").fit().params
    order = np.argsort(times)
    at_risk = np.cumsum(np.exp(x @ slopes)[order][::-1])[::-1]
    baseline = np.sum(1 / at_risk[(events * (times <= horizon))[order] == 1])
    return -np.expm1(-baseline * np.exp(x @ slopes + slopes[0] * moves)).mean(axis=1)


def _panel(x: Floats, moves: Floats, table: pd.DataFrame, factors: list[str]) -> Floats:
    """Least squares within units, or a Poisson regression with every indicator for what is never negative."""
    (unit, *periods), outcome = factors, table.outcome.to_numpy(float)
    x = np.hstack([x, *(pd.get_dummies(table[name], drop_first=True) for name in periods)]).astype(float)
    if outcome.min() >= 0 and outcome.max() > 1 and outcome.std() > outcome.mean() / 2:
        fit = sm.GLM(outcome, np.hstack([x, pd.get_dummies(table[unit])]), sm.families.Poisson()).fit()
        return (fit.mu * np.exp(fit.params[0] * moves)).mean(axis=1)
    both = pd.DataFrame(np.column_stack([outcome, x]))
    within = (both - both.groupby(table[unit].to_numpy()).transform("mean")).to_numpy()
    return outcome.mean() + sm.OLS(within[:, 0], within[:, 1:]).fit().params[0] * moves.mean(axis=1)
