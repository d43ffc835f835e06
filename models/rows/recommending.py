"""Each row's best plausible dose."""

from math import isfinite
from numbers import Real
from typing import NamedTuple

import numpy as np

from doselab.models.arrays import Floats, Ints, row_blocks
from doselab.models.errors import InputError
from doselab.models.estimands.best_dose import Payoff
from doselab.models.estimands.curve import Columns, Curve
from doselab.models.rows.model import Cases, RowModel

HALVINGS = 60


class Offers(NamedTuple):
    """What some rows could be given."""

    gains: Floats  # (rows, candidates): the payoff over the usual one, and −∞ at an implausible dose
    usual: Floats  # (rows,): the mean payoff over the doses that rows like it got


def candidates(curve: Curve) -> Ints:
    """The nodes that some row lies nearest to, by dose. On a price list those are its prices."""
    nodes = np.flatnonzero(curve.shares > 0)
    return nodes[np.argsort(curve.nodes[nodes])]


def offers(model: RowModel, covariates: Floats, payoff: Payoff) -> Offers:
    nodes, doses = candidates(model.curve), model.curve.nodes
    gains, usual = np.empty((len(covariates), len(nodes)), np.float32), np.empty(len(covariates))

    def fill(rows: slice, cases: Cases) -> None:
        payoffs = payoff(model.means(cases), doses)
        weighted = np.einsum("ij,ij->i", payoffs, model.plausibility.usual[cases.strata])
        usual[rows] = cases.by_row(weighted[:, None])[:, 0]
        plausible = cases.by_row(cases.plausible[:, nodes].astype(np.float32)) >= 0.5
        gains[rows] = np.where(plausible, cases.by_row(payoffs[:, nodes]) - usual[rows, None], -np.inf)

    model.in_chunks(fill, covariates)
    return Offers(gains, usual)


def recommend(model: RowModel, covariates: Floats, payoff: Payoff, budget: float | None = None) -> Columns:
    """A row for which no dose is plausible gets NaN, and none of the budget."""
    doses, (gains, usual) = model.curve.nodes[candidates(model.curve)], offers(model, covariates, payoff)
    choices = allocate(gains, doses, budget)
    best = gains[np.arange(len(gains)), choices].astype(float)
    supported = np.isfinite(best)
    return {
        "dose": np.where(supported, doses[choices], np.nan),
        "gain": np.where(supported, best, np.nan),
        "payoff": np.where(supported, usual + best, np.nan),
        "supported": supported,
        "imputed": np.isnan(covariates).any(axis=1),
    }


def allocate(gains: Floats, doses: Floats, budget: float | None) -> Ints:
    """Each row maximises gain − λ · dose, at the least price λ ≥ 0 that keeps the sum within the budget.

    Rows that are indifferent at that price then take their larger dose in turn, while the budget lasts.
    """
    if budget is not None and not (isinstance(budget, Real) and isfinite(budget)):
        raise InputError(f"The budget must be one finite number, not {budget!r}.")
    most, least = gains.argmax(axis=1), np.isfinite(gains).argmax(axis=1)
    counts = np.isfinite(gains[np.arange(len(gains)), most])
    if budget is None or doses[most] @ counts <= budget:
        return np.asarray(most)
    if (needed := doses[least] @ counts) > budget:
        raise InputError(
            f"The budget of {budget:.10g} is too small: the lowest plausible doses add up to {needed:.10g}. "
            "It caps the sum of the rows' doses."
        )
    rows = np.flatnonzero(most != least)
    steepest = (gains[rows, most[rows]] - gains[rows, least[rows]]).max() / np.diff(doses).min()
    cheap, dear = 1e-12 * steepest, steepest
    for _ in range(HALVINGS):
        price, choices = np.sqrt(cheap * dear), least.copy()
        for block in row_blocks(len(rows), len(doses)):
            choices[rows[block]] = (gains[rows[block]] - price * doses).argmax(axis=1)
        if doses[choices] @ counts > budget:
            cheap, most = price, choices
        else:
            dear, least = price, choices
        rows = rows[most[rows] != least[rows]]
    raised = rows[np.cumsum(doses[most[rows]] - doses[least[rows]]) <= budget - doses[least] @ counts]
    least[raised] = most[raised]
    return np.asarray(least)
