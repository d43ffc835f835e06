"""The order in which the outcome's regression gains its terms."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, combinations

import numpy as np
from threadpoolctl import threadpool_limits

from doselab.models.arrays import Floats
from doselab.models.constants import DOSE_WEIGHT
from doselab.models.data.sample import Sample
from doselab.models.learners.outcome import dictionary, summaries
from doselab.models.learners.outcome.dose_model import DoseModel, fit_dose
from doselab.models.learners.outcome.links import Link, Log, Logit
from doselab.models.learners.outcome.model import OutcomeModel
from doselab.models.learners.outcome.regression import Regression, Unfitted
from doselab.models.learners.outcome.search import Search
from doselab.models.learners.outcome.spread import Spread
from doselab.models.learners.outcome.tables import Tables, carried_over
from doselab.models.learners.outcome.terms import Block, Group


def fit_outcome(
    sample: Sample, seed: int, nodes: Floats | None = None, flexible: bool = True
) -> OutcomeModel:
    """A model that is not `flexible` is linear in the covariates."""
    tables = Tables.of(sample, seed, nodes)
    # NumPy and SciPy each keep a pool of threads, and the two fight over the many small solves.
    with threadpool_limits(1, "blas"):
        if flexible:
            return _flexible(tables, fit_dose(tables))
        start = Unfitted.of(tables.whole, tables.scale, _links(sample)[0], sample.outcome)
        linear = dictionary.linear(tables.covariates.given.values())
        blocks = chain(dictionary.constant(), dictionary.dose_effect(tables.scale.basis), linear)
        return OutcomeModel.of(start.fit(blocks))


def _flexible(tables: Tables, dose: DoseModel) -> OutcomeModel:
    curved = [_curved(tables, dose, link) for link in _links(tables.first.sample)]
    paired = [search.with_products(search.wide) for search in curved]
    best = _best_link([search.regression for search in paired])
    search = _with_indices(curved[best], paired[best])
    spread = None if search.regression.link.fixes_noise else Spread.fit(search.regression, search.wide)
    if spread:
        search = replace(
            search, regression=search.regression.with_precision(spread.precision(search.regression))
        )
    search = search.elaborated(dose.confounding, _interactions(search, dose))
    if more := list(_around_leading_interaction(search)):
        search = search.extended(more)
    regression = tables.continued(
        search.refined(), tables.searched.sample.outcome, spread, dose.confounding
    ).regression
    model = OutcomeModel.of(regression, dose)
    if tables.whole is tables.searched:
        return model
    outcome = tables.whole.sample.outcome
    precision = (
        carried_over(regression, tables.whole, outcome, spread).precision if spread else np.ones(len(outcome))
    )
    return replace(model, table=tables.whole, precision=precision)


def _curved(tables: Tables, dose: DoseModel, link: Link) -> Search:
    """Each leading covariate gets a curve, and may change the dose's effect."""
    rows, basis, found = tables.first.sample, tables.scale.basis, dose.search
    start = Unfitted.of(tables.first, tables.scale, link, rows.outcome)
    given = [*dictionary.dose_effect(basis), *dose.safeguards, *dose.structure]
    share, drivers = DOSE_WEIGHT * len(rows) / len(tables.searched.sample), found.importances()
    search = replace(
        Search.additive(start, tables.covariates, given),
        indices=found.indices,
        rules=found.rules,
        head_start={feature: share * drivers[feature] for feature in tables.covariates.tamed},
        summaries=tuple(dose.expected),
        has_dose=True,
    )
    return search.extended(
        dictionary.squares(search.wide),
        dictionary.curves(search.wide),
        dictionary.modified_slopes(search.wide, basis),
        dictionary.modified_curves(search.medium, basis),
        rounds=6,
    )


def _with_indices(curved: Search, paired: Search) -> Search:
    """Indices are sought before products can hide them, and stay if they pay for their weights."""
    indexed, basis = curved.with_indices(), curved.regression.scale.basis
    if not (new := indexed.indices[len(curved.indices) :]):
        return paired
    features = [index.feature for index in new]
    indexed = indexed.extended(
        paired.regression.useful_blocks(),
        dictionary.modified_slopes(features, basis),
        dictionary.modified_curves(features, basis),
    )
    optimism = 1 + sum(index.tangent.size for index in new) / len(paired.regression.rows)
    return (
        indexed if indexed.regression.held_out_error * optimism < paired.regression.held_out_error else paired
    )


def _interactions(search: Search, dose: DoseModel) -> Iterator[Block]:
    """The effect may bend with a leading covariate, scale with any, or follow the fitted values."""
    regression, basis = search.regression, search.regression.scale.basis
    fitted = [*dose.expected, *summaries.baseline(regression)]
    scaling = chain(dictionary.linear(search.wide), dictionary.linear(fitted, Group("summary")))
    yield from summaries.bends(regression.table, dose.expected, "expected dose")
    yield from dictionary.curved_modifiers(search.narrow, basis)
    yield from dictionary.times(summaries.effect(regression), scaling, "effect")
    yield from dictionary.modified_slopes(fitted, basis, Group("dose × summary"))
    yield from dictionary.modified_curves(fitted, basis, Group("dose curve × summary"))


def _around_leading_interaction(search: Search) -> Iterator[Block]:
    """Where covariates scale one shape of the dose's effect, that shape gets a dictionary of its own."""
    if not (found := summaries.leading_interaction(search.regression)):
        return
    (shape, modifier), top = found, search.narrow
    covariate_blocks = chain(
        dictionary.linear(search.wide),
        dictionary.squares(top),
        dictionary.products(combinations(top, 2)),
        dictionary.curves(top),
        dictionary.surfaces(top),
        summaries.bends(search.regression.table, modifier, "modifier"),
    )
    yield from dictionary.times(shape, covariate_blocks, "shape")
    yield from dictionary.linear(modifier, Group("modifier"))
    yield from dictionary.squares(modifier)


def _links(rows: Sample) -> list[Link]:
    outcome = rows.outcome
    is_skewed = outcome.min() >= 0 and outcome.std() > 0.4 * outcome.mean()
    kinds = [Logit] if rows.binary_outcome else [Link, Log] if is_skewed else [Link]
    return [kind.of(outcome, rows.weights) for kind in kinds]


def _best_link(candidates: list[Regression]) -> int:
    """By held-out squared error over the variance, which is the likeliest of 1, μ and μ² at the last link."""
    rows, last = candidates[0].rows, candidates[-1]
    predictions = (each.link.in_outcome_units(each.link.mean(each.held_out_predictor)) for each in candidates)
    squares = np.array([rows.weights * (rows.outcome - each) ** 2 for each in predictions])
    variances = (last.link.slope(last.held_out_predictor) + 0.1) ** np.arange(3)[:, None]
    errors = squares @ (1 / variances.T) + 1e-300  # (links, powers)
    power = np.argmin(len(rows) * np.log(errors[-1]) + np.log(variances) @ rows.weights)
    return int(errors[:, power].argmin())
