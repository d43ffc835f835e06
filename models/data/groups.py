"""Whether the rows that share a value share more than a smooth function of that value explains."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import fdtrc

from doselab.models.arrays import Floats, Ints
from doselab.models.data.sample import Sample
from doselab.models.learners.additive import covariate_terms

TESTED_ROWS = 30_000
MIN_GROUPS = 10
MIN_EVEN_GROUPS = 20  # fewer evenly spaced doses are a scale, and any pattern along it is the curve
MIN_TIED_SHARE = 0.2
ONE_FEATURE = 0.5  # a step or a spike that holds this share of the misfit belongs to the curve

CLUSTER_P = 0.01  # a needless cluster costs a little width, and a missed one gives a false effect
ID_P, ID_SHARE = 1e-5, 0.01
SHARED_COVARIATE_SHARE = 0.25
TESTED_COVARIATES = 20


class Misfit(NamedTuple):
    p_value: float
    share: float  # of the residual variance that the groups hold, beyond chance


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
        within = (self._sums @ residuals**2 - between) / np.maximum(self._sizes - 1, 1)
        used = self._sizes > 1
        used &= between <= ONE_FEATURE * between[used].sum()
        free, within = np.maximum(1 - leverages[used], 0), np.maximum(within[used], 1e-12 * target.var())
        found, expected = between[used].sum(), free @ within
        if free.sum() < 2 or not expected > 0:
            return Misfit(1.0, 0.0)
        # Satterthwaite's degrees of freedom, with E[s⁴] = σ⁴ (n + 1) / (n − 1).
        fourths = within**2 * (self._sizes[used] - 1) / (self._sizes[used] + 1)
        above = min(expected**2 / (free @ fourths), free.sum())
        below = expected**2 / (free**2 @ (fourths / (self._sizes[used] - 1)))
        return Misfit(
            float(fdtrc(above, below, found / expected)), float((found - expected) / (residuals @ residuals))
        )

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


def repeats(values: Floats) -> bool:
    """Whether enough values recur, in enough rows, to be groups."""
    counts = np.unique(values, return_counts=True)[1]
    return bool((counts > 1).sum() >= MIN_GROUPS and counts[counts > 1].sum() >= MIN_TIED_SHARE * len(values))


def varies_within(values: Floats, groups: Floats) -> bool:
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    return not np.array_equal(values[first][group], values)


def same_groups(first: Ints, second: Ints) -> bool:
    """Whether two sets of codes, each from 0, part the rows alike."""
    lookup = np.zeros(first.max() + 1, second.dtype)
    lookup[first] = second
    return np.array_equal(lookup[first], second) and len(lookup) == np.count_nonzero(np.bincount(second))


def can_be_groups(values: Floats, dose: Floats) -> bool:
    """Groups need rows to compare, and doses that differ among them."""
    return 2 * len(np.unique(values)) <= len(values) and varies_within(dose, values)


def is_id(values: Floats, dose: Floats, outcome: Floats) -> bool:
    """Whether whole numbers name groups that have their own level of dose or outcome."""
    if any((part % 1 > 0).any() for part in (values[:100], values)):
        return False
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(values)))[:TESTED_ROWS]
    values, dose, outcome = values[rows], dose[rows], outcome[rows]
    if not (repeats(values) and can_be_groups(values, dose)):
        return False
    test = LackOfFit(values)
    misfits = (test(_tamed(target)) for target in (dose, outcome) if not np.isnan(target).any())
    return any(p_value < ID_P and share > ID_SHARE for p_value, share in misfits)


def dose_shares_residuals(sample: Sample) -> bool:
    """Whether rows with the same dose are more alike in outcome than the dose and the covariates explain."""
    if not _doses_recur(rows := sample.at_most(TESTED_ROWS, seed=0)):
        return False
    rows = rows.roughly_filled()
    # A covariate of the groups themselves gets few terms, or it would fit their shocks.
    blocks = [
        block if varies_within(values, rows.dose) else block[:, :1]
        for block, values in zip(covariate_terms(rows), rows.covariates.T, strict=True)
    ]
    terms = np.hstack([np.empty((len(rows), 0)), *blocks])
    return LackOfFit(rows.dose, terms[:, : len(rows) // 4])(_tamed(rows.outcome)).p_value < CLUSTER_P


def assignment_units(sample: Sample) -> Ints:
    """A code for each row, the same for rows whose covariates show that they got their dose together."""
    if _doses_recur(rows := sample.at_most(TESTED_ROWS, seed=0)):
        misfits = map(LackOfFit(rows.dose), map(_tamed, rows.covariates.T[:TESTED_COVARIATES]))
        if any(p_value < ID_P and share > SHARED_COVARIATE_SHARE for p_value, share in misfits):
            return np.unique(sample.dose, return_inverse=True)[1]
    return np.arange(len(sample))


def _doses_recur(rows: Sample) -> bool:
    steps = np.diff(np.unique(rows.dose))
    is_scale = len(steps) < MIN_EVEN_GROUPS and np.isclose(steps, steps.min(), rtol=1e-3).mean() > 0.7
    return repeats(rows.dose) and not is_scale


def _tamed(values: Floats) -> Floats:
    """Centred, and with the extremes drawn in, lest a few rows decide the test."""
    low, high = np.quantile(values, [0.01, 0.99])
    tamed = values.clip(low, high) if low < high else values
    return np.asarray(tamed - tamed.mean())
