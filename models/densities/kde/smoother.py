"""The conditional density at given bandwidths, in kernel coordinates.

    r(t, x) = (Σ wⱼ K(x, xⱼ) L(t, tⱼ) + ε g(t)) / (Σ wⱼ K(x, xⱼ) + ε)

K is 1 at no distance. The broad density g stands for ε imaginary neighbours, so that r is never 0 or 0/0.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np
from scipy.special import expit

from doselab.models.arrays import Floats, Ints, centre_and_scale
from doselab.models.densities.kde.loops import (
    FAR,
    GAUSSIAN_REACH,
    LANES,
    Points,
    ProductKernel,
    grid_sums,
    pair_sums,
)
from doselab.models.densities.kde.space import Space

WORTH_THREADS = 500_000  # pairs of rows
KEEP_TIES = -1.0


@dataclass(frozen=True, eq=False)
class Precisions:
    """Each kernel's precision, 1 / variance. A category weighs its other levels by exp(-precision / 2)."""

    dose: float
    covariates: Floats
    prior: float  # ε as a share of the total weight


@dataclass(frozen=True, eq=False)
class Smoother:
    space: Space
    references: Points  # sorted by dose, with weights of mean 1
    gaussian: bool

    def at(self, rows: Points, precisions: Precisions) -> Floats:
        """(rows,): r(tᵢ, xᵢ)."""
        kernel, (total, matched) = self._kernel(precisions), np.empty((2, len(rows.dose)))
        for chosen, sums in self._blocks(rows, kernel, pair_sums, False):
            total[chosen], matched[chosen] = sums[:2]
        prior = self._prior(precisions)
        return (matched * self._height(rows.dose, kernel) + prior * self.broad(rows.dose)) / (total + prior)

    def matrix(self, doses: Floats, rows: Points, precisions: Precisions) -> Floats:
        """(rows, doses): r(t, xᵢ)."""
        kernel, prior = self._kernel(precisions), self._prior(precisions)
        values = np.empty((len(rows.dose), len(doses)))
        height, broad = self._height(doses, kernel), prior * self.broad(doses)
        for chosen, sums in self._blocks(rows, kernel, grid_sums, doses):
            values[chosen] = (sums[1:].T * height + broad) / (sums[0] + prior)[:, None]
        return values

    def log_likelihood(self, rows: Points, precisions: Precisions, tie: float) -> tuple[float, Floats]:
        """The mean of log r, and its gradient by log dose precision, each other precision, and log prior."""
        kernel, prior = self._kernel(precisions, tie), self._prior(precisions)
        sums = np.empty((3 + 2 * len(precisions.covariates), len(rows.dose)))
        for chosen, block in self._blocks(rows, kernel, pair_sums, True):
            sums[:, chosen] = block
        height, broad = self._height(rows.dose, kernel), prior * self.broad(rows.dose)
        above, below = sums[1] * height + broad, sums[0] + prior
        shares = rows.weights / rows.weights.sum(dtype=float)
        by_above, by_below = shares * height / above, shares / below
        by_dose = by_above @ (sums[2] + sums[1] / 2 * (rows.dose <= FAR))
        by_sharpness = sums[3::2] @ by_below - sums[4::2] @ by_above
        by_prior = shares @ (broad / above - prior / below)
        gradient = np.concatenate([[by_dose], by_sharpness * self._sharpness(precisions)[1], [by_prior]])
        return float(shares @ np.log(above / below)), gradient

    def broad(self, doses: Floats) -> Floats:
        """g: each atom's share of the references, and a logistic density between the bounds."""
        shares, centre, scale = self._marginal
        tail = np.exp(-np.minimum(np.abs(doses.astype(float) - centre) / scale, 50))
        inside = np.diff(expit((self.space.walls - centre) / scale))[0]
        codes = _atom_codes(doses)
        return np.asarray(shares[codes] * np.where(codes, 1, tail / (1 + tail) ** 2 / (scale * inside)))

    @cached_property
    def _marginal(self) -> tuple[Floats, float, float]:
        dose, weights = self.references.dose.astype(float), self.references.weights.astype(float)
        # A fold may lack an atom altogether, and must still find it possible.
        shares = np.bincount(_atom_codes(dose), weights, len(self.space.atoms) + 1) / weights.sum() + 1e-4
        free = dose <= FAR
        centre, spread = centre_and_scale(dose[free], weights[free]) if free.any() else (0.0, 1.0)
        return shares / shares.sum(), centre, max(spread, 0.1) * np.sqrt(3) / np.pi

    def _prior(self, precisions: Precisions) -> float:
        return precisions.prior * len(self.references.dose)

    def _sharpness(self, precisions: Precisions) -> tuple[Floats, Floats]:
        """What the loops call sharpness, and its derivative by precision."""
        precision, category = precisions.covariates, self.space.categorical
        if self.gaussian:
            return precision / 2, np.full(len(precision), 1 / 2)
        others = np.exp(-precision / 2)
        return np.where(category, 1 - others, precision / 5), np.where(category, others / 2, 1 / 5)

    def _kernel(self, precisions: Precisions, tie: float = KEEP_TIES) -> ProductKernel:
        dose, reach = (precisions.dose / 2, GAUSSIAN_REACH) if self.gaussian else (precisions.dose / 5, 1.0)
        return ProductKernel(
            gaussian=self.gaussian,
            sharpness=self._sharpness(precisions)[0].astype(np.float32),
            caps=np.where(self.space.categorical, 1, 4 * FAR**2).astype(np.float32),
            dose_sharpness=np.float32(dose),
            mirrors=self.space.mirrors(np.sqrt(reach / dose)),
            tie=np.float32(tie),
        )

    def _height(self, doses: Floats, kernel: ProductKernel) -> Floats:
        """The factor that makes the dose kernel integrate to one."""
        peak = np.sqrt(float(kernel.dose_sharpness)) * (np.pi**-0.5 if self.gaussian else 0.75)
        return np.where(doses > FAR, 1.0, peak)

    def _blocks(
        self, rows: Points, kernel: ProductKernel, loop: Callable[..., Floats], argument: bool | Floats
    ) -> Iterator[tuple[Ints, Floats]]:
        """Run `loop` on blocks of rows that lie close together, which puts many references out of reach."""

        def run(chosen: Ints) -> tuple[Ints, Floats]:
            block = rows.take(np.resize(chosen, LANES))
            return chosen, loop(block, self.references, kernel, argument)[:, : len(chosen)]

        blocks = _partition(rows.covariates, np.where(self.space.categorical, 0, kernel.sharpness))
        if len(rows.dose) * len(self.references.dose) < WORTH_THREADS:
            yield from map(run, blocks)
        else:
            with ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as pool:  # type: ignore[attr-defined]
                yield from pool.map(run, blocks)


def _atom_codes(doses: Floats) -> Ints:
    """0 off the atoms, and from 1 up on them."""
    return np.where(doses > FAR, np.rint(doses / FAR) - 1, 0).astype(int)


def _partition(covariates: Floats, sharpness: Floats) -> Iterator[Ints]:
    """The leaves of a k-d tree: halve the rows along the column that spans the most bandwidths."""
    stack = [(np.arange(len(covariates)), sharpness)] if len(covariates) else []
    while stack:
        rows, spans = stack.pop()
        if len(rows) <= LANES:
            yield rows
            continue
        column, half = spans.argmax(), LANES * ((len(rows) + LANES - 1) // LANES // 2)
        rows = rows[np.argpartition(covariates[rows, column], half)]
        spans = spans / np.where(np.arange(len(spans)) == column, 4, 1)
        stack += [(rows[:half], spans), (rows[half:], spans)]
