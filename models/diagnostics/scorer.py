"""`curve_risk`: a cross-fitted, doubly robust estimate of a curve's squared error.

For a curve f, the truth θ and a reference curve m from the scorer's own outcome model μ,

    (f − θ)² = (f − m)² − 2 (f − m)(θ − m) + (θ − m)².

Both f and m are fitted without one fold. That fold's residuals y − μ(t, x), weighted by 1 / r(t, x), estimate
θ − m. The last term is the same for every run and is left out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from doselab.models.arrays import Floats, Ints, child_seed, weighted_quantile
from doselab.models.data.anonymity import outer_range
from doselab.models.data.nodes import make_nodes, with_atoms
from doselab.models.data.sample import Sample
from doselab.models.densities.auto import Auto
from doselab.models.diagnostics.digest import canonical_columns
from doselab.models.diagnostics.held_out import FOLDS, partition
from doselab.models.missing.imputation import imputed_once
from doselab.models.missing.observation import Observation
from doselab.models.modelled import as_modelled
from doselab.models.panels.absorber import Absorber
from doselab.models.runtime.caching import weak_cache
from doselab.models.runtime.progress import stage

if TYPE_CHECKING:
    from doselab.models.learners.outcome import OutcomeModel

# Runs are ranked only against runs with the same version. Raise it with any change to a score, which
# includes changes to the folds, to the candidate densities and to the outcome model.
VERSION = "4"
CANDIDATES = ("normal", "tobit", "lognormal", "gamma")
DOSES = 25
MIN_CELL_ROWS = 5


@dataclass(frozen=True, eq=False)
class Scorer:
    doses: Floats
    references: Floats  # (folds, doses): m
    corrections: Floats  # (blocks, doses): estimates of θ − m
    models: Sequence["OutcomeModel"]  # μ for each fold, with the covariates in canonical order

    @property
    def block_references(self) -> Floats:
        return self._by_block(self.references)

    def block_losses(self, curves: Sequence[Floats]) -> Floats:
        """`curves` holds, for each fold, the curve at `doses` as fitted without that fold."""
        gaps = self._by_block(np.array(curves) - self.references)
        return np.asarray((gaps**2 - 2 * gaps * self.corrections).mean(axis=1))

    def _by_block(self, by_fold: Floats) -> Floats:
        return by_fold[np.arange(len(self.corrections)) % FOLDS]


def scored_doses(sample: Sample) -> Floats:
    """Evenly spaced from the 5th to the 95th percentile, or over the whole range when those are equal."""
    low, high = weighted_quantile(sample.pooled_dose, [0.05, 0.95], sample.weights)
    low, high = (low, high) if low < high else outer_range(sample.dose)
    return np.linspace(float(low), float(high), DOSES)


@weak_cache
def scorer_for(data: Sample) -> Scorer:
    """It reads nothing but the data, so it is the same for every run on them."""
    from doselab.models.learners.outcome import fit_outcome

    parts = partition(data)
    rows = with_atoms(canonical_columns(parts.thin(data)), "auto")
    folds, blocks = parts.fold_of(rows), parts.block_of(rows)[rows.observed]
    # Codes of clusters follow the order of the file, which must not reach the nuisance models' own folds.
    units = None if rows.units is None else _in_order_of_appearance(rows.units)
    rows = replace(rows, clusters=_in_order_of_appearance(rows.clusters), units=units)
    rows = as_modelled(imputed_once(rows, child_seed(parts.seed, "imputation")), parts.seed)[-1]
    sample = rows.observed_rows()
    doses, nodes = scored_doses(sample), make_nodes(sample)
    models, references, residuals, gps = [], [], np.zeros(len(sample)), np.ones(len(sample))
    with stage("Fitting the scorer", len(parts.folds)) as advance:
        density = Auto(candidates=CANDIDATES).fit(sample, child_seed(parts.seed, "density"))
        for fold in parts.folds:
            train, held = rows.take(folds != fold), folds[rows.observed] == fold
            model = fit_outcome(train.observed_rows(), child_seed(parts.seed, "outcome", fold), nodes)
            model.table.forget()
            models.append(model)
            outcome = model.surface.levelled(train.observed_rows())
            # Over the training rows, as f is: the held-out rows' mean moves against theirs.
            references.append(train.weights @ outcome.matrix(doses, train) / len(train))
            if len(test := sample.take(held)):
                residuals[held] = (test.outcome - outcome.predict(test)) * _without_own_level(test)
                gps[held] = density.refit(train.observed_rows()).at(test)
            advance(1)
    gps /= Observation.fit(rows, child_seed(parts.seed, "observation")).weights(sample)
    corrections = _corrections(sample, doses, residuals, gps, blocks, parts.blocks)
    return Scorer(doses, np.array(references), corrections, models)


def _without_own_level(rows: Sample) -> Floats | float:
    """What makes a panel's residual that of levels fitted without its row. A lone row shows nothing."""
    if not rows.panel:
        return 1.0
    left = 1 - Absorber(rows.panel, rows.weights).leverages()
    return np.asarray((left > 0.1) / np.maximum(left, 0.1))


def _corrections(
    sample: Sample, doses: Floats, residuals: Floats, gps: Floats, blocks: Ints, count: int
) -> Floats:
    """Each block's part in the weighted mean residual of the rows nearest to each dose, times `count`."""
    cells = np.rint((sample.dose - doses[0]) / (doses[1] - doses[0]))
    corrections = np.zeros((count, len(doses)))
    for cell, dose in enumerate(doses):
        rows = np.flatnonzero(
            sample.dose == dose if dose in sample.atoms else (cells == cell) & ~sample.on_atom
        )
        if len(rows) < MIN_CELL_ROWS:
            continue
        # The cap of Ionides (2008), about a median so that the weight to be capped cannot set it.
        weights = sample.weights[rows] / np.maximum(gps[rows], np.median(gps[rows]) / np.sqrt(len(rows)))
        corrections[:, cell] = (
            count * np.bincount(blocks[rows], weights * residuals[rows], count) / weights.sum()
        )
    return corrections


def _in_order_of_appearance(codes: Ints) -> Ints:
    _, first_row, position = np.unique(codes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_row))[position]
