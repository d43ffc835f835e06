"""One fit from start to finish: sample, density, estimators, intervals, curves."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from time import perf_counter

import numpy as np

from doselab.models.arrays import child_seed
from doselab.models.data.nodes import make_nodes, with_atoms
from doselab.models.data.sample import Sample
from doselab.models.data.trimming import trimmed
from doselab.models.densities.base import Density
from doselab.models.errors import InputError
from doselab.models.estimands.curve import Curve
from doselab.models.estimators.base import Estimator, Fit
from doselab.models.estimators.problem import Problem
from doselab.models.inference.bands import make_curve
from doselab.models.inference.resampling import resampled_covariances
from doselab.models.inference.support import Support, measure_support
from doselab.models.runtime.progress import stage
from doselab.models.runtime.workers import Workers
from doselab.models.settings import Settings, Split


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    """One estimator's curve, and what it came from."""

    name: str
    estimator: Estimator
    fit: Fit
    curve: Curve
    analysis: "Analysis"
    seconds: float  # with its intervals, and the density that its siblings share


class Analysis:
    """The stages that several estimators share. Each runs once, when first needed.

    `data` is the sample as given and `sample` the rows that train, with atoms resolved. `density` stands in
    for the one that `settings` names. `population` holds other covariate rows to average over.
    """

    def __init__(
        self,
        data: Sample,
        settings: Settings,
        *,
        density: Density | None = None,
        population: Sample | None = None,
        workers: Workers | None = None,
    ) -> None:
        self.data, self.settings, self.workers = data, settings, workers or Workers()
        self.density = density or settings.make_density()
        self.sample = with_atoms(data, settings.atoms)
        if settings.trim:
            self.sample = trimmed(self.sample, settings.trim, self.density, settings.seed)
        self.population = population
        self.validation: Sample | None = None
        self.test: Sample | None = None
        if settings.split:
            self.sample, self.validation, self.test = _split(self.sample, settings.split, settings.seed)
            self.population = self.test if population is None else population
        self._density_seconds = 0.0

    @cached_property
    def problem(self) -> Problem:
        started = perf_counter()
        with stage("Fitting the density"):
            density = self.density.fit(self.sample, child_seed(self.settings.seed, "density"))
        self._density_seconds = perf_counter() - started
        return Problem(
            sample=self.sample,
            density=density,
            nodes=make_nodes(self.sample),
            seed=self.settings.seed,
            population=self.population,
            validation=self.validation,
        )

    @cached_property
    def support(self) -> Support:
        problem = self.problem
        with stage("Measuring overlap"):
            return measure_support(problem)

    def for_population(self, population: Sample) -> "Analysis":
        """The same analysis for other covariate rows. The density is not fitted again."""
        other = copy(self)
        other.population, other.problem = population, replace(self.problem, population=population)
        other.support = measure_support(other.problem)
        return other

    def fit(self, estimators: Sequence[str] | dict[str, Estimator] | None = None) -> list[Result]:
        """Fit the named estimators, by default those of the settings. They share their resamples too."""
        if self.sample.roles.outcome is None:
            raise InputError("A curve needs an outcome column. Only the diagnostics run without one.")
        if not isinstance(estimators, dict):
            names = estimators or self.settings.estimators
            estimators = {name: self.settings.make_estimator(name) for name in names}
        problem, fits, seconds = self.problem, {}, {}
        for name, estimator in estimators.items():
            started = perf_counter()
            with stage(f"Fitting {name}"):
                fits[name] = estimator.fit(problem)
            seconds[name] = self._density_seconds + perf_counter() - started
        pending = {name: (estimators[name], fit) for name, fit in fits.items() if fit.covariance is None}
        if pending and self.settings.intervals:
            for name, (fit, spent) in resampled_covariances(
                problem, pending, self.settings.resamples, self.workers
            ).items():
                fits[name], seconds[name] = fit, seconds[name] + spent
        return [
            Result(
                name=name,
                estimator=estimators[name],
                fit=fit,
                curve=make_curve(problem, fit, self.support),
                analysis=self,
                seconds=seconds[name],
            )
            for name, fit in fits.items()
        ]


def _split(sample: Sample, split: Split, seed: int) -> tuple[Sample, Sample | None, Sample]:
    """Whole clusters, in random order, fill the training rows and then the validation rows."""
    sizes = np.bincount(sample.clusters)
    order = np.random.default_rng(child_seed(seed, "split")).permutation(len(sizes))
    part_of = np.empty(len(sizes), int)
    ends = [split.train, split.train + split.validation]
    part_of[order] = np.searchsorted(ends, np.cumsum(sizes[order]) - sizes[order], side="right")
    train, validation, test = (sample.take(part_of[sample.clusters] == part) for part in range(3))
    if not len(test):
        raise InputError(f"The split takes {ends[1]:,} rows of {len(sample):,}, which leaves no test rows.")
    return train, validation if len(validation) else None, test
