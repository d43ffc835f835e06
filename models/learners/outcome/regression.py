"""One response, regressed on a dictionary of terms that changes from round to round."""

from collections.abc import Hashable, Iterable

import numpy as np

from doselab.models.arrays import Floats, effective_size
from doselab.models.data.folds import cluster_starts
from doselab.models.learners.outcome.dictionary import ALWAYS_KEPT, FREE
from doselab.models.learners.outcome.inputs import Inputs
from doselab.models.learners.outcome.links import Link
from doselab.models.learners.outcome.ridge import Prior, Squares, Tuned, tune
from doselab.models.learners.outcome.terms import Block, Terms

FIRST_SHARE = 0.07  # of the unexplained variance, which a new group is first given
# An interaction carries the curve into doses that its rows never had, so it needs more evidence.
SCEPTICISM = 2.2
USEFUL_FREEDOM = 0.03


class Regression:
    """The state of a fit on the tuning rows. Each `fit` starts from the variances that earlier ones found."""

    blocks: list[Block]
    terms: Terms
    parts: Floats
    clustering: Floats
    tuned: Tuned

    def __init__(self, inputs: Inputs, response: Floats, link: type[Link]) -> None:
        self.inputs, self.rows, self.link = inputs, inputs.rows, link(response, inputs.rows.weights)
        self.response = self.link.standardise(response)
        self.predictor: Floats = np.full(len(response), self.link.start)
        self.precision: Floats = np.ones(len(response))
        self.leverage: Floats = np.zeros(len(response))
        self._variances: dict[Hashable, float] = {}

    @property
    def weights(self) -> Floats:
        return self.rows.weights * self.precision * self.link.slope(self.predictor)

    @property
    def residuals(self) -> Floats:
        """On the predictor's scale, each as if its row had been left out."""
        return self.link.residuals(self.predictor, self.response) / (1 - self.leverage)

    @property
    def held_out_predictor(self) -> Floats:
        return self.predictor - self.leverage * self.residuals

    @property
    def held_out_error(self) -> float:
        return float(np.mean(self.weights * self.residuals**2))

    @property
    def correlation(self) -> float:
        """Of the residuals within a cluster. A level for each cluster takes it up."""
        if self.rows.roles.cluster is None or self.rows.units is not None:
            return 0.0
        scaled, clusters = self.residuals * np.sqrt(self.weights / self.rows.weights), self.rows.clusters
        pairs, sizes = (
            np.bincount(clusters, scaled) ** 2 - np.bincount(clusters, scaled**2),
            np.bincount(clusters),
        )
        within = (pairs / np.maximum(sizes, 1)).sum() / max(np.maximum(sizes - 1, 0).sum(), 1)
        return float(np.clip(within / (np.mean(scaled**2) + 1e-300), 0, 0.99))

    @property
    def coefficients(self) -> Floats:
        """One for each term."""
        return self.tuned.coefficients[self.terms.owner]

    def fit(self, blocks: Iterable[Block], rounds: int = 9) -> None:
        self.blocks = list({block.key: block for block in blocks}.values())
        self.terms, self.parts = Terms.of(self.blocks, self.inputs.values, self.rows.weights)
        scaled, root = self.terms.regressors(self.parts, self.inputs.dose_values), np.ones(len(self.rows))
        for step in range(self.link.steps):
            previous, root = root, np.sqrt(self.weights)
            scaled *= root / previous
            squares = Squares.of(scaled, self.link.working_response(self.predictor, self.response) * root)
            prior = self.tuned.prior if step else self._first_prior(squares)
            self.clustering = self._clustering(scaled)
            self.tuned = tune(
                squares, prior, self.inflation(), rounds // self.link.steps, self.link.fixes_noise
            )
            self.predictor = self.link.step(self.predictor, self.tuned.coefficients @ scaled / root)
        prior, self.leverage = self.tuned.prior, np.minimum(self.tuned.leverages(scaled), 0.95)
        self._variances.update(zip((block.key for block in self.blocks), prior.blocks, strict=True))
        self._variances.update(zip(self._groups, prior.groups, strict=True))

    def inflation(self, cluster_growth: float = 1.0) -> Floats:
        """How many times each coefficient's evidence is discounted."""
        doubts = [
            SCEPTICISM if "×" in block.group else 1.0 for block in self.blocks for _ in range(block.size)
        ]
        weighting = len(self.rows) / effective_size(self.rows.weights)
        return np.asarray(np.array(doubts) * weighting * (1 + self.clustering * cluster_growth))

    def freedoms(self) -> list[tuple[Block, float]]:
        """Each block, with the degrees of freedom that it takes."""
        return list(zip(self.blocks, np.bincount(self.tuned.prior.block_of, self.tuned.freedom), strict=True))

    def useful_blocks(self) -> list[Block]:
        return [b for b, df in self.freedoms() if df > USEFUL_FREEDOM or b.group in ALWAYS_KEPT]

    @property
    def _groups(self) -> list[str]:
        return list(dict.fromkeys(block.group for block in self.blocks))

    def _first_prior(self, squares: Squares) -> Prior:
        names = self._groups
        group_of = np.array([names.index(block.group) for block in self.blocks])
        block_of = np.repeat(np.arange(len(self.blocks)), [block.size for block in self.blocks])
        noise = 1.0 if self.link.fixes_noise else max(self.held_out_error, 1e-8)
        size = np.bincount(group_of[block_of], np.diag(squares.gram)) / squares.rows
        fresh = FIRST_SHARE * noise / np.maximum(size, 1e-3)
        groups = np.array(
            [self._variances.get(name, first) for name, first in zip(names, fresh, strict=True)]
        )
        unseen = np.maximum(fresh, groups)[group_of]
        blocks = [
            self._variances.get(block.key, first) for block, first in zip(self.blocks, unseen, strict=True)
        ]
        free = np.array([block.group == FREE for block in self.blocks])
        return Prior(block_of, group_of, free, np.array(blocks), groups, noise)

    def _clustering(self, scaled: Floats) -> Floats:
        """How much clusters add to each coefficient's sampling variance."""
        if not (correlation := self.correlation):
            return np.zeros(len(scaled))
        order = np.argsort(self.rows.clusters)
        sums = np.add.reduceat(scaled[:, order], cluster_starts(self.rows.clusters[order]), axis=1)
        together = (sums**2).sum(axis=1) / ((scaled**2).sum(axis=1) + 1e-300)
        return np.asarray(correlation * np.maximum(together - 1, 0))
