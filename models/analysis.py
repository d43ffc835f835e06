"""One fit from start to finish: sample, density, estimators, intervals, curves."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from time import perf_counter
from typing import TYPE_CHECKING

import numpy as np

from doselab.models.arrays import child_seed
from doselab.models.data.groups import assignment_units, same_groups
from doselab.models.data.nodes import make_nodes, with_atoms
from doselab.models.data.sample import Sample
from doselab.models.data.trimming import trimmed
from doselab.models.densities.auto import Auto
from doselab.models.densities.base import Density, FittedDensity
from doselab.models.errors import InputError
from doselab.models.estimands.curve import Curve
from doselab.models.estimators.base import Estimator, Fit
from doselab.models.estimators.problem import Problem
from doselab.models.inference.bands import make_curve
from doselab.models.inference.pooling import pooled, with_wild_rows
from doselab.models.inference.resampling import resampled_covariances
from doselab.models.inference.support import Support, SupportMeter
from doselab.models.missing.imputation import fill_population, impute
from doselab.models.missing.observation import Observation
from doselab.models.modelled import as_modelled
from doselab.models.panels.usual_doses import like
from doselab.models.runtime.progress import stage
from doselab.models.runtime.workers import Workers
from doselab.models.settings import Settings, Split

if TYPE_CHECKING:
    from doselab.models.estimators.dr.surface import InfluenceSurface


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    """One estimator's curve, and what it came from."""

    name: str
    estimator: Estimator
    fit: Fit
    curve: Curve
    analysis: "Analysis"
    seconds: float  # with its intervals, and the imputations and the density that its siblings share
    earlier: tuple["Result", ...] = ()  # at each horizon but the last, which is this one

    @property
    def by_horizon(self) -> tuple["Result", ...]:
        return (*self.earlier, self)

    def surfaces(self, question: str) -> Sequence["InfluenceSurface"]:
        """One for each imputation. `question` names what needs them, for the refusal."""
        if not self.fit.surfaces:
            raise InputError(
                f"{question} need a model of each row's outcome, which {self.name!r} lacks. Use 'dr'."
            )
        return self.fit.surfaces


class Analysis:
    """The stages that several estimators share. Each runs once, when first needed.

    `data` is the table as validated. `rows` are those that trimming and a split leave, in their first
    imputation, and `sample` those of them that have a dose and an outcome. `density` stands in for the one
    that `settings` names. `population` holds other covariate rows to average over. A caller that never reads
    the overlap can spare its density with `quick_overlap`.
    """

    def __init__(
        self,
        data: Sample,
        settings: Settings,
        *,
        density: Density | None = None,
        population: Sample | None = None,
        workers: Workers | None = None,
        quick_overlap: bool = False,
    ) -> None:
        self.data, self.settings, self.workers = data, settings, workers or Workers()
        self.density, self._quick_overlap = density or settings.make_density(), quick_overlap
        for name in settings.estimators if data.roles.outcome else ():
            settings.make_estimator(name).check_roles(name, data.roles)
        self._kept = with_atoms(data, settings.atoms)
        if settings.trim:
            self._kept = trimmed(self._kept, settings.trim, self.density, settings.seed)
        count = 1 if data.roles.outcome is None else settings.prepare.imputations
        started = perf_counter()
        self.imputations = impute(self._kept, child_seed(settings.seed, "imputation"), count)
        self._given_population, self._horizon = population, -1
        self._modelled: dict[int, list[Sample]] = {}
        self.rows, self.validation, self.test, self.population = self._parts(0)
        self.sample = self.rows.observed_rows()
        self._shared_seconds = perf_counter() - started

    @cached_property
    def problem(self) -> Problem:
        started = perf_counter()
        with stage("Fitting the density"):
            density = self.density.fit(self.sample, child_seed(self.settings.seed, "density"))
        self._shared_seconds += perf_counter() - started
        return Problem(
            rows=self.rows,
            density=density,
            observation=Observation.fit(self.rows, child_seed(self.settings.seed, "observation")),
            nodes=make_nodes(self.sample),
            seed=self.settings.seed,
            population=self.population,
            validation=self.validation,
            labels=self.settings.labels,
        )

    @cached_property
    def support_meter(self) -> SupportMeter:
        problem = self.problem
        with stage("Measuring overlap"):
            return SupportMeter(problem, self._overlap_density)

    @cached_property
    def support(self) -> Support:
        return self.support_meter.own

    def for_population(self, population: Sample) -> "Analysis":
        """The same analysis for other covariate rows. The density is not fitted again."""
        other = copy(self)
        other._given_population = population
        other.population = other._parts(0)[-1]
        other.problem = replace(self.problem, population=other.population)
        other.support = self.support_meter.measure(self.sample, other.problem.averaged_rows)
        return other

    def fit(self, estimators: Sequence[str] | dict[str, Estimator] | None = None) -> list[Result]:
        """Fit the named estimators, by default those of the settings. They share their resamples too."""
        if self.sample.roles.outcome is None:
            raise InputError("A curve needs an outcome column. Only the diagnostics run without one.")
        if not isinstance(estimators, dict):
            names = estimators or self.settings.estimators
            estimators = {name: self.settings.make_estimator(name) for name in names}
        results = self._fit(estimators)
        earlier = [self._at_horizon(at)._fit(estimators) for at in range(len(self.data.roles.horizon) - 1)]
        return [with_earlier(last, others) for last, *others in zip(results, *earlier, strict=True)]

    def _at_horizon(self, position: int) -> "Analysis":
        """The density, the imputations and the hazards are not fitted again."""
        other = copy(self)
        other._horizon, other.support, other._shared_seconds = position, self.support, 0.0
        other.rows, other.validation, other.test, other.population = other._parts(0)
        other.sample = other.rows.observed_rows()
        other.problem = replace(self.problem, rows=other.rows, validation=other.validation)
        return other

    def _fit(self, estimators: dict[str, Estimator]) -> list[Result]:
        fits: dict[str, list[Fit]] = {name: [] for name in estimators}  # one for each imputation
        problem, seconds = self.problem, dict.fromkeys(estimators, 0.0)
        for each in self._problems():
            for name, estimator in estimators.items():
                started, earlier = perf_counter(), fits[name]
                with stage(f"Fitting {name}"):
                    earlier += (
                        estimator.refit([each], earlier[0].hyperparameters)
                        if earlier
                        else [estimator.fit(each)]
                    )
                seconds[name] += perf_counter() - started
        pending = {
            name: (estimators[name], fit) for name, (fit, *_) in fits.items() if fit.covariance is None
        }
        if pending and self.settings.intervals:
            for name, (fit, spent) in resampled_covariances(
                problem, pending, self.settings.resamples, self.workers
            ).items():
                fits[name][0], seconds[name] = fit, seconds[name] + spent
        return [
            Result(
                name=name,
                estimator=estimator,
                fit=(fit := with_wild_rows(pooled(fits[name]), self.sample, problem.nodes)),
                curve=make_curve(problem, fit, self.support, self.settings.level),
                analysis=self,
                seconds=self._shared_seconds + seconds[name],
            )
            for name, estimator in estimators.items()
        ]

    def _parts(self, imputation: int) -> tuple[Sample, Sample | None, Sample | None, Sample | None]:
        """The training, validation and test rows of that imputation, and any other population."""
        modelled = self._modelled.get(imputation) or as_modelled(
            self._kept.filled_with(self.imputations[imputation]), self.settings.seed
        )
        if self.data.follow_up is not None or not imputation:
            self._modelled[imputation] = modelled
        rows, population = modelled[self._horizon], self._given_population
        if population is not None:
            population = fill_population(
                like(population, rows.panel), rows, child_seed(self.settings.seed, "gaps", imputation)
            )
        if not self.settings.split:
            return rows, None, None, population
        train, validation, test = _split(rows, self.settings.split, self.settings.seed)
        return train, validation.observed_rows() or None, test.observed_rows(), population or test

    def _problems(self) -> Iterator[Problem]:
        yield self.problem
        for imputation in range(1, len(self.imputations)):
            rows, *_, population = self._parts(imputation)
            yield replace(self.problem, population=population).on(rows, self.settings.seed)

    @cached_property
    def _overlap_density(self) -> FittedDensity:
        """Overlap is a fact about the data, so neither the run's density nor its clusters may decide it."""
        sample, own = self.sample, self.problem.density
        if self._quick_overlap:
            return own
        units = assignment_units(sample)
        if self.density == Auto() and same_groups(units, sample.fold_units):
            return own
        return Auto().fit(
            replace(sample, clusters=units, units=None), child_seed(self.settings.seed, "density")
        )


def with_earlier(last: Result, earlier: Sequence[Result]) -> Result:
    """No risk falls with time, so each is held below the next horizon's. That can only bring it nearer."""
    results, ceiling = [], last.curve.estimates
    for result in earlier[::-1]:
        ceiling = np.minimum(result.curve.estimates, ceiling)
        results.append(replace(result, curve=replace(result.curve, estimates=ceiling)))
    return replace(last, earlier=tuple(results[::-1]), seconds=sum(each.seconds for each in (last, *earlier)))


def _split(sample: Sample, split: Split, seed: int) -> tuple[Sample, Sample, Sample]:
    """Whole clusters, in random order, fill the training rows and then the validation rows."""
    sizes = np.bincount(sample.clusters)
    order = np.random.default_rng(child_seed(seed, "split")).permutation(len(sizes))
    part_of = np.empty(len(sizes), int)
    ends = [split.train, split.train + split.validation]
    part_of[order] = np.searchsorted(ends, np.cumsum(sizes[order]) - sizes[order], side="right")
    train, validation, test = (sample.take(part_of[sample.clusters] == part) for part in range(3))
    if not test.observed.any():
        raise InputError(f"The split takes {ends[1]:,} rows of {len(sample):,}, which leaves no test rows.")
    return train, validation, test
