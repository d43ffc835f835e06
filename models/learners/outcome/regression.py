"""One response, regressed on blocks of terms. Each refit is a new regression that starts from the last."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from doselab.models.arrays import Floats, Ints, Mask, effective_size
from doselab.models.constants import FIRST_ROWS, FIRST_SHARE, SCEPTICISM, USEFUL_FREEDOM
from doselab.models.data.sample import Sample
from doselab.models.families.links import Link
from doselab.models.learners.outcome.design import Batch, Design
from doselab.models.learners.outcome.dose_scale import DoseScale
from doselab.models.learners.outcome.features import FeatureTable
from doselab.models.learners.outcome.leverage import cluster_leverages, row_leverages
from doselab.models.learners.outcome.ridge import Prior, Squares, Tuned, tune
from doselab.models.learners.outcome.terms import Block
from doselab.models.panels.absorber import Absorber
from doselab.models.panels.levels import fit_levels


class Evidence(NamedTuple):
    """Coefficients c for new regressors would raise the log-likelihood by score·c − c·information·c / 2."""

    information: Floats
    score: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class Unfitted:
    """A response, and where its next fit starts."""

    table: FeatureTable
    scale: DoseScale
    link: Link
    response: Floats  # standardised
    predictor: Floats
    leverage: Floats
    cluster_leverage: Floats | float = 0.0  # for each row: how much of its cluster's mean residual was fitted
    precision: Floats  # of each row, relative to the noise
    variances: Mapping[Hashable, float] = field(default_factory=dict)  # of the blocks and groups seen so far
    is_outcome: bool = False  # only then does a panel have levels, or an exposure add information

    @classmethod
    def of(cls, table: FeatureTable, scale: DoseScale, link: Link, response: Floats) -> "Unfitted":
        ones = np.ones(len(response))
        return Unfitted(
            table=table,
            scale=scale,
            link=link,
            response=link.standardise(response),
            predictor=link.start * ones,
            leverage=0 * ones,
            precision=ones,
        )

    @classmethod
    def of_outcome(
        cls, table: FeatureTable, scale: DoseScale, link: Link, predictor: Floats | None = None
    ) -> "Unfitted":
        """A panel's levels are fitted, and added to the `predictor`."""
        rows = table.sample
        start = cls.of(table, scale, link, rows.outcome)
        predictor = start.predictor if predictor is None else predictor
        precision = start.precision if rows.precision is None else rows.precision
        if panel := rows.panel:
            levels = fit_levels(panel, link, predictor, start.response, rows.weights * precision)
            predictor = predictor + panel.sum_of(levels)
        return replace(start, predictor=predictor, precision=precision, is_outcome=True)

    @property
    def rows(self) -> Sample:
        return self.table.sample

    @cached_property
    def weights(self) -> Floats:
        return self.rows.weights * self.precision * self.link.slope(self.predictor)

    @cached_property
    def absorber(self) -> Absorber | None:
        return Absorber(self.rows.panel, self.weights) if self.is_outcome and self.rows.panel else None

    @cached_property
    def residuals(self) -> Floats:
        """On the predictor's scale, each as if its row had been left out."""
        return self.link.residuals(self.predictor, self.response) / (1 - self.leverage)

    @property
    def held_out_predictor(self) -> Floats:
        return self.predictor - self.leverage * self.residuals

    @property
    def held_out_error(self) -> float:
        return float(np.mean(self.weights * self.residuals**2))

    @cached_property
    def correlation(self) -> float:
        """Of the residuals within a cluster, as if it had been left out. A level for each takes it up."""
        if self.rows.cluster_count == len(self.rows) or self.rows.units is not None or self.absorber:
            return 0.0
        scaled, clusters = self.residuals * np.sqrt(self.weights / self.rows.weights), self.rows.clusters
        sizes = np.bincount(clusters)
        fitted_away = np.maximum((1 - self.leverage) / (1 - self.cluster_leverage) - 1, 0)
        scaled = scaled + fitted_away * np.bincount(clusters, scaled)[clusters] / sizes[clusters]
        pairs = np.bincount(clusters, scaled) ** 2 - np.bincount(clusters, scaled**2)
        within = (pairs / np.maximum(sizes, 1)).sum() / max(np.maximum(sizes - 1, 0).sum(), 1)
        return float(np.clip(within / (np.mean(scaled**2) + 1e-300), 0, 0.99))

    def fit(self, blocks: Iterable[Block], rounds: int = 9) -> "Regression":
        """Iteratively reweighted least squares, with `rounds` updates of the prior variances in all."""
        unique = list({block.key: block for block in blocks}.values())
        plain, state, tuned = Design.of(unique, self.table, self.scale), self, None
        steps = self.link.steps if plain.is_kept else min(self.link.steps, 2)
        for _ in range(steps):
            design = plain.absorbing(state.absorber)
            working = self.link.working_response(state.predictor, self.response)
            within = state.absorber.within(working) if state.absorber else working
            squares, inflation = state._squares(design, unique, within)
            prior = tuned.prior if tuned else self._first_prior(squares, unique)
            tuned = tune(squares, prior, inflation, rounds // steps, self.link.fixes_noise)
            weights, target = state.weights, design.times(tuned.coefficients) + (working - within)
            state = replace(state, predictor=self.link.step(state.predictor, target))
        assert tuned
        groups = dict.fromkeys(block.group for block in unique)
        keys = [*(block.key for block in unique), *groups]
        found = dict(zip(keys, [*tuned.prior.blocks, *tuned.prior.groups], strict=True))
        return Regression(
            table=self.table,
            scale=self.scale,
            link=self.link,
            response=self.response,
            predictor=state.predictor,
            leverage=row_leverages(design, tuned, weights),
            cluster_leverage=cluster_leverages(design, tuned, weights),
            precision=self.precision,
            variances={**self.variances, **found},
            is_outcome=self.is_outcome,
            blocks=unique,
            design=design,
            tuned=tuned,
            information=np.diag(squares.gram).copy(),
        )

    def _squares(self, design: Design, blocks: list[Block], working: Floats) -> tuple[Squares, Floats]:
        """The sums of squares, and how many times each coefficient's evidence is discounted.

        Weights multiply its variance by n / n_eff, and clusters by 1 + ρ (Σ_c (Σᵢ zᵢ)² / Σᵢ zᵢ² − 1).
        A panel's levels take up ρ but leave serial correlation, which shows in Σ_c (Σᵢ zᵢ eᵢ)² / σ² Σᵢ zᵢ².
        """
        root, errors = np.sqrt(self.weights), self._standardised_within_residuals()
        is_clustered = errors is not None or self.correlation

        def sums(batch: Batch, regressors: Floats) -> tuple[Squares, Floats | float]:
            scaled = regressors * root[batch.rows]
            squares = Squares.of(scaled, (working[batch.rows] * root[batch.rows]))
            if not is_clustered:
                return squares, 0.0
            summed = batch.by_cluster(scaled if errors is None else scaled * errors[batch.rows])
            return squares, (summed**2).sum(axis=1)

        squares, together = design.total(sums)
        doubts = [SCEPTICISM if block.is_interaction and not block.summed else 1.0 for block in blocks]
        inflation = np.repeat(doubts, [block.size for block in blocks])
        excess = np.maximum(together / (np.diag(squares.gram) + 1e-300) - 1, 0)
        if self.absorber:
            return replace(squares, rows=max(squares.rows - self.absorber.freedom, 1)), inflation * (
                1 + excess
            )
        sampling_weights = self.rows.sampling_weights if self.is_outcome else self.rows.weights
        weighting = len(self.rows) / effective_size(sampling_weights)
        return squares, inflation * weighting * (1 + self.correlation * excess)

    def _standardised_within_residuals(self) -> Floats | None:
        if not self.absorber:
            return None
        errors = self.residuals * np.sqrt(self.weights)
        noise = errors @ errors / max(len(errors) - self.absorber.freedom, 1)
        return errors if self.link.fixes_noise else np.asarray(errors / np.sqrt(noise + 1e-300))

    def _first_prior(self, squares: Squares, blocks: list[Block]) -> Prior:
        groups = list(dict.fromkeys(block.group for block in blocks))
        group_of = np.array([groups.index(block.group) for block in blocks])
        block_of = np.repeat(np.arange(len(blocks)), [block.size for block in blocks])
        noise = 1.0 if self.link.fixes_noise else max(self.held_out_error, 1e-8)
        size = np.bincount(group_of[block_of], np.diag(squares.gram)) / squares.rows
        fresh = FIRST_SHARE * noise / np.maximum(size, 1e-3)
        of_groups = np.array([self.variances.get(*pair) for pair in zip(groups, fresh, strict=True)])
        unseen = np.maximum(fresh, of_groups)[group_of]
        of_blocks = [self.variances.get(b.key, first) for b, first in zip(blocks, unseen, strict=True)]
        free = np.array([not block.group.shrunk for block in blocks])
        return Prior(block_of, group_of, free, np.array(of_blocks), of_groups, noise)


@dataclass(frozen=True, eq=False, kw_only=True)
class Regression(Unfitted):
    blocks: list[Block]
    design: Design
    tuned: Tuned
    information: Floats  # Σᵢ wᵢ zᵢ² for each coefficient

    @property
    def effect(self) -> Floats:
        """The sum of the terms that hold no covariate, at the nodes."""
        terms = self.design.terms
        by_term = self.tuned.coefficients[terms.owner] * terms.scale * terms.dose_only
        return np.asarray(terms.dose_table[:, terms.dose] @ by_term)

    def extended(self, *more: Iterable[Block], rounds: int = 9) -> "Regression":
        """A fit of the useful blocks and some more."""
        return self.fit([*self.useful_blocks(), *(block for blocks in more for block in blocks)], rounds)

    def freedoms(self) -> list[tuple[Block, float]]:
        """Each block, with the degrees of freedom that it takes."""
        return list(zip(self.blocks, self.by_block(self.tuned.freedom), strict=True))

    def useful_blocks(self) -> list[Block]:
        return list(compress(self.blocks, self._is_useful))

    def useful_coefficients(self) -> Mask:
        """A small sample keeps its faint blocks, whose priors still widen the intervals."""
        return np.asarray(self._is_useful[self.tuned.prior.block_of] | (len(self.rows) <= FIRST_ROWS))

    @cached_property
    def _is_useful(self) -> Mask:
        """In a large sample each term costs much time, and a faint block explains next to nothing."""
        power = int(len(self.rows) > FIRST_ROWS)
        return np.array(
            [df > USEFUL_FREEDOM * b.size**power or b.group.always_kept for b, df in self.freedoms()]
        )

    def by_block(self, by_coefficient: Floats) -> Floats:
        return np.asarray(np.bincount(self.tuned.prior.block_of, by_coefficient), float)

    def coefficients_of(self, is_chosen: Callable[[Block], bool]) -> Floats:
        """The coefficients, with zeros for the other blocks."""
        chosen = np.array([is_chosen(block) for block in self.blocks])
        return np.asarray(self.tuned.coefficients * chosen[self.tuned.prior.block_of])

    def evidence(self, candidates: Callable[[Ints], Floats]) -> Evidence:
        """For new centred regressors C, given by rows, with the present coefficients integrated out.

        With weights W, noise σ², regressors Z and their posterior covariance V, the score is C W e / σ², and
        the information C W Cᵀ / σ² − C W Zᵀ V Z W Cᵀ / σ⁴. Both are divided by the design effect, which is
        the clusters' squared scores over their expectation: no one cluster or outlier is evidence.
        """
        residuals = self.link.residuals(self.predictor, self.response)
        offered = ((batch.rows, candidates(batch.rows)) for batch in self.design.batches())
        level_fits = self.absorber.fit(offered, centred=False) if self.absorber else None
        weights = self.weights / self.tuned.prior.noise

        def sums(batch: Batch, regressors: Floats) -> tuple[Floats, ...]:
            new = candidates(batch.rows)
            if level_fits and batch.levels is not None:
                new = new - level_fits.at(batch.levels).T
            weighted = new * weights[batch.rows]
            scores = batch.by_cluster(weighted * residuals[batch.rows])
            return weighted @ new.T, regressors @ weighted.T, scores.sum(axis=1), (scores**2).sum(axis=1)

        gram, cross, score, squares = self.design.total(sums)
        absorbed = self.tuned.root @ cross[self.tuned.used]
        discount = 1 / np.sqrt(np.maximum(squares / (np.diag(gram) + 1e-300), 1))
        information = (gram - absorbed.T @ absorbed) * np.outer(discount, discount)
        return Evidence(information, score * discount**2)

    def with_precision(self, precision: Floats) -> Self:
        return replace(self, precision=precision)
