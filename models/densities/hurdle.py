"""A density in two parts: whether the dose sits on an atom, and where it lies when it does not."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import expit

from doselab.models.arrays import Floats
from doselab.models.data.sample import Sample
from doselab.models.densities.base import Density, FittedDensity
from doselab.models.densities.likelihood import maximise
from doselab.models.densities.predictors import Predictors
from doselab.models.errors import InputError

FLOOR = 1e-100  # no GPS is zero, and its square still fits in a float
MIN_SMOOTH_ROWS = 5


class SmoothPart(Protocol):
    def __call__(self, doses: Floats, rows: Sample) -> Floats:
        """The density off the atoms. `doses` is a column, one for each row, or a line shared by all."""


class ParametricPart(SmoothPart, Protocol):
    @property
    def point(self) -> Floats:
        """The maximum, on the likelihood's own scale. A refit sets out from it, and so needs fewer steps."""


class Chance(Protocol):
    def __call__(self, rows: Sample) -> Floats:
        """The probability of one atom among the rows that are on none of the earlier ones."""


class TwoPartDensity(FittedDensity):
    atoms: tuple[float, ...]
    chances: tuple[Chance, ...]
    smooth: SmoothPart

    def at(self, rows: Sample) -> Floats:
        return self._evaluate(rows.dose[:, None], rows)[:, 0]

    def matrix(self, doses: Floats, rows: Sample) -> Floats:
        return self._evaluate(doses[None, :], rows)

    def _evaluate(self, doses: Floats, rows: Sample) -> Floats:
        values, rest, masses = self.smooth(doses, rows), np.ones((len(rows), 1)), []
        for chance in self.chances:
            masses.append(rest * chance(rows)[:, None])
            rest = rest - masses[-1]
        if masses:
            values *= rest
        for atom, mass in zip(self.atoms, masses, strict=True):
            np.copyto(values, mass, where=doses == atom)
        return np.maximum(values, FLOOR, out=values)


def boundaries(sample: Sample) -> tuple[float, float]:
    """The range of the smooth part. An atom at either end of the doses closes that end."""
    low, high = sample.dose.min(), sample.dose.max()
    return low if low in sample.atoms else -np.inf, high if high in sample.atoms else np.inf


def smooth_rows(sample: Sample) -> Sample:
    rows = sample.take(~sample.on_atom) if sample.atoms else sample
    if len(rows) < MIN_SMOOTH_ROWS or np.ptp(rows.dose) == 0:
        raise InputError(
            f"Too few rows have {sample.roles.dose!r} off its atoms to fit a density. Use atoms=None."
        )
    return rows


def has_smooth_part(sample: Sample) -> bool:
    """A resample of very few clusters can miss it altogether."""
    doses = sample.dose[~sample.on_atom]
    return bool(len(doses) and np.ptp(doses))


def contenders(sample: Sample, number: int) -> Sample:
    """The rows on none of the atoms before this one."""
    return sample.take(~np.isin(sample.dose, sample.atoms[:number])) if number else sample


class Parametric(Density, ABC):
    """A parametric smooth part, beside a logistic model for each atom."""

    @abstractmethod
    def transform(self, doses: Floats, limits: tuple[float, float]) -> Floats:
        """The scale on which the covariates act linearly."""

    @abstractmethod
    def fit_smooth(
        self, rows: Sample, predictors: Predictors, limits: tuple[float, float], near: Floats | None
    ) -> ParametricPart: ...

    def fit(self, sample: Sample, seed: int) -> "FittedParametric":
        rows, limits = smooth_rows(sample), boundaries(sample)
        return FittedParametric(
            self, sample, Predictors.tune(rows, self.transform(rows.dose, limits)), limits
        )


class FittedParametric(TwoPartDensity):
    smooth: ParametricPart
    chances: tuple["Logistic", ...]

    def __init__(
        self,
        family: Parametric,
        sample: Sample,
        predictors: Predictors,
        limits: tuple[float, float],
        near: "FittedParametric | None" = None,
    ):
        self.family, self.predictors, self.limits = family, predictors, limits
        self.name, self.atoms = type(family).__name__.lower(), sample.atoms
        self.tuned = {"penalty": predictors.penalty}
        self.smooth = family.fit_smooth(
            sample.take(~sample.on_atom) if self.atoms else sample,
            predictors,
            limits,
            near.smooth.point if near else None,
        )
        self.chances = tuple(
            Logistic.fit(contenders(sample, number), atom, predictors, near.chances[number] if near else None)
            for number, atom in enumerate(self.atoms)
        )

    def refit(self, sample: Sample) -> FittedDensity:
        if not has_smooth_part(sample):
            return self
        return FittedParametric(self.family, sample, self.predictors, self.limits, self)

    def marginal(self, sample: Sample) -> Floats:
        """The same family with no covariates, as stabilised weights are usually defined."""
        bare = sample.without_covariates()
        return FittedParametric(self.family, bare, Predictors.plain(bare), self.limits).at(bare)


@dataclass(frozen=True, eq=False)
class Logistic:
    predictors: Predictors
    coefficients: Floats

    @classmethod
    def fit(
        cls, sample: Sample, atom: float, predictors: Predictors, near: "Logistic | None" = None
    ) -> "Logistic":
        sign = np.where(sample.dose == atom, 1.0, -1.0)

        def likelihood(index: Floats, _: float) -> tuple[Floats, Floats, Floats]:
            margin = sign * index
            value = np.minimum(margin, 0) - np.log1p(np.exp(-np.abs(margin)))  # log_expit, but vectorised
            return value, -sign * np.expm1(value), np.zeros_like(index)

        # A weak prior keeps the coefficients finite when a covariate separates the atom's rows.
        penalties = np.where(
            predictors.penalties > 0, predictors.penalties / 4 + 0.25 / sample.cluster_count, 1e-8
        )
        start = np.append(near.coefficients if near else np.zeros(len(penalties)), 0.0)
        return cls(
            predictors, maximise(likelihood, predictors(sample), sample.weights, penalties, start)[:-1]
        )

    def __call__(self, rows: Sample) -> Floats:
        return np.asarray(expit(np.clip(self.predictors.index(rows, self.coefficients), -15, 15)))
