"""Optional removal of rows by dose or by GPS. It changes the population that the curve describes."""

from dataclasses import replace

import numpy as np
from pydantic import field_validator

from doselab.models.arrays import Floats, Mask, child_seed, weighted_quantile
from doselab.models.data.sample import Sample
from doselab.models.densities.base import Density
from doselab.models.errors import InputError
from doselab.models.missing.imputation import imputed_once
from doselab.models.options import Options
from doselab.models.panels.usual_doses import with_usual_doses
from doselab.models.runtime.progress import stage

MIN_ROWS_LEFT = 20

Percentiles = tuple[float, float]


class Trim(Options):
    """Percentile ranges of the rows to keep, such as (1, 99). Both are taken before any row goes."""

    dose: Percentiles | None = None
    gps: Percentiles | None = None

    @field_validator("dose", "gps")
    @classmethod
    def _check_range(cls, kept: Percentiles | None) -> Percentiles | None:
        if kept and not (0 <= kept[0] < kept[1] <= 100 and kept[1] > 1):
            raise ValueError(
                f"give the percentiles to keep, from 0 to 100, such as [1, 99], not {list(kept)}."
            )
        return kept


def trimmed(sample: Sample, trim: Trim, density: Density, seed: int) -> Sample:
    """The rows that `trim` keeps, with a note that says how many went."""
    given, sample = len(sample), sample.take(~np.isnan(sample.dose))  # a row without a dose is in no range
    keep, reasons = np.ones(len(sample), bool), []
    if trim.dose:
        keep &= _within(sample.dose, sample.weights, trim.dose)
        reasons.append(f"{sample.roles.dose!r} outside percentiles {trim.dose[0]:g} to {trim.dose[1]:g}")
    if trim.gps:
        with stage("Fitting the density for trimming"):
            complete = with_usual_doses(imputed_once(sample, child_seed(seed, "trim")))
            gps = density.fit(complete, child_seed(seed, "trim")).at(complete)
        # A mass and a density have different units, so each atom has percentiles of its own.
        for rows in (~sample.on_atom, *(sample.dose == atom for atom in sample.atoms)):
            keep[rows] &= _within(gps[rows], sample.weights[rows], trim.gps)
        reasons.append(f"a GPS outside percentiles {trim.gps[0]:g} to {trim.gps[1]:g}")
    if keep.sum() == given:
        return sample
    usable = keep & sample.observed
    if usable.sum() < MIN_ROWS_LEFT or len(np.unique(sample.dose[usable & ~sample.on_atom])) < 2:
        raise InputError(
            f"Trimming leaves {usable.sum():,} rows, too few or too alike for a curve. Trim less."
        )
    kept = sample.take(keep)
    note = (
        f"Trimming removed {given - len(kept):,} of {given:,} rows ({1 - len(kept) / given:.1%}), "
        f"those with {' or '.join(reasons)}. The population changed: the curve describes only the rows kept."
    )
    atoms = tuple(atom for atom in sample.atoms if atom in sample.dose[usable])
    wild = tuple(row for row in sample.wild_rows if kept.dose.min() <= row.dose <= kept.dose.max())
    return replace(kept, atoms=atoms, wild_rows=wild, notes=(*sample.notes, note))


def _within(values: Floats, weights: Floats, percentiles: Percentiles) -> Mask:
    low, high = weighted_quantile(values, np.array(percentiles) / 100, weights)
    return np.asarray((values >= low) & (values <= high))
