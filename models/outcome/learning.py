"""The rounds in which the outcome model finds its terms."""

from collections.abc import Iterator
from itertools import chain, combinations

import numpy as np

from doselab.models.arrays import Floats, Ints, child_seed
from doselab.models.folds import assign_folds
from doselab.models.nodes import make_nodes
from doselab.models.outcome import dictionary as terms
from doselab.models.outcome.dose_scale import DoseScale
from doselab.models.outcome.links import Link, Log, Logit
from doselab.models.outcome.model import OutcomeModel, chunks
from doselab.models.outcome.regression import Regression, sums_of_squares, working_response
from doselab.models.outcome.ridge import FREE_VARIANCE, Squares, tune
from doselab.models.outcome.sources import Sources
from doselab.models.outcome.spread import Spread
from doselab.models.outcome.terms import Block
from doselab.models.sample import Sample
from doselab.models.trees import cross_fit

TUNING_ROWS = 12_000
WIDE, NARROW = 24, 5  # how many of the leading covariates get simple, and elaborate, terms
MANY_LEVELS = 1000


def fit_outcome(sample: Sample, seed: int, nodes: Floats | None = None, flexible: bool = True) -> OutcomeModel:
    """Find the terms on at most `TUNING_ROWS` rows, then fit them on all. Not `flexible` is linear in the covariates."""
    scale = DoseScale(make_nodes(sample) if nodes is None else nodes, sample)
    search = _Search(sample, scale, seed)
    regression, spread = search.flexible() if flexible else (search.linear(), None)
    sources, link, used = search.sources, regression.link, regression.used
    prior, coefficients, precision = regression.prior, regression.coefficients, regression.precision
    if len(sample) > len(search.rows):
        response, precision = (sample.outcome - link.level) / link.unit, np.ones(len(sample))
        for step in range(min(link.steps, 2)):
            sums: list[Squares] = []
            for chunk in chunks(sample):
                values, dose_values = sources.training[:, chunk], (scale.hats(sample.dose[chunk]) @ search.table).T
                whole = regression.terms.with_dose(regression.terms.parts(values), dose_values)
                predictor = coefficients @ whole
                if spread and not step:
                    precision[chunk] = spread.precision(values, predictor, dose_values)
                root = np.sqrt(sample.weights[chunk] * precision[chunk] * link.slope(link.mean(predictor)))
                whole *= root
                sums = [sum(sums, sums_of_squares(whole, working_response(link, predictor, response[chunk]) * root))]
            prior, coefficients, _, used = tune(sums[0], prior, regression.inflation, 6, isinstance(link, Logit))
    return OutcomeModel(
        scale=scale,
        table=search.table,
        sources=sources,
        terms=regression.terms.select(used),
        link=link,
        coefficients=coefficients[used],
        variances=np.where(prior.free, FREE_VARIANCE, prior.blocks)[prior.block_of][used],
        noise=prior.noise,
        correlation=regression.correlation,
        precision=precision,
        uses_trees=search.uses_trees,
    )


class _Search:
    def __init__(self, sample: Sample, scale: DoseScale, seed: int) -> None:
        self.sources, self.table, self.atoms = Sources(sample), terms.dose_table(scale), len(sample.atoms)
        rng = np.random.default_rng(child_seed(seed, "tuning rows"))
        self.positions: Ints = np.sort(rng.permutation(len(sample))[:TUNING_ROWS])
        self.rows = sample.take(self.positions)
        self.folds = assign_folds(self.rows, 4, child_seed(seed, "trees"))
        self.dose_values = np.ascontiguousarray((scale.hats(self.rows.dose) @ self.table).T)
        self.wide = int(np.clip(len(self.rows) // 20, 4, WIDE))
        self.narrow = int(np.clip(len(self.rows) // 80, 2, NARROW))
        self.uses_trees = False

    @property
    def values(self) -> Floats:
        return self.sources.training[:, self.positions]

    def linear(self) -> Regression:
        outcome = self._regression(self.rows.outcome, Logit if self.rows.binary_outcome else Link)
        outcome.fit(chain(terms.constant(), terms.dose_effect(self.atoms), terms.linear(self.sources.given)))
        return outcome

    def flexible(self) -> tuple[Regression, Spread | None]:
        sources = self.sources
        dose = self._regression(self.rows.dose, Link)
        dose.fit(self._additive(), 6)
        dose.fit(chain(dose.alive(), self._simple(dose, self._leading(dose, self.wide // 2))), 8)
        dose.fit(chain(dose.alive(), self._elaborate(dose, self._leading(dose, self.narrow))), 8)
        expected_dose = self._learn(dose)

        # Left unshrunk, the expected dose takes up what shrinking the other terms would leave of the confounding.
        always = [*terms.dose_effect(self.atoms), *terms.unshrunk(expected_dose)]
        candidates = [self._regression(self.rows.outcome, link) for link in self._links()]
        for outcome in candidates:
            outcome.fit(chain(self._additive(), always), 6)
            leading = self._leading(outcome, self.wide, dose)
            modifiers = chain(terms.modified_slopes(leading, self.atoms), terms.modified_curves(leading[: self.wide // 2]))
            outcome.fit(chain(outcome.blocks, self._simple(outcome, leading), modifiers))
        outcome = min(candidates, key=_held_out_deviance(candidates))

        spread = None
        if not isinstance(outcome.link, Logit):
            spread = Spread.fit(outcome, self.values, leading)
            held_out = outcome.predictor - outcome.leverage * outcome.residuals
            outcome.precision = spread.precision(self.values, held_out, self.dose_values)
        top = self._leading(outcome, self.narrow, dose)
        summaries = [*expected_dose, *self._learn(outcome)]
        blocks = chain(
            outcome.alive(),
            self._elaborate(outcome, top),
            terms.curves(sources, expected_dose, 2, 7, "curve of the expected dose"),
            terms.curved_modifiers(sources, top),
            terms.modified_slopes(summaries, self.atoms, "dose × summary"),
            terms.modified_curves(summaries, "dose curve × summary"),
        )
        outcome.fit(blocks)
        return outcome, spread

    def _regression(self, response: Floats, link: type[Link]) -> Regression:
        return Regression(self.rows, response, link(response, self.rows.weights), self.dose_values, lambda: self.values)

    def _links(self) -> list[type[Link]]:
        outcome = self.rows.outcome
        if self.rows.binary_outcome:
            return [Logit]
        return [Link, Log] if outcome.min() >= 0 and outcome.std() > 0.4 * outcome.mean() else [Link]

    def _additive(self) -> Iterator[Block]:
        tamed = list(self.sources.tamed.values())
        yield from terms.constant()
        yield from terms.linear(chain(self.sources.given, tamed))
        yield from terms.squares(self.sources, tamed)

    def _simple(self, regression: Regression, leading: list[int]) -> Iterator[Block]:
        yield from terms.products(combinations(sorted(leading), 2))
        yield from terms.products(self._standing_out(regression))
        yield from terms.curves(self.sources, leading, 1, 5, "curve")

    def _elaborate(self, regression: Regression, top: list[int]) -> Iterator[Block]:
        yield from terms.curves(self.sources, top, 6, 16, "detail")
        yield from terms.surfaces(self.sources, sorted(top))
        yield from terms.curves(self.sources, self._learn(regression), 2, 6, "curve of the index")
        lines = self._leading(regression, 2 * WIDE)
        trees, out_of_fold = cross_fit(self.values[lines].T, regression.residuals, regression.weights, self.folds)
        if trees.count:
            self.uses_trees = True
            training = np.empty(self.sources.training.shape[1])
            if len(training) > len(self.rows):
                training = trees(self.sources.training[lines].T)
            training[self.positions] = out_of_fold
            yield from terms.linear([self.sources.add(lambda values: trees(values[lines].T), training)], "trees")

    def _leading(self, regression: Regression, count: int, dose: Regression | None = None) -> list[int]:
        """The tamed covariates that matter most to the response, and to the dose."""
        size = len(self.sources.training)
        importance = regression.importance(size) / regression.prior.noise
        if dose is not None:
            importance += 0.2 * dose.importance(size) / dose.prior.noise
        tamed = self.sources.tamed
        order = sorted(tamed, key=lambda line: -np.float32(importance[line] + importance[tamed[line]]))
        return [tamed[line] for line in order[:count]]

    def _standing_out(self, regression: Regression) -> list[tuple[int, int]]:
        """Products of any two covariates that explain more of the residual than the luckiest of so many would."""
        lines = sorted(self._leading(regression, 300))
        if len(lines) < 2:
            return []
        values, scores = self.values[lines], regression.residuals * regression.weights
        size = np.abs((values * scores) @ values.T) / np.sqrt((values**2 * scores**2) @ values.T**2 + 1e-300)
        first, second = np.triu_indices(len(lines), 1)
        order = np.argsort(-size[first, second])[: self.wide * 8]
        order = order[size[first, second][order] > np.sqrt(2 * np.log(10 * len(first)))]
        return [(lines[first[pair]], lines[second[pair]]) for pair in order]

    def _learn(self, regression: Regression) -> list[int]:
        """The regression's covariate effect as a new source, unless it is constant."""
        if getattr(regression, "_learned", (None,))[0] is regression.terms:
            return regression._learned[1]
        chosen = regression.used & (regression.terms.dose == 0) & ~regression.terms.dose_only
        if not chosen.any():
            return []
        selected, coefficients = regression.terms.select(chosen), regression.coefficients[chosen]

        def index(values: Floats) -> Floats:
            pieces = np.array_split(values, 1 + values.shape[1] // 4096, axis=1)
            return np.concatenate([coefficients @ selected.parts(piece) for piece in pieces])

        line = self.sources.add(index)
        self.sources.levels[line] = MANY_LEVELS
        regression._learned = regression.terms, [line]
        return [line]


def _held_out_deviance(candidates: list[Regression]):
    """Squared error in the outcome's units, relative to a shared guess at each row's variance."""
    def in_units(regression: Regression, values: Floats) -> Floats:
        return np.asarray(regression.link.level + regression.link.unit * values)

    rows, last = candidates[0].rows, candidates[-1]
    variance = last.link.slope(last.held_out_mean) + 0.1
    return lambda regression: float(rows.weights @ ((rows.outcome - in_units(regression, regression.held_out_mean)) ** 2 / variance))
