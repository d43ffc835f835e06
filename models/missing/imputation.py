"""Multiple imputation of covariates, compatible with the models of dose and outcome.

Each sweep refits the models on a resample, and draws every gap anew from

    p(xⱼ | x₋ⱼ, t, y) ∝ p(xⱼ | x₋ⱼ) · r(t | x) · p(y | t, x).

Donors stand for the first factor, and one of them, or the present value, is picked by the other two. So a
bend or an interaction in the outcome carries over to the imputed rows, as it would not in a linear fill.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from doselab.models.arrays import Floats, Ints, Mask, child_seed, mid_ranks
from doselab.models.data.folds import resample
from doselab.models.data.sample import Sample
from doselab.models.learners.additive import broken_line, covariate_terms
from doselab.models.missing.donors import draw_donors, draw_tail, targets_of
from doselab.models.missing.likelihood import RowLikelihood
from doselab.models.missing.view import imputation_view
from doselab.models.runtime.progress import stage

FITTING_ROWS = 20_000
NEGLIGIBLE_SHARE = 0.01  # of rows, for which one imputation will do
CANDIDATES, LEAST_CANDIDATES, CANDIDATES_A_SWEEP = 20, 4, 2_000_000
BATCH_ROWS = 5_000

Block = tuple[Ints, Ints]  # the rows that lack some columns, and those columns


def impute(sample: Sample, seed: int, count: int | None = None) -> list[Floats]:
    """`count` sets of values for `sample.filled_with`; by default, more with more gaps."""
    if not sample.has_gaps:
        return [np.empty(0)]
    sample = imputation_view(sample)
    gaps, rng = np.isnan(sample.covariates), np.random.default_rng(seed)
    blocks = _blocks(gaps)
    # Gaps scattered over many columns lose less than the same rows' gaps in one.
    share = np.linalg.norm([len(rows) for rows, _ in blocks]) / len(sample)
    count = count or (1 if share < NEGLIGIBLE_SHARE else int(np.clip(round(20 * share), 3, 10)))
    # What the first fill got wrong shrinks by about the missing share with each sweep.
    sweeps = count + (ceil(5 * min(share, 1)) if share >= NEGLIGIBLE_SHARE else 0)
    drawn = sum(len(rows) for rows, _ in blocks)
    candidates = int(np.clip(CANDIDATES_A_SWEEP / drawn, LEAST_CANDIDATES, CANDIDATES))
    current, fills = _first_fill(sample, blocks, rng), []
    with stage("Imputing covariates", sweeps) as advance:
        for sweep in range(sweeps):
            own_seed = child_seed(seed, sweep)
            fitting = current.at_most(FITTING_ROWS, own_seed)
            # A cluster with a level of its own must stay in the resample, or its rows would have no model.
            resampled = resample(replace(fitting, clusters=fitting.fold_units), own_seed)
            likelihood = RowLikelihood(fitting, resampled, own_seed)
            for block in blocks:
                offers = _donated(current, block, candidates, rng)
                current = _redrawn(current, block, offers, likelihood, rng)
                for tail_block, offers in _from_tails(sample, current, block, rng):
                    current = _redrawn(current, tail_block, offers, likelihood, rng)
            fills.append(current.covariates[gaps])
            advance(1)
    return fills[-count:]


def imputed_once(sample: Sample, seed: int) -> Sample:
    return sample.filled_with(impute(sample, seed, 1)[0])


def fill_population(population: Sample, fitted: Sample, seed: int) -> Sample:
    """Other covariate rows, with their gaps drawn from the complete rows of `fitted` that resemble them."""
    if not population.has_gaps:
        return population
    donors, rng = fitted.at_most(FITTING_ROWS, seed), np.random.default_rng(seed)
    both = np.vstack([population.covariates, donors.covariates])
    pooled = replace(Sample.from_arrays(both, np.full(len(both), np.nan)), columns=fitted.columns)
    filled = _first_fill(pooled, _blocks(np.isnan(both)), rng)
    return replace(population, covariates=filled.covariates[: len(population)])


def _blocks(gaps: Mask) -> list[Block]:
    """Columns that are missing together, such as an age and its square, come from one donor."""
    by_pattern: dict[bytes, list[int]] = {}
    for column in np.flatnonzero(gaps.any(axis=0)):
        by_pattern.setdefault(np.packbits(gaps[:, column]).tobytes(), []).append(int(column))
    return [(np.flatnonzero(gaps[:, columns[0]]), np.array(columns)) for columns in by_pattern.values()]


def _first_fill(sample: Sample, blocks: list[Block], rng: Generator) -> Sample:
    """Chained equations, with the dose and the outcome among the predictors, and observed donors."""
    current, others = sample.roughly_filled(), list(_dose_and_outcome_terms(sample))
    for rows, columns in blocks * (3 if len(blocks) > 1 else 1):
        known = np.setdiff1d(np.arange(len(sample)), rows, assume_unique=True)
        donors = _donors(current, (rows, columns), known, others, 1, rng)
        current = _with_values(current, (rows, columns), current.covariates[donors, columns])
    return current


def _dose_and_outcome_terms(sample: Sample) -> Iterator[Floats]:
    for values in (sample.dose, sample.outcome):
        if (known := ~np.isnan(values)).any():
            terms = broken_line(
                ndtri(mid_ranks(values[known], sample.weights[known])), sample.weights[known], 3
            )
            everywhere = np.zeros((len(values), terms.shape[1]))
            everywhere[known] = terms
            yield np.column_stack([everywhere, ~known])


def _redrawn(
    current: Sample, block: Block, offers: Floats, likelihood: RowLikelihood, rng: Generator
) -> Sample:
    """`offers` is (rows, candidates, columns). The present value joins them, which keeps the draw exact."""
    rows, columns = block
    offers = np.concatenate([current.covariates[np.ix_(*block)][:, None], offers], axis=1)
    picks = np.empty(len(rows), int)
    for start in range(0, len(rows), BATCH_ROWS):
        batch = slice(start, start + BATCH_ROWS)
        trials = current.take(np.repeat(rows[batch], offers.shape[1]))
        trials.covariates[:, columns] = offers[batch].reshape(-1, len(columns))
        logs = likelihood(trials).reshape(-1, offers.shape[1])
        # Adding Gumbel noise and taking the largest picks in proportion to the likelihood.
        picks[batch] = (logs + rng.gumbel(size=logs.shape)).argmax(axis=1)
    return _with_values(current, block, offers[np.arange(len(rows)), picks])


def _donated(current: Sample, block: Block, count: int, rng: Generator) -> Floats:
    donors = _donors(current, block, np.arange(len(current)), [], count, rng)
    return current.covariates[donors[:, :, None], block[1]]


def _from_tails(
    sample: Sample, current: Sample, block: Block, rng: Generator
) -> Iterator[tuple[Block, Floats]]:
    """New candidates for the rows that were imputed into either tail of a number."""
    rows, columns = block
    if len(columns) == 1 and not sample.categorical[column := columns[0]]:
        for side in (1, -1):
            known, imputed = side * sample.covariates[:, column], side * current.covariates[rows, column]
            beyond, offers = draw_tail(known[~np.isnan(known)], imputed, rng)
            if beyond.any():
                yield (rows[beyond], columns), side * offers[:, :, None]


def _donors(
    current: Sample, block: Block, known: Ints, others: list[Floats], count: int, rng: Generator
) -> Ints:
    """(the block's rows, count): rows of `known` that are alike in the other covariates and `others`."""
    rows, columns = block
    known = rng.permutation(known)[:FITTING_ROWS]
    used = np.concatenate([known, rows])
    blocks = [terms for at, terms in enumerate(covariate_terms(current.take(used))) if at not in columns]
    terms = np.hstack([np.zeros((len(used), 1)), *blocks, *(each[used] for each in others)])
    targets = np.hstack(
        [targets_of(current.covariates[known, at], current.categorical[at]) for at in columns]
    )
    return known[draw_donors(terms[: len(known)], targets, terms[len(known) :], count, rng)]


def _with_values(sample: Sample, block: Block, values: Floats) -> Sample:
    covariates = sample.covariates.copy()
    covariates[np.ix_(*block)] = values
    return replace(sample, covariates=covariates)
