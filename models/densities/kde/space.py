"""From a sample's columns to kernel coordinates, with the atoms and bounds of the dose."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from doselab.models.arrays import Floats, Mask
from doselab.models.data.sample import Sample
from doselab.models.densities.kde.axes import Axis
from doselab.models.densities.kde.loops import FAR, Points
from doselab.models.errors import InputError


@dataclass(frozen=True, eq=False)
class Space:
    """Settled on the first sample, and kept for its folds and resamples."""

    dose: Axis
    covariates: tuple[Axis, ...]
    categorical: Mask
    atoms: tuple[float, ...]
    bounds: tuple[float, float]  # an atom at an end of the doses, or zero under doses that are all positive

    @classmethod
    def fit(cls, sample: Sample, *, transform: bool) -> Self:
        free = sample.dose[~sample.on_atom]
        if not len(free) or free.min() == free.max():
            raise InputError(f"The kde density needs two values of {sample.roles.dose!r} beside its atoms.")
        lowest, highest = min([free.min(), *sample.atoms]), max([free.max(), *sample.atoms])
        low = lowest if lowest in sample.atoms else 0.0 if lowest >= 0 else -np.inf
        high = highest if highest in sample.atoms else np.inf
        axes = tuple(
            Axis() if is_category else Axis.fit(values, transform=transform)
            for values, is_category in zip(sample.covariates.T, sample.categorical, strict=True)
        )
        return cls(Axis.fit(free, transform=transform), axes, sample.categorical, sample.atoms, (low, high))

    def points(self, sample: Sample) -> Points:
        covariates = np.empty(sample.covariates.shape, np.float32)
        for column, axis in enumerate(self.covariates):
            covariates[:, column] = np.clip(axis.position(sample.covariates[:, column]), -FAR, FAR)
        weights, clusters = sample.weights.astype(np.float32), sample.fold_units.astype(np.int32)
        return Points(covariates, self.place(sample.dose), weights, clusters)

    def place(self, doses: Floats) -> Floats:
        """The doses' coordinates. Each atom gets a place of its own, beyond the reach of any kernel."""
        placed = np.clip(self.dose.position(np.nan_to_num(doses)), -FAR, FAR)
        for number, atom in enumerate(self.atoms):
            placed[doses == atom] = (number + 2) * FAR
        return placed.astype(np.float32)

    @property
    def walls(self) -> Floats:
        """The bounds' coordinates."""
        return self.dose.position(np.array(self.bounds))

    def mirrors(self, reach: float) -> Floats:
        """The reflections that fold a kernel of that reach back inside the bounds, as (sign, shift)."""
        low, high = self.walls
        if np.isfinite(high - low):
            period = 2 * (high - low)
            turns = int(reach / period) + 1
            shifts = period * np.arange(-turns, turns + 1)
            images = [(1, shift) for shift in shifts] + [(-1, 2 * low + shift) for shift in shifts]
        else:
            images = [(1, 0), *((-1, 2 * wall) for wall in (low, high) if np.isfinite(wall))]
        return np.array(images, np.float32)
