"""How strongly each covariate goes with the dose, before and after weighting."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from doselab.models.arrays import Floats, mid_ranks
from doselab.models.data.anonymity import LEAST_ROWS
from doselab.models.data.sample import Sample
from doselab.models.learners.additive import standardised
from doselab.models.panels.absorber import within_levels

MAX_ROWS = 100_000
BALANCED = 0.1
COLUMNS = ["covariate", "level", "before", "after", "nonlinear_before", "nonlinear_after"]


def balance_table(sample: Sample, multipliers: Floats) -> pd.DataFrame:
    """One record for each numeric covariate and each level of a category.

    `before` and `after` are correlations with the dose. The nonlinear columns hold the largest absolute
    correlation between the covariate's rank or its square, and the dose's rank, its square or an atom.
    In a panel they are those of what the levels leave.
    """
    rows = sample.some_rows(MAX_ROWS, np.random.default_rng(0))
    sample, multipliers = sample.take(rows), multipliers[rows]
    within = within_levels(sample.panel, sample.weights)
    on_atoms = 1.0 * (sample.dose[:, None] == np.array(sample.atoms))
    doses = np.column_stack([_shapes(within(sample.dose), sample.weights), within(on_atoms)])
    stages = [
        (weights / weights.sum(), standardised(doses, weights))
        for weights in (sample.weights, sample.weights * multipliers)
    ]
    records: list[tuple[object, ...]] = []
    for column, values in zip(sample.columns, sample.covariates.T, strict=True):
        if column.levels is None:
            if 0 < np.count_nonzero(values != np.median(values)) < LEAST_ROWS:
                continue  # its correlation would give those rows' doses away
            shapes = _shapes(within(values), sample.weights)
            before, after = ((standardised(shapes, shares).T * shares) @ terms for shares, terms in stages)
            nonlinear = np.abs(before[1:, 1:]).max(), np.abs(after[1:, 1:]).max()
            records.append((column.name, "", before[0, 0], after[0, 0], *nonlinear))
        else:
            records += _level_records(column.name, column.levels, values, stages)
    return pd.DataFrame(records, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[2:], float))


def worst_first(balance: pd.DataFrame) -> pd.DataFrame:
    """The table, sorted by what is left after weighting, which it gains as the column `remaining`."""
    remaining = np.maximum(balance["after"].abs(), balance["nonlinear_after"])
    return balance.assign(remaining=remaining).sort_values("remaining", ascending=False, kind="stable")


def is_unbalanced(correlations: Any) -> Any:
    """The one rule of the concerns and the tables. It goes by the two decimals that they print."""
    return np.abs(np.round(correlations, 2)) > BALANCED


def _shapes(values: Floats, weights: Floats) -> Floats:
    ranks = mid_ranks(values, weights) - 0.5
    return np.column_stack([values, ranks, ranks**2])


def _level_records(
    name: str, levels: tuple[str, ...], values: Floats, stages: list[tuple[Floats, Floats]]
) -> Iterator[tuple[object, ...]]:
    codes, correlations = values.astype(int), []
    for shares, terms in stages:
        share = np.bincount(codes, shares)
        products = np.column_stack([np.bincount(codes, shares * term) for term in terms.T])
        correlations.append(products / np.sqrt(np.maximum(share * (1 - share), 1e-12))[:, None])
    present = np.flatnonzero(np.bincount(codes) >= LEAST_ROWS)
    # Of two levels, each mirrors the other.
    for code in present[1:] if len(present) == 2 else present:
        before, after = (each[code] for each in correlations)
        yield name, levels[code], before[0], after[0], np.abs(before[1:]).max(), np.abs(after[1:]).max()
