"""Designs whose confounding a model tuned for prediction leaves behind, or whose overlap is very poor."""

import numpy as np
from numpy.random import Generator
from scipy import stats
from scipy.special import expit

from doselab.models.arrays import Floats
from doselab.models.data.sample import Sample
from doselab.models.designs.laws import Law
from doselab.models.designs.mechanism import SCORED_DOSES, Mechanism, RowCount
from doselab.models.designs.published import HiranoImbens


class SingleIndex(Mechanism):
    """A wave along the sum of eight covariates drives both the dose and the outcome."""

    rows: RowCount = 2000

    def covariates(self, rng: Generator, rows: int) -> Floats:
        return rng.normal(size=(rows, 15))

    def dose_law(self, x: Floats) -> Law:
        return stats.norm(np.sin(1.5 * self._index(x)))

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        index = self._index(x)
        return np.asarray(rng.normal(self.curve(t) + 3 * np.sin(1.5 * index) + 0.3 * t * index))

    def curve(self, t: Floats) -> Floats:
        return np.asarray(np.sin(t))

    def _index(self, x: Floats) -> Floats:
        return np.asarray(x[:, :8].sum(axis=1) / 8**0.5)


class PatchyMap(Mechanism):
    """Small patches on a map of two coordinates raise both the dose and the outcome."""

    rows: RowCount = 3000

    def covariates(self, rng: Generator, rows: int) -> Floats:
        return rng.random((rows, 5))

    def dose_law(self, x: Floats) -> Law:
        return stats.norm(2.5 * self._patches(x[:, 0], x[:, 1]))

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        return np.asarray(rng.normal(np.sin(t) + 3 * self._patches(x[:, 0], x[:, 1]) + x[:, 2]))

    def curve(self, t: Floats) -> Floats:
        middles = (np.arange(400) + 0.5) / 400
        return np.asarray(np.sin(t) + 3 * self._patches(middles[:, None], middles).mean() + 0.5)

    def _patches(self, east: Floats, north: Floats) -> Floats:
        return np.asarray(np.maximum(np.sin(14 * east) * np.sin(11 * north + 5 * east), 0))


class KimWang(Mechanism):
    """Kim and Wang (2026): the covariates' sum all but fixes the dose, and scales its effect."""

    def covariates(self, rng: Generator, rows: int) -> Floats:
        return rng.uniform(-1, 1, (rows, 10))

    def dose_law(self, x: Floats) -> Law:
        share = expit(2 * x.sum(axis=1))
        return stats.beta(20 * share, 20 - 20 * share, loc=-np.pi, scale=2 * np.pi)

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        return np.asarray(rng.normal(np.sin(t) + 4 * np.sin(x).mean(axis=1) * (1 + np.sin(t))))

    def curve(self, t: Floats) -> Floats:
        return np.asarray(np.sin(t))

    def scored_doses(self, sample: Sample) -> Floats:
        return np.linspace(sample.dose.min(), sample.dose.max(), SCORED_DOSES)


class HiranoImbensWide(HiranoImbens):
    """Hirano and Imbens with 200 covariates, of which the dose and the outcome share one."""

    rows: RowCount = 20_000

    def covariates(self, rng: Generator, rows: int) -> Floats:
        return rng.exponential(size=(rows, 200))

    def dose_law(self, x: Floats) -> Law:
        return super().dose_law(x[:, [0, 1]])

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        return super().outcome(rng, t, x[:, [0, 2]])

    def scored_doses(self, sample: Sample) -> Floats:
        return np.linspace(sample.dose.min(), 3, 20)
