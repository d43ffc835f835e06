"""The coordinates that the kernels work in: one unit is about one standard deviation of a column."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from doselab.models.arrays import Floats

FEW_VALUES = 10
WORTH_STRAIGHTENING = 0.25  # nats a value; a half-normal column gains less, and a lognormal one more
SUMMARY_VALUES = 2000


@dataclass(frozen=True)
class Axis:
    """z = (asinh((x - pivot) / knee) - centre) / scale, or (x - centre) / scale when there is no knee."""

    centre: float = 0.0
    scale: float = 1.0
    pivot: float = 0.0
    knee: float | None = None

    @classmethod
    def fit(cls, values: Floats, *, transform: bool) -> Self:
        """Only the distinct values count, so that no heap of ties draws the axis tight around itself."""
        distinct = np.unique(values)
        if len(distinct) < 2:
            return cls(centre=float(distinct[0]), scale=abs(float(distinct[0])) or 1.0)
        distinct = distinct[np.linspace(0, len(distinct) - 1, min(len(distinct), SUMMARY_VALUES)).astype(int)]
        bent = cls()
        if transform and len(distinct) > FEW_VALUES:
            candidates = [
                cls(pivot=float(pivot), knee=float(knee))
                for pivot in np.quantile(distinct, [0, 0.5, 1])
                for knee in np.quantile(np.abs(distinct - pivot), [0.1, 0.5])
            ]
            best = max(candidates, key=lambda axis: axis._normality(distinct))
            if best._normality(distinct) > bent._normality(distinct) + WORTH_STRAIGHTENING:
                bent = best
        lower, centre, upper = np.quantile(bent.position(distinct), [0.25, 0.5, 0.75])
        return cls(float(centre), float(upper - lower) / 1.349, bent.pivot, bent.knee)

    def position(self, values: Floats) -> Floats:
        bent = values if self.knee is None else np.arcsinh((values - self.pivot) / self.knee)
        return (bent - self.centre) / self.scale

    def stretch(self, values: Floats) -> Floats:
        """dz/dx, which turns a density in z into one per unit of the column."""
        if self.knee is None:
            return np.full(len(values), 1 / self.scale)
        return np.asarray(1 / (self.scale * np.hypot(values - self.pivot, self.knee)))

    @property
    def unit(self) -> float:
        """The length of one step of z at the centre, in the column's own units."""
        return self.scale if self.knee is None else float(self.scale * self.knee * np.cosh(self.centre))

    def _normality(self, values: Floats) -> float:
        """The log-likelihood of `values`, up to a constant, if their positions are normal."""
        return float(np.log(self.stretch(values)).mean() - np.log(self.position(values).std()))
