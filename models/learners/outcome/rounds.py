"""The rounds in which the outcome model finds its terms."""

from collections.abc import Iterator
from itertools import chain, combinations

import numpy as np

from doselab.models.learners.outcome import dictionary, groups, summaries
from doselab.models.learners.outcome.inputs import Inputs
from doselab.models.learners.outcome.links import Link, Log, Logit
from doselab.models.learners.outcome.regression import Regression
from doselab.models.learners.outcome.screening import leading, standing_out
from doselab.models.learners.outcome.sources import Taming
from doselab.models.learners.outcome.spread import Spread
from doselab.models.learners.outcome.terms import Block

WIDE, NARROW = 24, 5  # how many of the leading covariates get simple terms, and elaborate ones
WORTH_MORE_TREES = 0.95  # the held-out error after a round, over that before it
FULL = 0.7  # of a block's terms, in degrees of freedom


def linear_rounds(inputs: Inputs) -> tuple[Regression, None]:
    outcome = Regression(inputs, inputs.rows.outcome, _links(inputs)[0])
    effect = dictionary.dose_effect(len(inputs.rows.atoms))
    outcome.fit(chain(dictionary.constant(), effect, dictionary.linear(inputs.sources.given)))
    return outcome, None


def flexible_rounds(inputs: Inputs) -> tuple[Regression, Spread | None]:
    sources, atoms = inputs.sources, len(inputs.rows.atoms)
    wide, narrow = (
        int(np.clip(len(inputs.rows) // 20, 4, WIDE)),
        int(np.clip(len(inputs.rows) // 80, 2, NARROW)),
    )

    dose, expected, gps = _expected_dose(inputs, wide, narrow)

    # Left unshrunk, the expected dose takes up what shrinking the other terms would leave of the confounding.
    unshrunk = [*expected, *groups.mean_doses(inputs), *groups.always_one_dose(inputs)]
    shared = [*dictionary.dose_effect(atoms), *dictionary.linear(unshrunk, dictionary.FREE), *gps]
    candidates = [Regression(inputs, inputs.rows.outcome, link) for link in _links(inputs)]
    for outcome in candidates:
        given = [*_additive(outcome), *shared]
        outcome.fit(given, 6)
        lines = leading(outcome, wide, dose)
        modifiers = chain(
            dictionary.modified_slopes(lines, atoms), dictionary.modified_curves(lines[: wide // 2])
        )
        outcome.fit(chain(given, _simple(outcome, lines), modifiers))
    outcome = _best_link(candidates)

    spread = None if outcome.link.fixes_noise else Spread.fit(outcome, leading(outcome, wide, dose))
    if spread:
        outcome.precision = spread.precision(inputs.values, outcome.held_out_predictor, inputs.dose_values)
    top, index, before = leading(outcome, narrow, dose), summaries.index(outcome), outcome.held_out_error
    outcome.fit(
        chain(
            outcome.useful_blocks(),
            _elaborate(outcome, top, index),
            dictionary.curves(sources, expected, 2, 7, "curve of the expected dose"),
            dictionary.curved_modifiers(sources, top),
            dictionary.modified_slopes(expected + index, atoms, "dose × summary"),
            dictionary.modified_curves(expected + index, "dose curve × summary"),
        )
    )

    if finer := _finer_surfaces(outcome):
        outcome.fit(chain(outcome.useful_blocks(), finer))
    more = list(_around_leading_interaction(outcome, wide, narrow))
    if outcome.held_out_error < WORTH_MORE_TREES * before:
        more += dictionary.linear(summaries.trees(outcome), "trees")
    if more:
        outcome.fit(chain(outcome.useful_blocks(), more))
    return outcome, spread


def _expected_dose(inputs: Inputs, wide: int, narrow: int) -> tuple[Regression, list[int], list[Block]]:
    """The dose's own regression, its fit as a source, and the GPS that it implies as a block."""
    taming = None if inputs.rows.atoms else Taming.choose(inputs.rows.dose)
    dose = Regression(inputs, taming(inputs.rows.dose) if taming else inputs.rows.dose, Link)
    dose.fit(_additive(dose), 6)
    dose.fit(chain(dose.useful_blocks(), _simple(dose, leading(dose, wide // 2))), 6)
    dose.fit(chain(dose.useful_blocks(), _elaborate(dose, leading(dose, narrow), summaries.index(dose))), 6)
    expected = inputs.sources.expected_dose = summaries.index(dose)
    return dose, expected, [summaries.gps(dose, line, taming) for line in expected if not inputs.rows.atoms]


def _finer_surfaces(regression: Regression) -> list[Block]:
    """Higher frequencies for the surfaces that use nearly all they have."""
    full = [
        (df / b.size, b) for b, df in regression.freedoms() if b.group == "surface" and df > FULL * b.size
    ]
    fullest = sorted(full, key=lambda pair: -pair[0])[:3]
    finer = (dictionary.finer_surface(regression.inputs.sources, block) for _, block in fullest)
    return [block for block in finer if block.terms]


def _around_leading_interaction(regression: Regression, wide: int, narrow: int) -> Iterator[Block]:
    """Where covariates scale one shape of the dose's effect, that shape gets a dictionary of its own."""
    if not (found := summaries.leading_interaction(regression)):
        return
    (shape, modifier), sources, top = found, regression.inputs.sources, leading(regression, narrow)
    covariate_blocks = chain(
        dictionary.linear(leading(regression, wide)),
        dictionary.squares(sources, top),
        dictionary.products(combinations(top, 2)),
        dictionary.curves(sources, top, 1, 5, "curve"),
        dictionary.surfaces(sources, top),
        dictionary.curves(sources, modifier, 2, 5, "modifier"),
    )
    yield from dictionary.times(shape, covariate_blocks)
    yield from dictionary.linear(modifier, "modifier")
    yield from dictionary.squares(sources, modifier)


def _additive(regression: Regression) -> Iterator[Block]:
    sources = regression.inputs.sources
    yield from dictionary.constant()
    yield from dictionary.linear(sources.tamed.values())
    yield from dictionary.squares(sources, sources.tamed.values())
    if not isinstance(regression.link, Log):  # the exponential of a heavy tail would swamp everything
        yield from dictionary.linear(sources.given)


def _simple(regression: Regression, lines: list[int]) -> Iterator[Block]:
    yield from dictionary.products(chain(combinations(lines, 2), standing_out(regression)))
    yield from dictionary.curves(regression.inputs.sources, lines, 1, 5, "curve")


def _elaborate(regression: Regression, lines: list[int], index: list[int]) -> Iterator[Block]:
    sources = regression.inputs.sources
    yield from dictionary.curves(sources, lines, 6, 16, "detail")
    yield from dictionary.surfaces(sources, lines)
    yield from dictionary.curves(sources, index, 2, 6, "curve of the index")
    yield from dictionary.linear(summaries.trees(regression), "trees")


def _links(inputs: Inputs) -> list[type[Link]]:
    if inputs.sample.binary_outcome:
        return [Logit]
    outcome = inputs.rows.outcome
    return (
        [Link, Log] if inputs.sample.outcome.min() >= 0 and outcome.std() > 0.4 * outcome.mean() else [Link]
    )


def _best_link(candidates: list[Regression]) -> Regression:
    """By held-out squared error, each row's taken relative to the variance that the last link gives it."""
    rows, last = candidates[0].rows, candidates[-1]
    weights = rows.weights / (last.link.slope(last.held_out_predictor) + 0.1)

    def error(regression: Regression) -> float:
        link = regression.link
        return float(
            weights @ (rows.outcome - link.in_outcome_units(link.mean(regression.held_out_predictor))) ** 2
        )

    return min(candidates, key=error)
