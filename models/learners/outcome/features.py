"""Features: the functions of the covariates that terms are made from, and their values on a sample."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from doselab.models.arrays import Floats, Ints, centre_and_scale, glance
from doselab.models.data.folds import CHUNK_ROWS
from doselab.models.data.sample import Sample

Recipe = Callable[[Floats], Floats]  # from (inputs, rows) to (rows,)


@dataclass(frozen=True, eq=False)
class Feature:
    """(recipe(inputs) − centre) / scale."""

    recipe: Recipe
    inputs: "tuple[Feature, ...] | int | slice"  # other features, or one or more columns of `Sample.design`
    centre: float
    scale: float
    levels: int  # about how many distinct values it takes


class FeatureTable:
    """The values of features on one sample's rows, each computed when it is first asked for.

    `known` holds values that a recipe cannot give, such as out-of-fold predictions.
    """

    def __init__(self, sample: Sample, known: Mapping[Feature, Floats] | None = None) -> None:
        self.sample, self._known = sample, known or {}
        self._values = dict(self._known)

    def __getitem__(self, feature: Feature) -> Floats:
        if feature not in self._values:
            raw = self._raw(feature.recipe, feature.inputs)
            self._values[feature] = (raw - feature.centre) / feature.scale
        return self._values[feature]

    def matrix(self, features: Sequence[Feature], rows: Ints | slice = slice(None)) -> Floats:
        """(features, rows)."""
        values = np.empty((len(features), len(self.sample.dose[rows])))
        for position, feature in enumerate(features):
            values[position] = self[feature][rows]
        return values

    def forget(self) -> None:
        self._values = dict(self._known)

    def take(self, rows: Ints) -> "FeatureTable":
        part = FeatureTable(self.sample.take(rows), {f: values[rows] for f, values in self._known.items()})
        part._values = {feature: values[rows] for feature, values in self._values.items()}
        return part

    def derive(self, recipe: Recipe, inputs: Sequence[Feature] | int, standardise: bool = True) -> Feature:
        """A new feature, by default with mean 0 and variance 1 on these rows."""
        made_from = inputs if isinstance(inputs, int) else tuple(inputs)
        raw = self._raw(recipe, made_from)
        centre, scale = centre_and_scale(raw, self.sample.weights) if standardise else (0.0, 1.0)
        feature = Feature(recipe, made_from, centre, scale, len(np.unique(glance(raw))))
        self._values[feature] = (raw - centre) / scale
        return feature

    def _raw(self, recipe: Recipe, inputs: tuple[Feature, ...] | int | slice) -> Floats:
        if not isinstance(inputs, tuple):
            return recipe(self.sample.design[:, inputs])
        if len(self.sample) <= CHUNK_ROWS:
            return recipe(self.matrix(inputs))
        chunks = (slice(start, start + CHUNK_ROWS) for start in range(0, len(self.sample), CHUNK_ROWS))
        return np.concatenate([recipe(self.matrix(inputs, rows)) for rows in chunks])
