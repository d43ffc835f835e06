"""The search for the terms of one regression: coarse ones first, then whatever the residuals ask for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, combinations
from typing import Self

import numpy as np

from doselab.models.constants import FINE_TERMS, MOST_INDICES, NARROW, REFINEMENTS, WIDE
from doselab.models.families.links import Log
from doselab.models.learners.outcome import dictionary, screening, summaries
from doselab.models.learners.outcome.covariates import Covariates, logarithm
from doselab.models.learners.outcome.features import Feature
from doselab.models.learners.outcome.indices import Index, find_index
from doselab.models.learners.outcome.regression import Regression, Unfitted
from doselab.models.learners.outcome.rules import find_rules
from doselab.models.learners.outcome.terms import Band, Block, Group

SCREENED_PRODUCTS, SCREENED_AXES = 300, 40


@dataclass(frozen=True, eq=False, kw_only=True)
class Search:
    """A regression, with the features found so far. Each step returns a new search."""

    regression: Regression
    covariates: Covariates
    indices: tuple[Index, ...] = ()
    rules: tuple[Feature, ...] = ()
    summaries: tuple[Feature, ...] = ()  # fitted values, which the screens may pair with the rest
    head_start: Mapping[Feature, float] = field(default_factory=dict)  # importance from another regression
    has_dose: bool = False

    @classmethod
    def additive(cls, start: Unfitted, covariates: Covariates, given: Iterable[Block] = ()) -> Self:
        """Every covariate and its square."""
        # The exponential of a heavy tail would swamp everything.
        untamed = () if isinstance(start.link, Log) else covariates.given.values()
        linear = dictionary.linear([*covariates.tamed, *untamed])
        blocks = chain(dictionary.constant(), linear, dictionary.squares(covariates.tamed), given)
        return cls(regression=start.fit(blocks, 6), covariates=covariates)

    @property
    def wide(self) -> list[Feature]:
        return self.leading(int(np.clip(len(self.regression.rows) // 20, 4, WIDE)))

    @property
    def medium(self) -> list[Feature]:
        return self.wide[: WIDE // 2]

    @property
    def narrow(self) -> list[Feature]:
        count = int(np.clip(len(self.regression.rows) // 80, 2, NARROW))
        return list(dict.fromkeys([*self.leading(count, self.covariates.tamed), *self.leading(count // 2)]))

    def importances(self) -> dict[Feature, float]:
        found, given = screening.importances(self.regression), self.covariates.given
        features = [*self.covariates.tamed, *(index.feature for index in self.indices), *self.rules]
        return {
            f: found.get(f, 0) + found.get(given.get(f, f), 0) + self.head_start.get(f, 0) for f in features
        }

    def leading(self, count: int, among: Sequence[Feature] | None = None) -> list[Feature]:
        importance = self.importances()
        return sorted(importance if among is None else among, key=lambda feature: -importance[feature])[
            :count
        ]

    def extended(self, *more: Iterable[Block], rounds: int = 9) -> Self:
        return replace(self, regression=self.regression.extended(*more, rounds=rounds))

    def with_products(self, features: Sequence[Feature]) -> Self:
        pairs = screening.standing_out(self.regression, self.leading(SCREENED_PRODUCTS))
        return self.extended(dictionary.products([*combinations(features, 2), *pairs]))

    def with_indices(self) -> Self:
        search, table = self, self.regression.table
        leading = self.leading(min(len(table.sample) // 20, SCREENED_AXES), self.covariates.tamed)
        inputs: list[Feature] = []
        for tamed in leading:
            given = self.covariates.given[tamed]
            inputs += dict.fromkeys([given, logarithm(table, given) or tamed])
        for _ in range(MOST_INDICES):
            if not (index := find_index(search.regression, inputs)):
                break
            search = replace(search, indices=(*search.indices, index)).extended(along(index), rounds=6)
        return search

    def elaborated(self, *more: Iterable[Block]) -> Self:
        """Finer curves and surfaces for the few leading features, and a curve of the fitted values."""
        top, fitted = self.narrow, summaries.baseline(self.regression)
        return self.extended(
            dictionary.curves(top, level=1),
            dictionary.surfaces(top),
            summaries.bends(self.regression.table, fitted, "baseline"),
            (index.tangent for index in self.indices),
            *more,
        )

    def refined(self, rounds: int = REFINEMENTS) -> Self:
        """Rules and finer bands, for as long as the residuals ask for them and the rows can afford them."""
        search, tried, seek_rules = self, {block.key for block in self.regression.blocks}, True
        for _ in range(rounds):
            regression, inputs = search.regression, search.leading(WIDE)
            rules = find_rules(regression, [f for f in inputs if f not in search.rules]) if seek_rules else []
            blocks = list(search._affordable(b for b in search._finer_bands() if b.key not in tried))
            if not (rules or blocks):
                break
            tried |= {block.key for block in blocks}
            search = replace(search, rules=(*search.rules, *rules))
            search, seek_rules = (
                search.extended(blocks, dictionary.linear(rules, dictionary.RULE)),
                bool(rules),
            )
        return search

    def _finer_bands(self) -> Iterator[Block]:
        regression = self.regression
        axes = [*self.leading(SCREENED_AXES), *self.summaries, *[None] * self.has_dose]
        for band in [*screening.cut_off_bands(regression), *screening.bands_in_residuals(regression, axes)]:
            for level in range(band.level + 1):
                yield from dictionary.waves(Band(band.axes, level), regression.scale.basis)

    def _affordable(self, blocks: Iterable[Block]) -> Iterator[Block]:
        regression = self.regression
        taken = sum(b.size for b in regression.useful_blocks() if b.band and b.band.level)
        room = FINE_TERMS * np.cbrt(len(regression.rows)) - taken
        for block in {block.key: block for block in blocks}.values():
            if block.size <= room:
                room -= block.size
                yield block


def along(index: Index) -> Iterator[Block]:
    """An index's own line and curve."""
    yield from dictionary.linear([index.feature], Group("index"))
    yield from dictionary.squares([index.feature])
    yield from dictionary.curves([index.feature], name="index")
