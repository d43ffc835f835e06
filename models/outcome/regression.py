"""One response, regressed on a dictionary of terms that changes from round to round."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace

import numpy as np

from doselab.models.arrays import Floats, Ints, effective_size
from doselab.models.outcome.dictionary import FLOORS, FREE
from doselab.models.outcome.links import Link, Logit
from doselab.models.outcome.ridge import Prior, Squares, tune
from doselab.models.outcome.terms import Block, Terms
from doselab.models.sample import Sample

FIRST_SHARE = 0.3  # of the unexplained variance, which a new group is first given
ROUNDS = 10


class Regression:
    """The state of the fit on the tuning rows. `fit` starts from the variances that earlier rounds found."""

    terms: Terms
    blocks: list[Block]
    prior: Prior
    coefficients: Floats
    parts: Floats

    def __init__(self, rows: Sample, response: Floats, link: Link, dose_values: Floats, sources: Callable[[], Floats]) -> None:
        self.sources = sources
        self.rows, self.link, self.dose_values = rows, link, dose_values
        self.response = (response - link.level) / link.unit
        self.predictor = np.full(len(rows), link.start)
        self.precision = np.ones(len(rows))
        self.leverage = np.zeros(len(rows))
        self._variances: dict[Hashable, float] = {}

    @property
    def mean(self) -> Floats:
        return self.link.mean(self.predictor)

    @property
    def weights(self) -> Floats:
        return self.rows.weights * self.precision * self.link.slope(self.mean)

    @property
    def residuals(self) -> Floats:
        """On the predictor's scale, each as if its row had been left out."""
        return (self.response - self.mean) / self.link.slope(self.mean) / (1 - self.leverage)

    @property
    def held_out_mean(self) -> Floats:
        return self.link.mean(self.predictor - self.leverage * self.residuals)

    @property
    def correlation(self) -> float:
        """Of the residuals within a cluster."""
        if self.rows.roles.cluster is None:
            return 0.0
        scaled = self.residuals * np.sqrt(self.weights / self.rows.weights)
        sums, sizes = np.bincount(self.rows.clusters, scaled), np.bincount(self.rows.clusters)
        pairs = sums**2 - np.bincount(self.rows.clusters, scaled**2)
        within = (pairs / np.maximum(sizes, 1)).sum() / max(np.maximum(sizes - 1, 0).sum(), 1)
        return float(np.clip(within / (np.mean(scaled**2) + 1e-300), 0, 0.99))

    def fit(self, blocks: Iterable[Block], rounds: int = ROUNDS) -> None:
        self.blocks = list({block.key: block for block in blocks}.values())
        self.terms, self.parts = Terms.of(self.blocks, self.sources(), self.rows.weights)
        whole = self.terms.with_dose(self.parts, self.dose_values)
        prior = None
        for _ in range(self.link.steps):
            root_weights = np.sqrt(self.weights)
            scaled = whole * root_weights
            squares = sums_of_squares(scaled, working_response(self.link, self.predictor, self.response) * root_weights)
            prior = prior or self._first_prior(squares)
            self.inflation = self._inflation(scaled)
            prior, self.coefficients, root, used = tune(
                squares, prior, self.inflation, -(-rounds // self.link.steps), isinstance(self.link, Logit)
            )
            self.predictor = step_toward(self.link, self.predictor, self.coefficients @ whole)
            spread = root @ scaled[used] if _ == self.link.steps - 1 else None
        assert prior is not None and spread is not None
        self.prior, self.used = prior, used
        self.leverage = np.minimum(np.einsum("ij,ij->j", spread, spread) / prior.noise, 0.95)
        self.freedom = 1 - np.bincount(np.flatnonzero(used), np.einsum("ij,ij->j", root, root), len(used)) / prior.blocks[prior.block_of]
        self.freedom[~used] = 0
        self._variances |= zip((block.key for block in self.blocks), prior.blocks, strict=True)
        self._variances |= zip(dict.fromkeys(block.group for block in self.blocks), prior.groups, strict=True)

    def importance(self, count: int) -> Floats:
        """For each of `count` sources, the variance explained by the terms that it is part of."""
        explained = self.coefficients**2 * np.einsum("ij,ij->i", self.parts, self.parts) / len(self.rows)
        lines: Ints = self.terms.factors[:, 0]
        return np.asarray(sum(np.bincount(lines[side], explained, count) for side in (self.terms.first, self.terms.second)))

    def alive(self) -> list[Block]:
        """The blocks that the last round found some use for."""
        spent = np.bincount(self.prior.block_of, self.freedom, len(self.blocks))
        return [b for b, freedom in zip(self.blocks, spent, strict=True) if freedom > 0.05 or b.group in (FREE, "dose", *FLOORS)]

    def _first_prior(self, squares: Squares) -> Prior:
        names = list(dict.fromkeys(block.group for block in self.blocks))
        group_of = np.array([names.index(block.group) for block in self.blocks])
        block_of = np.repeat(np.arange(len(self.blocks)), [len(block.terms) for block in self.blocks])
        noise = 1.0 if isinstance(self.link, Logit) else max(np.mean(self.weights * self.residuals**2), 1e-8)
        size = np.bincount(group_of[block_of], np.diag(squares.gram)) / squares.rows
        fresh = FIRST_SHARE * noise / np.maximum(size, 1e-3)
        groups = np.array([self._variances.get(name, first) for name, first in zip(names, fresh, strict=True)])
        blocks = np.array([self._variances.get(block.key, max(fresh[g], groups[g])) for block, g in zip(self.blocks, group_of, strict=True)])
        free = np.array([block.group == FREE for block in self.blocks])
        return Prior(block_of, group_of, free, blocks, groups, np.array([FLOORS.get(n, 0.0) for n in names]), noise)

    def _inflation(self, scaled: Floats) -> Floats:
        inflation = np.full(len(scaled), len(self.rows) / effective_size(self.rows.weights))
        if correlation := self.correlation:
            order = np.argsort(self.rows.clusters)
            sums = np.add.reduceat(scaled[:, order], cluster_starts(self.rows.clusters[order]), axis=1)
            together = (sums**2).sum(axis=1) / ((scaled**2).sum(axis=1) + 1e-300)
            inflation *= np.maximum(1 + correlation * (together - 1), 1)
        return inflation


def cluster_starts(sorted_clusters: Ints) -> Ints:
    return np.flatnonzero(np.diff(sorted_clusters, prepend=-1))


def working_response(link: Link, predictor: Floats, response: Floats) -> Floats:
    mean = link.mean(predictor)
    return predictor + (response - mean) / link.slope(mean)


def step_toward(link: Link, predictor: Floats, target: Floats) -> Floats:
    """A curved link's linearisation holds only nearby."""
    return target if link.steps == 1 else predictor + np.clip(target - predictor, -2, 2)


def sums_of_squares(scaled: Floats, response: Floats) -> Squares:
    return Squares(scaled @ scaled.T, scaled @ response, float(response @ response), len(response))
