"""From an estimator's values to a curve with intervals and a simultaneous band."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from time import perf_counter

import numpy as np
from scipy.special import ndtr, stdtrit
from threadpoolctl import threadpool_limits

from doselab.models.arrays import Floats, child_seed, weighted_quantile
from doselab.models.curve import LEVEL, Curve, largest_deviations
from doselab.models.errors import DoselabError
from doselab.models.estimators.base import Estimator, Fit
from doselab.models.folds import resample
from doselab.models.parallel import Workers
from doselab.models.problem import Problem
from doselab.models.progress import stage
from doselab.models.sample import Sample
from doselab.models.support import Support

CHUNK = 10  # resamples in one task; fixed, so that the workers' number changes no result
BATCH_CELLS = 20_000_000  # a chunk is taken in batches of this size, since each resample copies its rows
WORKING_COLUMNS = 10  # about what a resample holds for each row beside its covariates
WORTH_WORKERS_SECONDS = 15.0  # starting processes, with their imports, takes a few seconds
SLOPE_STEP = 0.1  # of the distance from the 5th to the 95th dose percentile

Tuned = Mapping[str, tuple[Estimator, Fit]]
Chunk = tuple[range, dict[str, tuple[Floats, float]]]


def resampled_covariances(
    problem: Problem, tuned: Tuned, resamples: int, workers: Workers
) -> dict[str, tuple[Fit, float]]:
    """Each fit with its bootstrap covariance, and the seconds it took. Each resample refits the density."""
    draws = {name: np.empty((resamples, len(problem.nodes))) for name in tuned}
    effort = dict.fromkeys(tuned, 0.0)
    started = perf_counter()
    with stage("Resampling", resamples) as advance:
        for numbers, outputs in _run_chunks(problem, tuned, resamples, workers):
            for name, (values, seconds) in outputs.items():
                draws[name][numbers] = values
                effort[name] += seconds
            advance(len(numbers))
    elapsed_per_effort = (perf_counter() - started) / sum(effort.values())
    freedom = min(resamples, problem.sample.cluster_count) - 1
    return {
        name: (
            replace(fit, covariance=np.cov(draws[name], rowvar=False), degrees_of_freedom=freedom),
            effort[name] * elapsed_per_effort,
        )
        for name, (_, fit) in tuned.items()
    }


def _run_chunks(problem: Problem, tuned: Tuned, resamples: int, workers: Workers) -> Iterator[Chunk]:
    first, *rest = _ranges(range(resamples), CHUNK)
    # These copies leave behind the cached matrices and the values for each row, which no worker needs.
    light = {
        name: (estimator, replace(fit, predict=_not_sent, balancing_weights=None))
        for name, (estimator, fit) in tuned.items()
    }
    refit = partial(_refit_chunk, replace(problem, sample=replace(problem.sample)), light)
    started = perf_counter()
    yield refit(first)
    is_long = (perf_counter() - started) * len(rest) > WORTH_WORKERS_SECONDS
    yield from workers.map(refit, rest) if is_long or workers.scheduler else map(refit, rest)


def _not_sent(rows: Sample) -> Floats:
    raise NotImplementedError("A refit has the tuned settings, and not the fitted model.")


def _ranges(whole: range, size: int) -> list[range]:
    return [whole[start : start + size] for start in range(0, len(whole), size)]


def _refit_chunk(problem: Problem, tuned: Tuned, numbers: range) -> Chunk:
    values: dict[str, list[Floats]] = {name: [] for name in tuned}
    seconds = dict.fromkeys(tuned, 0.0)
    cells = len(problem.sample) * (len(problem.sample.columns) + WORKING_COLUMNS)
    with threadpool_limits(1):
        for batch in _ranges(numbers, max(BATCH_CELLS // cells, 1)):
            problems = [_resampled(problem, tuned, number) for number in batch]
            for name, (estimator, fit) in tuned.items():
                started = perf_counter()
                values[name] += [refit.values for refit in estimator.refit(problems, fit)]
                seconds[name] += perf_counter() - started
            problems.clear()
    return numbers, {name: (np.array(values[name]), seconds[name]) for name in tuned}


def _resampled(problem: Problem, tuned: Tuned, number: int) -> Problem:
    seed = child_seed(problem.seed, "resample", number)
    if any(estimator.adjusts for estimator, _ in tuned.values()):
        return problem.on(resample(problem.sample, seed), seed)
    return replace(problem, sample=resample(problem.sample.without_covariates(), seed), seed=seed)


def make_curve(problem: Problem, fit: Fit, support: Support) -> Curve:
    sample, size = problem.sample, len(problem.nodes)
    if not np.isfinite(fit.values).all():
        raise DoselabError("The estimator gave a curve that is not finite.")
    point = float(stdtrit(fit.degrees_of_freedom or np.inf, (1 + LEVEL) / 2))
    band = point
    if fit.covariance is not None:
        normal = np.quantile(largest_deviations(fit.covariance), LEVEL)
        # The t quantile with the same tail allows for a covariance estimated from few clusters.
        band = max(point, float(stdtrit(fit.degrees_of_freedom or np.inf, ndtr(normal))))
    low, high = weighted_quantile(sample.dose, [0.05, 0.95], sample.weights)
    grid, atoms = np.split(problem.nodes, [size - len(sample.atoms)])
    limits = (0.0, 1.0) if sample.binary_outcome else (None, None)
    return Curve(
        dose_name=sample.roles.dose,
        outcome_name=sample.roles.outcome or "",
        grid=grid,
        atoms=atoms,
        estimates=np.clip(fit.values, *limits),
        covariance=np.full((size, size), np.nan) if fit.covariance is None else fit.covariance,
        supported=support.supported,
        overlap=support.overlap,
        shares=support.shares,
        point_critical=point,
        band_critical=band * fit.band_margin,
        step=float(SLOPE_STEP * (high - low or np.ptp(grid))),
        limits=limits,
    )
