"""A kernel density fitted to a sample, in the dose's own units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from doselab.models.arrays import Floats
from doselab.models.data.sample import Sample
from doselab.models.densities.base import FittedDensity
from doselab.models.densities.kde.bandwidths import search_precisions
from doselab.models.densities.kde.clusters import NO_CLUSTER, ClusterLookup
from doselab.models.densities.kde.family import Kde
from doselab.models.densities.kde.loops import Points
from doselab.models.densities.kde.smoother import Precisions, Smoother
from doselab.models.densities.kde.space import Space
from doselab.models.errors import InputError
from doselab.models.runtime.tuning import Search

TEXTBOOK_PRIOR = 1e-15  # given bandwidths ask for the plain estimator; this only settles 0/0
BELOW_ZERO = 1e-6  # doses that were all positive make a negative one unlikely, and not impossible


@dataclass(eq=False, kw_only=True)
class FittedKde(FittedDensity):
    family: Kde
    seed: int
    smoother: Smoother
    precisions: Precisions
    lookup: ClusterLookup
    bandwidths: dict[str, float]  # by column name, the dose first
    tuned: Mapping[str, Any] = field(default_factory=dict)
    searches: Sequence[Search] = ()
    name: str = "kde"

    @classmethod
    def fit(cls, family: Kde, sample: Sample, seed: int) -> Self:
        kept = sample.at_most(family.max_rows, seed)
        space = Space.fit(sample, transform=family.transform and family.bandwidths is None)
        smoother = Smoother(space, _references(space, kept), family.kernel == "gaussian")
        names = [sample.roles.dose, *(column.name for column in sample.columns)]
        if family.bandwidths is None:
            precisions, found = search_precisions(smoother, kept, restarts=family.restarts, seed=seed)
            searches = [found]
        else:
            precisions, searches = _from_bandwidths(space, names, family.bandwidths), []
        bandwidths = dict(zip(names, _to_bandwidths(space, precisions).tolist(), strict=True))
        return cls(
            family=family,
            seed=seed,
            smoother=smoother,
            precisions=precisions,
            lookup=ClusterLookup.of(sample),
            bandwidths=bandwidths,
            tuned={
                "dose_bandwidth": bandwidths[names[0]],
                # By position, since a column's name may be no valid parameter key.
                **{f"bandwidth_{number}": bandwidths[name] for number, name in enumerate(names[1:], 1)},
                "prior_rows": precisions.prior * len(kept),
                "reference_rows": len(kept),
            },
            searches=searches,
        )

    def refit(self, sample: Sample) -> Self:
        references = _references(self.smoother.space, sample.at_most(self.family.max_rows, self.seed))
        return replace(
            self, smoother=replace(self.smoother, references=references), lookup=ClusterLookup.of(sample)
        )

    def at(self, rows: Sample, *, leave_out: bool = True) -> Floats:
        return self._per_unit(self.smoother.at(self._points(rows, leave_out), self.precisions), rows.dose)

    def matrix(self, doses: Floats, rows: Sample, *, leave_out: bool = True) -> Floats:
        doses = np.asarray(doses, float)
        if not len(doses):
            return np.empty((len(rows), 0))
        placed, points = self.smoother.space.place(doses), self._points(rows, leave_out)
        return self._per_unit(self.smoother.matrix(placed, points, self.precisions), doses)

    def _points(self, rows: Sample, leave_out: bool) -> Points:
        clusters = self.lookup.clusters(rows) if leave_out else np.full(len(rows), NO_CLUSTER, np.int32)
        return self.smoother.space.points(rows)._replace(clusters=clusters)

    def _per_unit(self, values: Floats, doses: Floats) -> Floats:
        """Rescale, in place, values whose last axis runs over `doses`."""
        space = self.smoother.space
        low, high = space.bounds
        below = doses < low
        values[..., doses > high] = 0
        values[..., below] = (
            0 if low in space.atoms else BELOW_ZERO * self.smoother.broad(space.place(doses[below]))
        )
        values *= np.where(np.isin(doses, space.atoms), 1, space.dose.stretch(doses))
        return np.maximum(values, np.finfo(float).tiny, out=values)


def _references(space: Space, sample: Sample) -> Points:
    points = space.points(sample)
    return points.take(np.argsort(points.dose, kind="stable"))


def _units(space: Space) -> Floats:
    return np.array([axis.unit for axis in (space.dose, *space.covariates)])


def _to_bandwidths(space: Space, precisions: Precisions) -> Floats:
    precision = np.array([precisions.dose, *precisions.covariates])
    with np.errstate(divide="ignore"):
        spread = _units(space) / np.sqrt(precision)
    return np.asarray(np.where([False, *space.categorical], np.exp(-precision / 2), spread))


def _from_bandwidths(space: Space, names: list[str], given: Sequence[float]) -> Precisions:
    if len(given) != len(names):
        raise InputError(f"There are {len(given)} bandwidths for {len(names)} columns: {', '.join(names)}.")
    bandwidths, category = np.array(given), np.array([False, *space.categorical])
    for name, bandwidth, is_category in zip(names, bandwidths, category, strict=True):
        if is_category and bandwidth > 1:
            raise InputError(
                f"The bandwidth of the category {name!r} is a weight up to 1, not {bandwidth:g}."
            )
    if np.isinf(bandwidths[0]):
        raise InputError(f"The bandwidth of the dose {names[0]!r} must be finite.")
    precision = np.where(category, -2 * np.log(bandwidths), (_units(space) / bandwidths) ** 2)
    if (precision > 1e10).any():
        raise InputError(f"The bandwidth of {names[precision.argmax()]!r} is too small beside its spread.")
    return Precisions(float(precision[0]), precision[1:], TEXTBOOK_PRIOR)
