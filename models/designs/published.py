"""Designs from the literature on continuous treatments, each named for its paper."""

import numpy as np
from numpy.random import Generator
from scipy import stats
from scipy.special import expit, ndtr

from doselab.models.arrays import Floats
from doselab.models.data.sample import Sample
from doselab.models.designs.laws import Law, Squashed
from doselab.models.designs.mechanism import Mechanism, RowCount, equicorrelated_normals


class HiranoImbens(Mechanism):
    """Hirano and Imbens (2004): an exponential dose."""

    def covariates(self, rng: Generator, rows: int) -> Floats:
        return rng.exponential(size=(rows, 2))

    def dose_law(self, x: Floats) -> Law:
        return stats.expon(scale=1 / x.sum(axis=1))

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        rate = x.sum(axis=1)
        return np.asarray(rng.normal(t + rate * np.exp(-rate * t)))

    def curve(self, t: Floats) -> Floats:
        return t + 2 / (1 + t) ** 3


class ColangeloLee(Mechanism):
    """Colangelo and Lee: 100 covariates. `poor_overlap` moves the doses up by 2, and scores only t = 0."""

    poor_overlap: bool = False

    def covariates(self, rng: Generator, rows: int) -> Floats:
        shocks = rng.normal(size=(rows, 101))
        return np.asarray((shocks[:, 1:] + shocks[:, :-1]) * 0.5**0.5)  # neighbours share one shock

    def dose_law(self, x: Floats) -> Law:
        return stats.norm(ndtr(3 * self._index(x)) + (1.5 if self.poor_overlap else -0.5), 0.75)

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        return rng.normal(self.curve(t) + t * x[:, 0] + 1.2 * self._index(x), 0.5 + ndtr(x[:, 0]))

    def curve(self, t: Floats) -> Floats:
        return 1.2 * t + t**2

    def scored_doses(self, sample: Sample) -> Floats:
        return np.zeros(1) if self.poor_overlap else super().scored_doses(sample)

    def _index(self, x: Floats) -> Floats:
        return x @ np.arange(1.0, 101) ** -2


class Vcnet(Mechanism):
    """Nie et al. (VCNet): a dose inside 0 to 1, and a wave whose height depends on the covariates."""

    rows: RowCount = 500

    def covariates(self, rng: Generator, rows: int) -> Floats:
        return rng.random((rows, 6))

    def dose_law(self, x: Floats) -> Law:
        x1, _, x3, x4, x5, _ = x.T
        peaks = (10 * np.sin(x[:, :3].max(axis=1)) + x[:, 2:5].max(axis=1) ** 3) / (1 + (x1 + x5) ** 2)
        rest = np.sin(x3 / 2) * (1 + np.exp(x4 - x3 / 2)) + x3**2 + 2 * np.sin(x4) + 2 * x5
        return Squashed(stats.norm(peaks + rest - 6.5, 0.5))

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        x1, _, x3, x4, _, x6 = x.T
        return rng.normal(self._wave(t, 4 * np.maximum(x1, x6) ** 3 * np.sin(x4) / (1 + 2 * x3**2)), 0.5)

    def curve(self, t: Floats) -> Floats:
        # The height's three factors are independent, so their means multiply.
        return self._wave(t, 4 * 0.4 * (1 - np.cos(1)) * np.arctan(2**0.5) / 2**0.5)

    def _wave(self, t: Floats, height: Floats) -> Floats:
        return np.cos(2 * np.pi * (t - 0.5)) * (t**2 + height)


class Wu(Mechanism):
    """Wu et al. (CausalGPS): a cubic whose slope depends on the covariates."""

    rows: RowCount = 2000

    def covariates(self, rng: Generator, rows: int) -> Floats:
        return np.column_stack(
            [rng.normal(size=(rows, 4)), rng.integers(-2, 3, rows), rng.uniform(-3, 3, rows)]
        )

    def dose_law(self, x: Floats) -> Law:
        return stats.norm(9 * (-0.8 + 0.1 * (x @ [1, 1, -1, 2, 1, 1])) + 17, 5)

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        slope = 0.1 * (1 + x[:, 3] + x[:, 4] + x[:, 2] ** 2) - 0.0169 * (t - 20) ** 2
        return rng.normal(-(1 + x @ [2, 2, 3, -1, -2, -2] + (t - 20) * slope), 10)

    def curve(self, t: Floats) -> Floats:
        return np.asarray(-1 - 0.2 * (t - 20) + 0.0169 * (t - 20) ** 3)


class Fong(Mechanism):
    """Fong, Hazlett and Imai (2018): a square confounds both the dose and the outcome."""

    def covariates(self, rng: Generator, rows: int) -> Floats:
        return equicorrelated_normals(rng, rows, 10, 0.2)

    def dose_law(self, x: Floats) -> Law:
        return stats.norm((x[:, 1] + 0.5) ** 2 + 0.4 * x[:, 2:5].sum(axis=1), 1.5)

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        return np.asarray(rng.normal(t + 2 * (x[:, 1] + 0.5) ** 2 + 0.5 * x[:, 3:6].sum(axis=1), 5))

    def curve(self, t: Floats) -> Floats:
        return t + 2.5


class KangSchafer(Mechanism):
    """Kang and Schafer (2007) with a continuous dose: linear in four normals that are seen only distorted."""

    def covariates(self, rng: Generator, rows: int) -> Floats:
        z1, z2, z3, z4 = rng.normal(size=(4, rows))
        return np.column_stack(
            [np.exp(z1 / 2), z2 / (1 + np.exp(z1)) + 10, (z1 * z3 / 25 + 0.6) ** 3, (z2 + z4 + 20) ** 2]
        )

    def dose_law(self, x: Floats) -> Law:
        return stats.norm(self._normals(x) @ [1, -0.5, 0.25, 0.1])

    def outcome(self, rng: Generator, t: Floats, x: Floats) -> Floats:
        return rng.normal(self.curve(t) + self._normals(x) @ [27.4, 13.7, 13.7, 13.7])

    def curve(self, t: Floats) -> Floats:
        return np.asarray(210 + expit(t))

    def _normals(self, x: Floats) -> Floats:
        """The distortion can be undone, so the observed covariates do remove all confounding."""
        z1 = 2 * np.log(x[:, 0])
        z2 = (x[:, 1] - 10) * (1 + np.exp(z1))
        return np.column_stack([z1, z2, 25 * (np.cbrt(x[:, 2]) - 0.6) / z1, np.sqrt(x[:, 3]) - 20 - z2])
