"""The blocks of terms that the outcome model may use."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

import numpy as np

from doselab.models.arrays import Floats
from doselab.models.learners.outcome.dose_scale import DoseScale
from doselab.models.learners.outcome.sources import Sources
from doselab.models.learners.outcome.terms import Block, Term

FREE = "free"
ALWAYS_KEPT = (FREE, "dose", "gps", "linear", "dose × covariate", "dose curve × covariate")

DOSE_WAVES = 40
LINEAR, FIRST_WAVE = 1, 5  # columns of the dose table: a constant, four powers, the waves, the atoms
FIRST_ATOM = FIRST_WAVE + DOSE_WAVES


def dose_table(scale: DoseScale) -> Floats:
    waves = scale.waves(DOSE_WAVES)
    varying = np.hstack([scale.powers, waves - scale.shares @ waves, scale.standardise(scale.jumps)])
    return np.hstack([np.ones((len(scale.nodes), 1)), varying])


def constant() -> Iterator[Block]:
    yield Block(FREE, (Term(),))


def dose_effect(atoms: int) -> Iterator[Block]:
    yield Block(FREE, (Term(dose=LINEAR),))
    for column in (LINEAR + 1, LINEAR + 2, *range(FIRST_ATOM, FIRST_ATOM + atoms)):
        yield Block("dose", (Term(dose=column),))
    for low, high in ((1, 4), (5, 12), (13, DOSE_WAVES)):
        yield Block("dose", tuple(Term(dose=FIRST_WAVE + k - 1, scale=k**-1.5) for k in range(low, high + 1)))


def linear(lines: Iterable[int], group: str = "linear") -> Iterator[Block]:
    for line in lines:
        yield Block(group, (Term((line, 0)),))


def squares(sources: Sources, lines: Iterable[int]) -> Iterator[Block]:
    for line in lines:
        if sources.levels[line] > 2:
            yield Block("square", (Term((line, 0), (line, 0)),))


def products(pairs: Iterable[tuple[int, int]]) -> Iterator[Block]:
    for first, second in map(sorted, pairs):
        yield Block("product", (Term((first, 0), (second, 0)),))


def curves(sources: Sources, lines: Iterable[int], low: int, high: int, group: str) -> Iterator[Block]:
    for line in lines:
        if waves := range(low, min(high + 1, sources.levels[line])) if sources.levels[line] > 3 else ():
            yield Block(group, tuple(Term((line, k), scale=(k / low) ** -1.0) for k in waves))


def surfaces(sources: Sources, lines: Sequence[int]) -> Iterator[Block]:
    """Smooth functions of two covariates."""
    for first, second in combinations(sorted(lines), 2):
        waves = [(j, k) for j in _waves(sources, first, 4) for k in _waves(sources, second, 4) if j + k <= 6]
        if len(waves) > 1:
            yield Block(
                "surface",
                tuple(Term((first, j), (second, k), scale=4 / (2 + j * j + k * k)) for j, k in waves),
            )


def finer_surface(sources: Sources, block: Block) -> Block:
    """The higher frequencies of a surface's two covariates."""
    first, second = block.terms[0].first[0], block.terms[0].second[0]
    waves = [
        (j, k)
        for j in _waves(sources, first, 13)
        for k in _waves(sources, second, 13)
        if j * j + k * k <= 180
    ]
    finer = [(j, k) for j, k in waves if j + k > 6 or max(j, k) > 4]
    return Block(
        "finer surface", tuple(Term((first, j), (second, k), scale=26 / (j * j + k * k)) for j, k in finer)
    )


def modified_slopes(lines: Iterable[int], atoms: int, group: str = "dose × covariate") -> Iterator[Block]:
    for line in lines:
        yield Block(group, (Term((line, 0), dose=LINEAR),))
        for column in range(FIRST_ATOM, FIRST_ATOM + atoms):
            yield Block("atom × covariate", (Term((line, 0), dose=column),))


def modified_curves(lines: Iterable[int], group: str = "dose curve × covariate") -> Iterator[Block]:
    for line in lines:
        yield Block(group, tuple(Term((line, 0), dose=FIRST_WAVE + k - 1, scale=1 / k) for k in range(1, 6)))


def curved_modifiers(sources: Sources, lines: Sequence[int]) -> Iterator[Block]:
    """A covariate's square, its curves or a product of two covariates changes the dose's effect."""
    for line in lines:
        if sources.levels[line] > 2:
            yield Block("dose × square", (Term((line, 0), (line, 0), LINEAR),))
            waves = [(j, k) for j in _waves(sources, line, 3) for k in range(1, 5) if j > 1]
            terms = tuple(Term((line, j), dose=FIRST_WAVE + k - 1, scale=2 / (j * k)) for j, k in waves)
            yield Block("dose curve × curve", terms)
    for first, second in combinations(sorted(lines), 2):
        yield Block("dose × product", (Term((first, 0), (second, 0), LINEAR),))


def times(column: int, blocks: Iterable[Block]) -> Iterator[Block]:
    """The same blocks, multiplied by a function of the dose."""
    for block in blocks:
        yield Block(f"shape × {block.group}", tuple(term._replace(dose=column) for term in block.terms))


def _waves(sources: Sources, line: int, most: int) -> range:
    return range(1, min(most + 1, sources.levels[line])) if sources.levels[line] > 2 else range(1)
