"""Whether the rows that share a value share more than a smooth function of that value explains."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import fdtrc

from doselab.models.arrays import Floats

ONE_FEATURE = 0.5  # a step or a spike that holds this share of the misfit belongs to the curve
FOURTH_DIFFERENCE = np.array([1, -4, 6, -4, 1])
MEDIAN_SQUARE = 0.455  # of a standard normal


class Misfit(NamedTuple):
    p_value: float
    share: float  # of the residual variance that the groups hold, beyond chance
    roughness: float


class LackOfFit:
    """Brown and Forsythe's (1974) test, of the residuals e from a cubic spline in `values` and from `terms`:

        F = Σ_g n_g ē_g² / Σ_g (1 − h_g) s_g²,

    over the groups g of equal values, with h_g the leverage of a group's mean and s_g² its own variance.
    """

    def __init__(self, values: Floats, terms: Floats | None = None) -> None:
        from scipy.interpolate import BSpline  # slow to import

        distinct, self._group, self._sizes = np.unique(values, return_inverse=True, return_counts=True)
        self._sums = csr_array((np.ones(len(values)), (self._group, np.arange(len(values)))))
        knots = np.quantile(distinct, np.linspace(0, 1, np.clip(len(distinct) // 3, 4, 30) - 2))
        spline = BSpline.design_matrix(distinct, np.pad(knots, 3, "edge"), 3).toarray()[self._group]
        columns = spline if terms is None else np.hstack([spline, terms])
        sizes, directions = np.linalg.eigh(columns.T @ columns)
        kept = sizes > 1e-11 * sizes[-1]
        self._basis = columns @ (directions[:, kept] / np.sqrt(sizes[kept]))  # (rows, rank), orthonormal
        self._by_group = self._sums @ self._basis

    def __call__(self, target: Floats) -> Misfit:
        residuals, leverages = self._without_a_step(target - self._basis @ (target @ self._basis))
        between = (self._sums @ residuals) ** 2 / self._sizes
        squares = self._sums @ residuals**2 - between
        within = squares / np.maximum(self._sizes - 1, 1)
        used = self._sizes > 1
        used &= between <= ONE_FEATURE * between[used].sum()
        free, within = np.maximum(1 - leverages[used], 0), np.maximum(within[used], 1e-12 * target.var())
        found, expected = between[used].sum(), free @ within
        if free.sum() < 2 or not expected > 0:
            return Misfit(1.0, 0.0, 0.0)
        # Satterthwaite's degrees of freedom, with E[s⁴] = σ⁴ (n + 1) / (n − 1).
        fourths = within**2 * (self._sizes[used] - 1) / (self._sizes[used] + 1)
        above = min(expected**2 / (free @ fourths), free.sum())
        below = expected**2 / (free**2 @ (fourths / (self._sizes[used] - 1)))
        p_value, share = fdtrc(above, below, found / expected), (found - expected) / (residuals @ residuals)
        return Misfit(float(p_value), float(share), self._roughness(residuals, squares))

    def _without_a_step(self, residuals: Floats) -> tuple[Floats, Floats]:
        """The residuals and the groups' leverages, with one step fitted if that is most of the misfit."""
        sums, leverages = self._sums @ residuals, (self._by_group**2).sum(axis=1) / self._sizes
        lengths = np.cumsum(self._sizes) - (np.cumsum(self._by_group, axis=0) ** 2).sum(axis=1)
        gains = np.where(lengths > 1e-3, np.cumsum(sums) ** 2 / np.maximum(lengths, 1e-3), 0)
        if gains.max() <= ONE_FEATURE * (sums**2 / self._sizes).sum():
            return residuals, leverages
        step = (self._group <= gains.argmax()).astype(float)
        step -= self._basis @ (step @ self._basis)
        step /= np.linalg.norm(step)
        return residuals - step * (step @ residuals), leverages + (self._sums @ step) ** 2 / self._sizes

    def _roughness(self, residuals: Floats, squares: Floats) -> float:
        """The median of (Δ⁴ē)² / Var Δ⁴ē over neighbouring groups, scaled to be 1 by chance.

        A bend, a kink or a step leaves most fourth differences alone. Shocks to the groups move them all.
        """
        freedom, pooled = (np.convolve(each, np.ones(5), "valid") for each in (self._sizes - 1, squares))
        differences = np.convolve(self._sums @ residuals / self._sizes, FOURTH_DIFFERENCE, "valid")
        variances = (
            pooled / np.maximum(freedom, 1) * np.convolve(1 / self._sizes, FOURTH_DIFFERENCE**2, "valid")
        )
        used = variances > 0
        return (
            float(np.median(differences[used] ** 2 / variances[used]) / MEDIAN_SQUARE)
            if used.any()
            else np.inf
        )
