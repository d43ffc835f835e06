"""A flexible density: boosted mean and spread, residuals of any shape, and a boosted model for each atom."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit, logit

from doselab.models.arrays import Floats, centre_and_scale, child_seed, effective_size, weighted_quantile
from doselab.models.data.folds import assign_folds
from doselab.models.data.sample import Sample
from doselab.models.densities.base import Density
from doselab.models.densities.hurdle import (
    Logistic,
    TwoPartDensity,
    boundaries,
    has_smooth_part,
    risk_set,
    smooth_rows,
)
from doselab.models.densities.normal import origin
from doselab.models.densities.predictors import Predictors
from doselab.models.learners.trees import Trees, cross_fit

TUNING_ROWS = 10_000
FITTING_ROWS = 50_000
RESIDUALS = np.linspace(-30, 30, 3001)  # the grid on which the standardised residuals' density is held
TAIL_SHARE = 0.02  # of a heavy-tailed density, mixed in so that no dose is ruled out


class Boosted(Density):
    """g(T) = m(X) + s(X)·ε off the atoms, where g is the identity, or the logarithm if that fits better.

    m and log s are linear fits plus boosted trees, and ε has a kernel density of its out-of-fold values.
    """

    def fit(self, sample: Sample, seed: int) -> "FittedBoosted":
        rows, limits = smooth_rows(sample).at_most(TUNING_ROWS, seed), boundaries(sample)
        # Judged on every row, since one that the tuning rows leave out may rule the logarithm out.
        positive = sample.dose[~sample.on_atom].min() > origin(limits)
        smooth = _LocationScale.tune(rows, limits, positive, child_seed(seed, "smooth"))
        atom_models = [
            BoostedLogistic.tune(risk_set(sample, number).at_most(TUNING_ROWS, seed), atom, seed)
            for number, atom in enumerate(sample.atoms)
        ]
        return FittedBoosted(sample.atoms, smooth, tuple(atom_models)).refit(sample)


class FittedBoosted(TwoPartDensity):
    name = "boosted"
    smooth: "_LocationScale"
    atom_models: tuple["BoostedLogistic", ...]

    def __init__(
        self, atoms: tuple[float, ...], smooth: "_LocationScale", atom_models: tuple["BoostedLogistic", ...]
    ) -> None:
        self.atoms, self.smooth, self.atom_models = atoms, smooth, atom_models
        self.tuned = {
            "logarithm": smooth.transform.logarithm,
            "mean_trees": smooth.mean.trees.count,
            "spread_trees": smooth.log_spread.trees.count,
        }

    def refit(self, sample: Sample) -> "FittedBoosted":
        sample = sample.at_most(FITTING_ROWS, 0)
        if not has_smooth_part(sample):
            return self
        atom_models = tuple(
            model.refit(risk_set(sample, number)) for number, model in enumerate(self.atom_models)
        )
        return FittedBoosted(self.atoms, self.smooth.refit(sample.take(~sample.on_atom)), atom_models)


@dataclass(frozen=True, eq=False)
class _BoostedRegression:
    """A linear fit, and trees for what it leaves."""

    predictors: Predictors
    coefficients: Floats
    trees: Trees
    reach: tuple[float, float]  # an outlying covariate cannot carry the fit beyond the target's range

    @classmethod
    def tune(cls, rows: Sample, target: Floats, seed: int) -> tuple[Self, Floats]:
        """The regression, and its values on these rows with the trees out of fold."""
        linear = cls(Predictors.tune(rows, target), np.empty(0), Trees(), (0, 0)).refit(rows, target)
        fitted = linear(rows)
        trees, out_of_fold = cross_fit(
            rows.design, target - fitted, rows.weights, assign_folds(rows, 3, seed)
        )
        return replace(linear, trees=trees), fitted + out_of_fold

    def refit(self, rows: Sample, target: Floats) -> Self:
        coefficients = self.predictors.least_squares(self.predictors(rows), target, rows.weights)
        linear = replace(self, coefficients=coefficients, trees=Trees(), reach=(target.min(), target.max()))
        return replace(linear, trees=self.trees.refit(rows.design, target - linear(rows), rows.weights))

    def __call__(self, rows: Sample) -> Floats:
        linear = np.clip(self.predictors.index(rows, self.coefficients), *self.reach)
        return np.asarray(linear + self.trees(rows.design))


@dataclass(frozen=True, eq=False)
class _DoseTransform:
    """g(t) = (t − centre) / scale, or the same of log(t − origin)."""

    logarithm: bool
    origin: float
    centre: float = 0.0
    scale: float = 1.0

    def __call__(self, doses: Floats) -> Floats:
        values = np.log(np.maximum(doses - self.origin, 1e-300)) if self.logarithm else doses
        return (values - self.centre) / self.scale

    def slope(self, doses: Floats) -> Floats:
        above = np.maximum(doses - self.origin, 1e-100) if self.logarithm else np.ones_like(doses)
        return 1 / (self.scale * above)


@dataclass(frozen=True, eq=False)
class _LocationScale:
    """r(t, x) = f((g(t) − m(x)) / s(x)) · g'(t) / s(x), rescaled to integrate to 1 between the limits."""

    transform: _DoseTransform
    limits: tuple[float, float]
    mean: _BoostedRegression
    log_spread: _BoostedRegression
    density: Floats  # of ε, at RESIDUALS

    @classmethod
    def tune(cls, rows: Sample, limits: tuple[float, float], positive: bool, seed: int) -> Self:
        transform = _choose_transform(rows, limits, positive)
        target = transform(rows.dose)
        mean, fitted = _BoostedRegression.tune(rows, target, seed)
        residuals = (target - fitted) * mean.predictors.inflation
        log_spread, fitted = _BoostedRegression.tune(rows, _log_size(residuals), seed)
        return cls(transform, limits, mean, log_spread, _kernel_density(residuals * np.exp(-fitted), rows))

    def refit(self, rows: Sample) -> Self:
        # The spread and the shape stay: both come from out-of-fold residuals, which a refit does not have.
        return replace(self, mean=self.mean.refit(rows, self.transform(rows.dose)))

    def __call__(self, doses: Floats, rows: Sample) -> Floats:
        mean, spread = self.mean(rows)[:, None], np.exp(self.log_spread(rows))[:, None]
        below = np.cumsum(self.density) - self.density / 2
        limits = (self.transform(np.array(self.limits)) - mean) / spread
        ends = np.interp(limits, RESIDUALS, below / self.density.sum())
        lowest = self.transform.origin if self.transform.logarithm else self.limits[0]
        slope = self.transform.slope(doses) * ((doses > lowest) & (doses < self.limits[1]))
        values = np.interp((self.transform(doses) - mean) / spread, RESIDUALS, self.density, 0, 0)
        return np.asarray(values * slope / (spread * np.maximum(np.diff(ends), 1e-12)))


def _choose_transform(rows: Sample, limits: tuple[float, float], positive: bool) -> _DoseTransform:
    """By the likelihood of a linear fit with normal errors."""
    scored = []
    for logarithm in (False, True) if positive else (False,):
        raw = _DoseTransform(logarithm, origin(limits))
        transform = _DoseTransform(logarithm, raw.origin, *centre_and_scale(raw(rows.dose), rows.weights))
        target = transform(rows.dose)
        predictors = Predictors.tune(rows, target)
        matrix = predictors(rows)
        errors = target - matrix.times(predictors.least_squares(matrix, target, rows.weights))
        variance = np.average(errors**2, weights=rows.weights) + 1e-12
        log_slope = np.average(np.log(transform.slope(rows.dose)), weights=rows.weights)
        scored.append((log_slope - np.log(variance) / 2, transform))
    return max(scored, key=lambda pair: pair[0])[1]


def _log_size(residuals: Floats) -> Floats:
    size = np.abs(residuals)
    return np.asarray(np.log(size + 0.3 * size.mean() + 1e-6))


def _kernel_density(residuals: Floats, rows: Sample) -> Floats:
    step = RESIDUALS[1] - RESIDUALS[0]
    bins = np.clip(np.rint((residuals - RESIDUALS[0]) / step), 0, len(RESIDUALS) - 1).astype(int)
    width = max(float(np.ptp(weighted_quantile(residuals, [0.16, 0.84], rows.weights))) / 2, 0.3)
    bandwidth = width * min(effective_size(rows.weights), rows.unit_count) ** -0.2
    kernel = gaussian_filter1d(
        np.bincount(bins, rows.weights, len(RESIDUALS)), bandwidth / step, mode="constant"
    )
    tail = (1 + (RESIDUALS / (2 * width)) ** 2) ** -2
    return np.asarray(((1 - TAIL_SHARE) * kernel / kernel.sum() + TAIL_SHARE * tail / tail.sum()) / step)


@dataclass(frozen=True, eq=False)
class BoostedLogistic:
    """A logistic model, and trees for one more Newton step from it."""

    atom: float
    logistic: Logistic
    trees: Trees

    @classmethod
    def tune(cls, rows: Sample, atom: float, seed: int) -> Self:
        plain = cls(atom, Logistic.fit(rows, atom, Predictors.tune(rows, (rows.dose == atom) * 1.0)), Trees())
        trees, _ = cross_fit(rows.design, *plain._newton_step(rows), assign_folds(rows, 3, seed))
        return replace(plain, trees=trees)

    def refit(self, rows: Sample) -> Self:
        logistic = Logistic.fit(rows, self.atom, self.logistic.predictors, self.logistic)
        plain = replace(self, logistic=logistic, trees=Trees())
        return replace(plain, trees=self.trees.refit(rows.design, *plain._newton_step(rows)))

    def __call__(self, rows: Sample) -> Floats:
        return np.asarray(expit(logit(self.logistic(rows)) + np.clip(self.trees(rows.design), -4, 4)))

    def _newton_step(self, rows: Sample) -> tuple[Floats, Floats]:
        """The working residuals (y − p) / v and weights w·v, with v = p(1 − p)."""
        p = self.logistic(rows)
        variance = np.maximum(p * (1 - p), 0.02)
        return ((rows.dose == self.atom) - p) / variance, rows.weights * variance
