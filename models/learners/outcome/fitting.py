"""The order in which the outcome's regression gains its terms."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, combinations

import numpy as np

from doselab.models.arrays import Floats
from doselab.models.constants import DOSE_WEIGHT
from doselab.models.data.sample import Sample
from doselab.models.families.kinds import FamilyName, family_of
from doselab.models.families.links import Link
from doselab.models.learners.outcome import dictionary, summaries
from doselab.models.learners.outcome.dose_model import DoseModel, fit_dose
from doselab.models.learners.outcome.model import OutcomeModel
from doselab.models.learners.outcome.regression import Regression, Unfitted
from doselab.models.learners.outcome.search import Search
from doselab.models.learners.outcome.spread import Noise, fit_noise
from doselab.models.learners.outcome.tables import Tables, carried_over
from doselab.models.learners.outcome.terms import Block, Group
from doselab.models.runtime.threads import batch_threads


def fit_outcome(
    sample: Sample, seed: int, nodes: Floats | None = None, flexible: bool = True, family: FamilyName = "auto"
) -> OutcomeModel:
    """A model that is not `flexible` is linear in the covariates."""
    tables = Tables.of(sample, seed, nodes)
    with batch_threads():
        if flexible:
            return _flexible(tables, fit_dose(tables), family_of(tables.first.sample).links(family))
        start = Unfitted.of_outcome(tables.whole, tables.scale, family_of(sample).links(family)[0])
        linear = dictionary.linear(tables.covariates.given.values())
        blocks = chain(dictionary.constant(), dictionary.dose_effect(tables.scale.basis), linear)
        return OutcomeModel.of(start.fit(blocks))


def _flexible(tables: Tables, dose: DoseModel, links: list[Link]) -> OutcomeModel:
    curved = [_curved(tables, dose, link) for link in links]
    paired = [search.with_products(search.wide) for search in curved]
    best = _best_link([search.regression for search in paired])
    search, spread = _with_precisions(_with_indices(curved[best], paired[best]))
    search = search.elaborated(dose.confounding, _interactions(search, dose))
    if more := list(_around_leading_interaction(search)):
        search = search.extended(more)
    regression = tables.continued(
        search.refined(), tables.searched.sample.outcome, spread, dose.confounding
    ).regression
    model = OutcomeModel.of(regression, dose)
    if tables.whole is tables.searched:
        return model
    rows = tables.whole.sample
    if spread or rows.panel:
        whole = carried_over(regression, tables.whole, rows.outcome, spread)
    else:
        whole = Unfitted.of_outcome(tables.whole, tables.scale, regression.link)
    return replace(
        model,
        table=tables.whole,
        precision=whole.precision,
        predictor=whole.predictor if rows.panel else None,
    )


def _with_precisions(search: Search) -> tuple[Search, Noise | None]:
    if noise := fit_noise(regression := search.regression, search.wide):
        search = replace(search, regression=regression.with_precision(noise.precision(regression)))
    return search, noise


def _curved(tables: Tables, dose: DoseModel, link: Link) -> Search:
    """Each leading covariate gets a curve, and may change the dose's effect."""
    rows, basis, found = tables.first.sample, tables.scale.basis, dose.search
    start = Unfitted.of_outcome(tables.first, tables.scale, link)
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
    if rows.exposure is not None:  # or the largest exposures' noise would pass for structure
        search = _with_precisions(search)[0]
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


def _best_link(candidates: list[Regression]) -> int:
    """By held-out squared error over the variance, which is the likeliest of 1, μ and μ² at the last link."""
    rows, last = candidates[0].rows, candidates[-1]
    predictions = (each.link.in_outcome_units(each.link.mean(each.held_out_predictor)) for each in candidates)
    weights = rows.weights if rows.exposure is None else rows.weights * last.precision
    squares = np.array([weights * (rows.outcome - each) ** 2 for each in predictions])
    variances = (last.link.slope(last.held_out_predictor) + 0.1) ** np.arange(3)[:, None]
    errors = squares @ (1 / variances.T) + 1e-300  # (links, powers)
    power = np.argmin(len(rows) * np.log(errors[-1]) + np.log(variances) @ rows.sampling_weights)
    return int(errors[:, power].argmin())
