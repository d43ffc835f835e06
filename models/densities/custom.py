"""Densities that come from outside: the user's own object, and a simulation's true density."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from inspect import signature
from typing import Any, Protocol, runtime_checkable

import numpy as np

from doselab.models.arrays import Floats
from doselab.models.data.sample import Sample
from doselab.models.densities.base import Density, FittedDensity
from doselab.models.errors import InputError

PairDensity = Callable[[Floats, Floats], Floats]


@runtime_checkable
class DensityModel(Protocol):
    """`density` gives one value per row: a probability at an atom, and per unit of dose elsewhere."""

    def fit(self, X: Floats, t: Floats, /) -> Any: ...

    def density(self, t: Floats, X: Floats, /) -> Floats: ...


def as_density(model: DensityModel | Density) -> Density:
    if isinstance(model, Density):
        return model
    if hasattr(model, "as_density"):  # doselab's own objects have a faster path than pair by pair
        return as_density(model.as_density())
    if not isinstance(model, DensityModel):
        raise InputError(f"A density is a name or an object with fit(X, t) and density(t, X), not {model!r}.")
    return Custom(model=model)


class Custom(Density):
    """The user's object. Copies of it are fitted, so the original stays as it was."""

    model: Any

    def fit(self, sample: Sample, seed: int) -> FittedDensity:
        model = deepcopy(self.model)
        if "sample_weight" in signature(model.fit).parameters:
            model.fit(sample.design, sample.dose, sample_weight=sample.weights)
        elif sample.roles.weights is None:
            # The weights of a resample are counts, which repeated rows can stand for.
            rows = np.repeat(
                np.arange(len(sample)), np.rint(sample.weights / sample.weights.min()).astype(int)
            )
            model.fit(sample.design[rows], sample.dose[rows])
        else:
            raise InputError(
                "The rows have weights, so the density's fit method needs a sample_weight argument."
            )
        return _Pairwise("custom", model.density, self)


class Oracle(Density):
    """The true density of a simulation. There is nothing to fit."""

    function: PairDensity

    def fit(self, sample: Sample, seed: int) -> FittedDensity:
        return _Pairwise("oracle", self.function, self)


@dataclass(frozen=True, eq=False)
class _Pairwise(FittedDensity):
    name: str
    function: PairDensity
    family: Density

    def at(self, rows: Sample) -> Floats:
        return self._evaluate(rows.dose, rows)

    def matrix(self, doses: Floats, rows: Sample) -> Floats:
        return np.column_stack([self._evaluate(np.full(len(rows), dose), rows) for dose in doses])

    def refit(self, sample: Sample) -> FittedDensity:
        return self.family.fit(sample, 0)

    def _evaluate(self, doses: Floats, rows: Sample) -> Floats:
        values = np.asarray(self.function(doses, rows.design), float)
        if values.shape != doses.shape or not (np.isfinite(values) & (values >= 0)).all():
            raise InputError(
                f"The {self.name} density must return one finite, non-negative value for each row."
            )
        return np.asarray(np.maximum(values, np.finfo(float).tiny))
