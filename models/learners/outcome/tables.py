"""The rows that a search runs on: a few thousand first, and then many more."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import numpy as np

from doselab.models.arrays import Floats, Ints, child_seed
from doselab.models.constants import FIRST_ROWS, LATER_REFINEMENTS, SEARCHED_ROWS
from doselab.models.data.nodes import make_nodes
from doselab.models.data.sample import Sample
from doselab.models.learners.outcome.covariates import Covariates
from doselab.models.learners.outcome.design import Design
from doselab.models.learners.outcome.dose_scale import DoseScale
from doselab.models.learners.outcome.features import FeatureTable
from doselab.models.learners.outcome.regression import Regression, Unfitted
from doselab.models.learners.outcome.search import Search
from doselab.models.learners.outcome.spread import Noise
from doselab.models.learners.outcome.terms import Block


@dataclass(frozen=True, eq=False)
class Tables:
    """Each table is a random part of the one before it, or in a smaller sample that table itself."""

    whole: FeatureTable
    searched: FeatureTable
    first: FeatureTable
    first_rows: Ints  # among the searched ones
    covariates: Covariates
    scale: DoseScale

    @classmethod
    def of(cls, sample: Sample, seed: int, nodes: Floats | None = None) -> Self:
        whole, rng = FeatureTable(sample), np.random.default_rng(child_seed(seed, "tuning rows"))
        covariates, scale = (
            Covariates.of(whole),
            DoseScale(make_nodes(sample) if nodes is None else nodes, sample),
        )
        searched = _part(whole, sample.some_rows(int((SEARCHED_ROWS * len(sample)) ** 0.5), rng))
        rows = searched.sample.some_rows(FIRST_ROWS, rng)
        return cls(whole, searched, _part(searched, rows), rows, covariates, scale)

    def clustered_by(self, clusters: Ints) -> Self:
        """With other clusters for the searched rows."""
        searched = FeatureTable(replace(self.searched.sample, clusters=clusters))
        return replace(self, searched=searched, first=_part(searched, self.first_rows))

    def continued(
        self, search: Search, response: Floats, spread: Noise | None = None, more: Iterable[Block] = ()
    ) -> Search:
        """More rows can show what the first could not, so the search goes on from where it stood."""
        if self.searched is self.first:
            return search
        old = search.regression
        blocks = chain(old.useful_blocks(), (index.tangent for index in search.indices), more)
        start = carried_over(old, self.searched, response, spread)
        return replace(search, regression=start.fit(blocks)).refined(LATER_REFINEMENTS)


def carried_over(old: Regression, table: FeatureTable, response: Floats, spread: Noise | None) -> Unfitted:
    """Other rows, with the predictions, the priors and the precisions that a regression gives them."""
    terms, used = old.design.terms, old.tuned.used
    predictor = Design(terms.select(used[terms.owner]), table, old.scale).times(old.tuned.coefficients[used])
    if old.is_outcome:
        start = Unfitted.of_outcome(table, old.scale, old.link, predictor)
    else:
        start = replace(Unfitted.of(table, old.scale, old.link, response), predictor=predictor)
    start = replace(start, variances=old.variances)
    return replace(start, precision=spread.precision(start)) if spread else start


def _part(table: FeatureTable, rows: Ints) -> FeatureTable:
    return table if len(rows) == len(table.sample) else table.take(rows)
