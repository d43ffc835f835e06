"""The design matrix of some terms on a sample, a batch of whole clusters at a time."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any, Self

import numpy as np

from doselab.models.arrays import Floats, Ints
from doselab.models.data.folds import cluster_chunks, cluster_starts
from doselab.models.learners.outcome.dose_scale import DoseScale
from doselab.models.learners.outcome.features import FeatureTable
from doselab.models.learners.outcome.terms import Block, Terms
from doselab.models.panels.absorber import Absorber, LevelFits
from doselab.models.runtime.threads import Output, in_threads

KEPT_ENTRIES = 30_000_000  # a smaller matrix is made once; a larger one again on each pass


@dataclass(frozen=True, eq=False)
class Batch:
    rows: Ints
    starts: Ints  # of the clusters
    parts: Floats  # (terms, rows)
    levels: Ints | None  # (factors, rows), in a panel

    def by_cluster(self, values: Floats) -> Floats:
        return values if len(self.starts) == len(self.rows) else np.add.reduceat(values, self.starts, axis=-1)


def batches(terms: Terms, table: FeatureTable) -> Iterator[Batch]:
    return in_threads(partial(_batch, terms, table), cluster_chunks(table.sample), len(table.sample))


def _batch(terms: Terms, table: FeatureTable, rows: Ints) -> Batch:
    panel, parts = table.sample.panel, terms.parts(table.matrix(terms.features, rows))
    return Batch(
        rows, cluster_starts(table.sample.clusters[rows]), parts, panel.levels[:, rows] if panel else None
    )


class Design:
    """Yields each batch with its regressors, of shape (coefficients, rows).

    With a `free_effect`, they start with the hat function of each node. With `level_fits`, they are what a
    panel's levels leave of them.
    """

    def __init__(
        self,
        terms: Terms,
        table: FeatureTable,
        scale: DoseScale,
        free_effect: bool = False,
        made: Sequence[Batch] = (),
        level_fits: LevelFits | None = None,
    ) -> None:
        self.terms, self.table, self.scale, self._free_effect = terms, table, scale, free_effect
        self.is_kept, self.level_fits = _fits_in_memory(terms, table), level_fits
        self._kept: list[tuple[Batch, Floats]] = []
        if self.is_kept:
            self._kept = list(in_threads(self._with_regressors, made or self.batches(), len(table.sample)))

    @classmethod
    def of(cls, blocks: Sequence[Block], table: FeatureTable, scale: DoseScale) -> Self:
        """Each part is centred, so that an interaction holds none of the dose's own effect."""
        terms, weights = Terms.of(blocks, len(scale.nodes)), table.sample.weights
        made = list(batches(terms, table)) if _fits_in_memory(terms, table) else []
        totals = sum(batch.parts @ weights[batch.rows] for batch in made or batches(terms, table))
        summed = np.array([block.summed for block in blocks for _ in block.terms])
        centre = np.where(terms.dose_only | summed, 0.0, totals / weights.sum())
        for batch in made:
            np.subtract(batch.parts, centre[:, None], out=batch.parts)
        return cls(replace(terms, centre=centre), table, scale, made=made)

    def absorbing(self, absorber: Absorber | None) -> Self:
        """The terms that hold no covariate keep their mean, so that the constant is still the mean level."""
        if absorber is None:
            return self
        keep_mean = self.terms.by_coefficient(1.0 * self.terms.dose_only) > 0
        keep_mean = np.append(np.ones(len(self.scale.nodes) * self._free_effect, bool), keep_mean)
        within = copy(self)
        within.level_fits = absorber.fit(((batch.rows, regressors) for batch, regressors in self), keep_mean)
        within._kept = [within._less_levels(batch, regressors.copy()) for batch, regressors in self._kept]
        return within

    def __iter__(self) -> Iterator[tuple[Batch, Floats]]:
        return iter(self._kept) if self._kept else self.map(lambda batch, regressors: (batch, regressors))

    def map(self, function: Callable[[Batch, Floats], Output]) -> Iterator[Output]:
        """Of each batch and its regressors, in order."""
        sample = self.table.sample
        if self._kept:
            return in_threads(lambda pair: function(*pair), self._kept, len(sample))

        def of_rows(rows: Ints) -> Output:
            return function(*self._with_regressors(_batch(self.terms, self.table, rows)))

        return in_threads(of_rows, cluster_chunks(sample), len(sample))

    def total(self, function: Callable[[Batch, Floats], tuple[Any, ...]]) -> tuple[Any, ...]:
        """The sum over the batches of each thing that it returns."""
        return reduce(lambda sums, more: tuple(map(add, sums, more)), self.map(function))

    def batches(self) -> Iterator[Batch]:
        return (batch for batch, _ in self._kept) if self._kept else batches(self.terms, self.table)

    def times(self, coefficients: Floats) -> Floats:
        """(rows,): the linear predictor. Regressors that are not kept are made only where they count."""
        used = coefficients != 0
        if not (self._kept or self.level_fits or self._free_effect or used.all()) and used.any():
            fewer = copy(self)
            fewer.terms = self.terms.select(used[self.terms.owner])
            return fewer.times(coefficients[used])
        values = np.empty(len(self.table.sample))
        for rows, own in self.map(lambda batch, regressors: (batch.rows, coefficients @ regressors)):
            values[rows] = own
        return values

    def forget(self) -> None:
        """Frees the memory of whatever can be computed again."""
        self._kept = []
        self.table.forget()

    def _with_regressors(self, batch: Batch) -> tuple[Batch, Floats]:
        hats = self.scale.hats(self.table.sample.dose[batch.rows])
        whole = np.ascontiguousarray((hats @ self.terms.dose_table).T)[self.terms.dose]
        whole *= batch.parts
        regressors = self.terms.by_coefficient(whole)
        return self._less_levels(
            batch, np.vstack([hats.T.toarray(), regressors]) if self._free_effect else regressors
        )

    def _less_levels(self, batch: Batch, regressors: Floats) -> tuple[Batch, Floats]:
        if self.level_fits and batch.levels is not None:
            regressors -= self.level_fits.at(batch.levels).T
        return batch, regressors


def _fits_in_memory(terms: Terms, table: FeatureTable) -> bool:
    return 2 * len(terms.owner) * len(table.sample) <= KEPT_ENTRIES
