"""A density in two parts: whether the dose sits on an atom, and where it lies when it does not."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import expit

from doselab.models.arrays import Floats
from doselab.models.data.sample import Sample
from doselab.models.densities.base import BroadcastDensity, Density, FittedDensity
from doselab.models.densities.likelihood import maximise
from doselab.models.densities.predictors import Predictors
from doselab.models.errors import InputError

FLOOR = 1e-100  # no GPS is zero, and its square still fits in a float
MIN_SMOOTH_ROWS = 5


class SmoothPart(Protocol):
    def __call__(self, doses: Floats, rows: Sample) -> Floats:
        """The density off the atoms. `doses` is (rows, 1) or (1, doses), and broadcasts against the rows."""


class ParametricPart(SmoothPart, Protocol):
    @property
    def point(self) -> Floats:
        """The maximum, on the likelihood's own scale. A refit sets out from it, and so needs fewer steps."""


AtomModel = Callable[[Sample], Floats]  # (rows,): pₖ(x), the probability of an atom within its risk set


class TwoPartDensity(BroadcastDensity):
    """r(aₖ, x) = pₖ(x) Π(1 − pⱼ(x)) over j < k at atom aₖ, and smooth(t, x) Πⱼ (1 − pⱼ(x)) elsewhere."""

    atoms: tuple[float, ...]
    atom_models: tuple[AtomModel, ...]
    smooth: SmoothPart

    def _evaluate(self, doses: Floats, rows: Sample) -> Floats:
        values, rest, masses = self.smooth(doses, rows), np.ones((len(rows), 1)), []
        for model in self.atom_models:
            masses.append(rest * model(rows)[:, None])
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


def risk_set(sample: Sample, number: int) -> Sample:
    """The rows on none of the atoms before this one."""
    return sample.take(~np.isin(sample.dose, sample.atoms[:number])) if number else sample


class Parametric(Density, ABC):
    """A parametric smooth part, beside a logistic model for each atom."""

    @abstractmethod
    def transform(self, doses: Floats, limits: tuple[float, float]) -> Floats:
        """The scale on which the covariates act linearly."""

    @abstractmethod
    def fit_smooth(
        self, rows: Sample, predictors: Predictors, limits: tuple[float, float], start: Floats | None
    ) -> ParametricPart: ...

    def fit(self, sample: Sample, seed: int) -> "FittedParametric":
        rows, limits = smooth_rows(sample), boundaries(sample)
        predictors = Predictors.tune(rows, self.transform(rows.dose, limits))
        return FittedParametric(self, sample, predictors, limits)


class FittedParametric(TwoPartDensity):
    smooth: ParametricPart
    atom_models: tuple["Logistic", ...]

    def __init__(
        self,
        family: Parametric,
        sample: Sample,
        predictors: Predictors,
        limits: tuple[float, float],
        warm_start: "FittedParametric | None" = None,
    ):
        self.family, self.predictors, self.limits = family, predictors, limits
        self.name, self.atoms = type(family).__name__.lower(), sample.atoms
        self.tuned = {"penalty": predictors.penalty}
        rows = sample.take(~sample.on_atom) if self.atoms else sample
        start = warm_start.smooth.point if warm_start else None
        self.smooth = family.fit_smooth(rows, predictors, limits, start)
        starts = warm_start.atom_models if warm_start else [None] * len(self.atoms)
        self.atom_models = tuple(
            Logistic.fit(risk_set(sample, number), atom, predictors, starts[number])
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
    """P(T = atom | x) = expit(β·x)."""

    predictors: Predictors
    coefficients: Floats

    @classmethod
    def fit(
        cls, sample: Sample, atom: float, predictors: Predictors, warm_start: "Logistic | None" = None
    ) -> "Logistic":
        sign = np.where(sample.dose == atom, 1.0, -1.0)

        def likelihood(index: Floats, _: float) -> tuple[Floats, Floats, Floats]:
            margin = sign * index
            value = np.minimum(margin, 0) - np.log1p(np.exp(-np.abs(margin)))  # log_expit, but vectorised
            return value, -sign * np.expm1(value), np.zeros_like(index)

        # A weak prior keeps the coefficients finite when a covariate separates the atom's rows.
        penalties = np.where(
            predictors.penalties > 0, predictors.penalties / 4 + 0.25 / sample.unit_count, 1e-8
        )
        start = np.append(warm_start.coefficients if warm_start else np.zeros(len(penalties)), 0.0)
        point = maximise(likelihood, predictors(sample), sample.weights, penalties, start)
        return cls(predictors, point[:-1])

    def __call__(self, rows: Sample) -> Floats:
        return np.asarray(expit(np.clip(self.predictors.index(rows, self.coefficients), -15, 15)))
