"""Terms: each is a function of the dose times up to two functions of single covariates."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from doselab.models.arrays import Floats, Ints, Mask
from doselab.models.learners.outcome.sources import CONSTANT, squash

Factor = tuple[int, int]  # a source, and the frequency of a cosine along it; 0 is the source itself
ONE: Factor = (CONSTANT, 0)


class Term(NamedTuple):
    first: Factor = ONE
    second: Factor = ONE
    dose: int = 0  # a column of the dose table; column 0 is the constant
    scale: float = 1.0  # the prior's standard deviation, relative to the rest of the block


class Block(NamedTuple):
    """Terms that share a prior variance. `summed` ones make up one function, and share a coefficient too."""

    group: str
    terms: tuple[Term, ...]
    summed: bool = False

    @property
    def key(self) -> Hashable:
        return self.group, self.terms[0]

    @property
    def size(self) -> int:
        return 1 if self.summed else len(self.terms)


@dataclass(frozen=True, eq=False)
class Terms:
    """Many terms as arrays, with terms as lines and rows as columns."""

    factors: Ints
    first: Ints
    second: Ints
    dose: Ints
    scale: Floats
    centre: Floats
    owner: Ints  # each term's coefficient

    @classmethod
    def of(cls, blocks: Sequence[Block], sources: Floats, weights: Floats) -> tuple[Self, Floats]:
        """The terms of `blocks`, and their covariate parts on these rows."""
        first, second, dose, scale = zip(*(term for block in blocks for term in block.terms), strict=True)
        summed = np.array([block.summed for block in blocks for _ in block.terms])
        owner = np.cumsum([not (block.summed and n) for block in blocks for n in range(len(block.terms))]) - 1
        factors, positions = np.unique(np.array(first + second), axis=0, return_inverse=True)
        left, right = np.split(positions, 2)
        terms = cls(factors, left, right, np.array(dose), np.array(scale), np.zeros(len(dose)), owner)
        parts = terms.parts(sources)
        # Centred, an interaction holds none of the dose's own effect.
        centre = np.where(terms.dose_only | summed, 0.0, parts @ weights / weights.sum())
        parts -= centre[:, None]
        return replace(terms, centre=centre), parts

    @property
    def dose_only(self) -> Mask:
        constant = self.factors[:, 0] == CONSTANT
        return np.asarray(constant[self.first] & constant[self.second])

    def select(self, chosen: Mask) -> Self:
        used = np.concatenate([self.first[chosen], self.second[chosen]])
        factors, positions = np.unique(used, return_inverse=True)
        first, second = np.split(positions, 2)
        owner = np.unique(self.owner[chosen], return_inverse=True)[1]
        kept = self.dose[chosen], self.scale[chosen], self.centre[chosen]
        return type(self)(self.factors[factors], first, second, *kept, owner)

    def parts(self, sources: Floats) -> Floats:
        """The covariate part of each term."""
        values, waved = sources[self.factors[:, 0]], self.factors[:, 1] > 0
        lines, positions = np.unique(self.factors[waved, 0], return_inverse=True)
        angles = np.pi * squash(sources[lines])[positions] * self.factors[waved, 1:]
        values[waved] = np.cos(angles.astype(np.float32))
        parts = values[self.first]
        for part, second, scale, centre in zip(parts, self.second, self.scale, self.centre, strict=True):
            part *= values[second]
            part *= scale
            part -= centre
        return parts

    def regressors(self, parts: Floats, dose_values: Floats) -> Floats:
        """A line for each coefficient, given the dose table's columns (as lines) at the rows' doses."""
        whole = dose_values[self.dose]
        whole *= parts
        return self.by_coefficient(whole)

    def by_coefficient(self, lines: Floats) -> Floats:
        """Lines for terms, summed into lines for coefficients."""
        repeats = np.diff(self.owner, prepend=-1) == 0
        if not repeats.any():
            return lines
        summed: Floats = lines[~repeats]
        for owner, line in zip(self.owner[repeats], lines[repeats], strict=True):
            summed[owner] += line
        return summed

    def by_dose_column(self, parts: Floats, coefficients: Floats, columns: int) -> Floats:
        """What multiplies each column of the dose table (a line) for each row."""
        present, loadings = np.unique(self.dose), np.zeros((columns, parts.shape[1]))
        loadings[present] = ((self.dose == present[:, None]) * coefficients[self.owner]) @ parts
        return loadings
