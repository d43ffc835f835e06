"""Terms: each is a function of the dose times up to two functions of single covariates."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from doselab.models.arrays import Floats, Ints, Mask
from doselab.models.outcome.sources import CONSTANT, squash, wave

Factor = tuple[int, int]  # a source, and a wave along it; wave 0 is the source itself
ONE: Factor = (CONSTANT, 0)


class Term(NamedTuple):
    first: Factor = ONE
    second: Factor = ONE
    dose: int = 0  # a column of the dose table; column 0 is the constant
    scale: float = 1.0  # the prior's standard deviation, relative to the rest of the block


class Block(NamedTuple):
    """Terms that share a prior variance."""

    group: str
    terms: tuple[Term, ...]

    @property
    def key(self) -> Hashable:
        return self.group, self.terms[0]


@dataclass(frozen=True, eq=False)
class Terms:
    """Many terms as arrays. Their covariate parts are centred, so that an interaction holds no main effect."""

    factors: Ints
    first: Ints
    second: Ints
    dose: Ints
    scale: Floats
    centre: Floats

    @classmethod
    def of(cls, blocks: Sequence[Block], sources: Floats, weights: Floats) -> tuple[Self, Floats]:
        """The terms of `blocks`, and their covariate parts on these rows."""
        first, second, dose, scale = zip(*(term for block in blocks for term in block.terms), strict=True)
        factors, positions = np.unique(np.array(first + second), axis=0, return_inverse=True)
        terms = cls(factors, *np.split(positions, 2), np.array(dose), np.array(scale), np.zeros(len(dose)))
        parts = terms.parts(sources)
        centre = np.where(terms.dose_only, 0.0, parts @ weights / weights.sum())
        parts -= centre[:, None]
        return replace(terms, centre=centre), parts

    @property
    def dose_only(self) -> Mask:
        constant = self.factors[:, 0] == CONSTANT
        return np.asarray(constant[self.first] & constant[self.second])

    def select(self, chosen: Mask) -> Self:
        factors, positions = np.unique(np.concatenate([self.first[chosen], self.second[chosen]]), return_inverse=True)
        first, second = np.split(positions, 2)
        return type(self)(self.factors[factors], first, second, self.dose[chosen], self.scale[chosen], self.centre[chosen])

    def parts(self, sources: Floats) -> Floats:
        """The covariate part of each term (a line) on each row (a column)."""
        values, waved = sources[self.factors[:, 0]], self.factors[:, 1] > 0
        lines, positions = np.unique(self.factors[waved, 0], return_inverse=True)
        values[waved] = wave(squash(sources[lines])[positions], self.factors[waved, 1:])
        parts = values[self.first]
        for part, second, scale, centre in zip(parts, self.second, self.scale, self.centre, strict=True):
            part *= values[second]
            part *= scale
            part -= centre
        return parts

    def with_dose(self, parts: Floats, dose_values: Floats) -> Floats:
        """The whole terms, given the dose table's columns (lines) at the rows' doses."""
        whole = dose_values[self.dose]
        whole *= parts
        return whole

    def by_dose_column(self, parts: Floats, coefficients: Floats, columns: int) -> Floats:
        """What multiplies each column of the dose table (a line) for each row."""
        return np.asarray(((self.dose == np.arange(columns)[:, None]) * coefficients) @ parts)
