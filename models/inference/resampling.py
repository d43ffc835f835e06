"""The cluster bootstrap, for estimators that give no covariance of their own."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from doselab.models.arrays import Floats, child_seed
from doselab.models.data.folds import resample
from doselab.models.estimators.base import Estimator, Fit
from doselab.models.estimators.problem import Problem
from doselab.models.missing.observation import Observation
from doselab.models.runtime.progress import stage
from doselab.models.runtime.workers import Workers

CHUNK = 10  # resamples in one task; fixed, so that the workers' number changes no result
BATCH_ENTRIES = 20_000_000  # a chunk is taken in batches of this size, since each resample copies its rows
WORKING_COLUMNS = 10  # about what a resample holds for each row beside its covariates
WORTH_WORKERS_SECONDS = 15.0  # starting processes, with their imports, takes a few seconds

Refits = Mapping[str, tuple[Estimator, Any]]  # each estimator with its hyperparameters
Chunk = tuple[range, dict[str, tuple[Floats, float]]]  # the resamples' numbers; their curves and seconds


def resampled_covariances(
    problem: Problem, fits: Mapping[str, tuple[Estimator, Fit]], resamples: int, workers: Workers
) -> dict[str, tuple[Fit, float]]:
    """Each fit with Cov(θ*) over the resamples, and the seconds it took. Each resample refits the density."""
    refits = {name: (estimator, fit.hyperparameters) for name, (estimator, fit) in fits.items()}
    draws = {name: np.empty((resamples, len(problem.nodes))) for name in fits}
    effort = dict.fromkeys(fits, 0.0)
    started = perf_counter()
    with stage("Resampling", resamples) as advance:
        for numbers, outputs in _run_chunks(problem, refits, resamples, workers):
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
        for name, (_, fit) in fits.items()
    }


def _run_chunks(problem: Problem, refits: Refits, resamples: int, workers: Workers) -> Iterator[Chunk]:
    first, *rest = _ranges(range(resamples), CHUNK)
    # The copy leaves behind the cached matrices, which no worker needs.
    refit = partial(_refit_chunk, replace(problem, rows=replace(problem.rows)), refits)
    started = perf_counter()
    yield refit(first)
    is_long = (perf_counter() - started) * len(rest) > WORTH_WORKERS_SECONDS
    yield from workers.map(refit, rest) if is_long or workers.scheduler else map(refit, rest)


def _ranges(whole: range, size: int) -> list[range]:
    return [whole[start : start + size] for start in range(0, len(whole), size)]


def _refit_chunk(problem: Problem, refits: Refits, numbers: range) -> Chunk:
    values: dict[str, list[Floats]] = {name: [] for name in refits}
    seconds = dict.fromkeys(refits, 0.0)
    entries = len(problem.sample) * (len(problem.sample.columns) + WORKING_COLUMNS)
    with threadpool_limits(1):
        for batch in _ranges(numbers, max(BATCH_ENTRIES // entries, 1)):
            problems = [_resampled(problem, refits, number) for number in batch]
            for name, (estimator, hyperparameters) in refits.items():
                started = perf_counter()
                values[name] += [fit.values for fit in estimator.refit(problems, hyperparameters)]
                seconds[name] += perf_counter() - started
            problems.clear()
    return numbers, {name: (np.array(values[name]), seconds[name]) for name in refits}


def _resampled(problem: Problem, refits: Refits, number: int) -> Problem:
    seed = child_seed(problem.seed, "resample", number)
    if any(estimator.adjusts_by != "nothing" for estimator, _ in refits.values()):
        return problem.on(resample(problem.rows, seed), seed)
    rows = resample(problem.rows.without_covariates(), seed)
    return replace(problem, rows=rows, observation=Observation(), seed=seed)
