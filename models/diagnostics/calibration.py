"""Whether the density describes doses that it never saw."""

import numpy as np
import pandas as pd

from doselab.models.arrays import Floats
from doselab.models.data.sample import Sample
from doselab.models.densities.auto import log_likelihood
from doselab.models.densities.base import FittedDensity
from doselab.models.estimators.problem import Problem

BINS = 10
MAX_ROWS = 5_000


def check_density(held_out: list[tuple[Problem, Sample]], sample: Sample) -> tuple[float, pd.DataFrame]:
    """The mean log-likelihood, and the share of the doses below each decile that the density predicted."""
    scores = [
        np.average(log_likelihood(p.density, rows, sample.dose_sd), weights=rows.weights)
        for p, rows in held_out
    ]
    grid, levels, below = _integration_grid(sample), np.linspace(0, 1, BINS + 1)[1:-1], []
    given = np.unique(sample.dose[~sample.on_atom])
    edges = np.concatenate([given[:1], (given[1:] + given[:-1]) / 2, given[-1:]])
    for problem, rows in held_out:
        rows = rows.at_most(MAX_ROWS // len(held_out), problem.seed)
        start, end = _probability_below(problem.density, rows, grid, edges)
        # A row is spread evenly over its dose's probability, in place of a random draw from it.
        reached = np.clip((levels[:, None] - start) / np.maximum(end - start, 1e-12), 0, 1)
        below.append(reached @ rows.weights / len(rows))
    sizes = [len(rows) for _, rows in held_out]
    table = pd.DataFrame({"predicted": levels, "observed": np.average(below, axis=0, weights=sizes)})
    return float(np.average(scores, weights=sizes)), table


def _integration_grid(sample: Sample) -> Floats:
    doses = sample.dose[~sample.on_atom]
    grid = np.union1d(np.quantile(doses, np.linspace(0, 1, 121)), np.linspace(doses.min(), doses.max(), 121))
    return grid[~np.isin(grid, sample.atoms)]


def _probability_below(density: FittedDensity, rows: Sample, grid: Floats, edges: Floats) -> Floats:
    """(2, rows): P(T < tᵢ | xᵢ) and P(T ≤ tᵢ | xᵢ), within the observed range of doses.

    Off the atoms, a dose stands for the stretch between two `edges`, as a rounded one does.
    """
    atoms = np.array(rows.atoms)
    smooth, masses = np.split(density.matrix(np.concatenate([grid, atoms]), rows), [len(grid)], axis=1)
    areas = (smooth[:, 1:] + smooth[:, :-1]) / 2 * np.diff(grid)
    above = np.searchsorted(edges, rows.dose).clip(1, len(edges) - 1)
    ends = np.where(rows.on_atom, rows.dose, edges[[above - 1, above]])
    passed = np.clip((ends[:, :, None] - grid[:-1]) / np.diff(grid), 0, 1)
    shares = (areas * passed).sum(axis=2) / np.maximum(areas.sum(axis=1), np.finfo(float).tiny)
    on_atoms = masses * np.array([atoms < rows.dose[:, None], atoms <= rows.dose[:, None]])
    return np.asarray(shares * np.maximum(1 - masses.sum(axis=1), 0) + on_atoms.sum(axis=2))
