"""The two designs of Turkel (2019): a censored dose, and an outcome quadratic in 20 covariates."""

from abc import abstractmethod
from dataclasses import replace
from typing import Annotated, Literal, Self

import numpy as np
from numpy.random import Generator
from pydantic import Field
from scipy import stats

from doselab.models.arrays import Floats
from doselab.models.data.sample import Sample
from doselab.models.designs.base import Draw
from doselab.models.designs.laws import Censored, Law
from doselab.models.designs.mechanism import Mechanism, RowCount

COVARIATES = 20
PAPER_STEP = 0.05


class Turkel(Mechanism):
    """Y = stated(T) + Xβ + X'BX + N(0, 1). The paper's curve omits E[X'BX], which is the trace of B."""

    sparsity: Annotated[float, Field(ge=0, le=1)] = 0.5  # the share of β and B that is zero
    grid: Literal["benchmark", "paper"] = "benchmark"
    coefficient_seed: Annotated[int, Field(ge=0)] | None = None  # None redraws them for each replicate

    @abstractmethod
    def stated(self, t: Floats) -> Floats:
        """The curve as the paper gives it."""

    def realise(self, rng: Generator) -> Self:
        if self.coefficient_seed is not None:
            return self
        return self.model_copy(update={"coefficient_seed": int(rng.integers(2**63))})

    def coefficients(self) -> tuple[Floats, Floats]:
        """β, and B with an entry for each ordered pair."""
        rng = np.random.default_rng(self.coefficient_seed or 0)
        values = rng.normal(size=COVARIATES + COVARIATES**2)
        values[rng.permutation(len(values))[: round(self.sparsity * len(values))]] = 0
        return values[:COVARIATES], values[COVARIATES:].reshape(COVARIATES, COVARIATES)

    def covariates(self, rng: Generator, rows: int) -> Floats:
        return rng.normal(size=(rows, COVARIATES))

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        linear, pairs = self.coefficients()
        return np.asarray(rng.normal(self.stated(t) + ((linear + x @ pairs) * x).sum(axis=1)))

    def curve(self, t: Floats) -> Floats:
        return self.stated(t) + float(np.trace(self.coefficients()[1]))

    def scored_doses(self, sample: Sample) -> Floats:
        if self.grid == "benchmark":
            return super().scored_doses(sample)
        return PAPER_STEP * np.arange(int(np.percentile(sample.dose, 90) / PAPER_STEP) + 1)

    def draw(self, seed: int) -> Draw:
        return replace(super().draw(seed), stated=self.stated)


class TurkelLinear(Turkel):
    """Table 1: a straight line, and weak confounding by one covariate."""

    rows: RowCount = 2000

    def dose_law(self, x: Floats) -> Law:
        return Censored(stats.norm(0.8 * x[:, 0]))

    def stated(self, t: Floats) -> Floats:
        return 4 * t


class TurkelNonlinear(Turkel):
    """Table 2: a cubic, and a dose that three covariates nearly determine."""

    rows: RowCount = 5000

    def dose_law(self, x: Floats) -> Law:
        return Censored(stats.norm(x[:, :3] @ [1, 5, 0.5]))

    def stated(self, t: Floats) -> Floats:
        return t + t**2 / 2 + t**3 / 8
