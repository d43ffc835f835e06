"""Terms: each is a function of the dose times up to two functions of single features.

In this package's arrays the rows of the data are the last axis.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeVar

import numpy as np
from scipy.special import ndtr

from doselab.models.arrays import Floats, Ints, Mask
from doselab.models.learners.outcome.features import Feature

CACHED_ENTRIES = 16_384

Key = TypeVar("Key")
Factor = tuple[Feature, int]  # with the frequency of a cosine along it; 0 stands for the feature itself


@dataclass(frozen=True, eq=False)
class DoseFunction:
    values: Floats  # at the nodes


class Term(NamedTuple):
    factors: tuple[Factor, ...] = ()
    dose: DoseFunction | None = None
    scale: float = 1.0  # the prior's standard deviation, relative to the rest of the block


class Group(NamedTuple):
    """Blocks whose prior variances are drawn around one value. The name only tells groups apart."""

    name: str
    shrunk: bool = True
    always_kept: bool = False


class Band(NamedTuple):
    """A range of frequencies along one or two axes. An axis of None is the dose."""

    axes: tuple[Feature | None, ...]
    level: int


class Block(NamedTuple):
    """Terms that share a prior variance. `summed` ones make up one function, and share a coefficient too."""

    group: Group
    terms: tuple[Term, ...]
    summed: bool = False
    band: Band | None = None

    @property
    def features(self) -> list[Feature]:
        return list(dict.fromkeys(feature for term in self.terms for feature, _ in term.factors))

    @property
    def key(self) -> Hashable:
        return self.group, frozenset(feature for feature, _ in self.terms[0].factors), self.terms[0].dose

    @property
    def size(self) -> int:
        return 1 if self.summed else len(self.terms)

    @property
    def is_baseline(self) -> bool:
        """Whether it is a function of the covariates alone."""
        return bool(self.terms[0].factors) and self.terms[0].dose is None

    @property
    def is_interaction(self) -> bool:
        return bool(self.terms[0].factors) and self.terms[0].dose is not None


@dataclass(frozen=True, eq=False)
class Terms:
    """Many terms as arrays: termⱼ(t, x) = dose_table[t, doseⱼ] · partⱼ(x)."""

    features: tuple[Feature, ...]
    factors: Ints  # (factors, 2): a feature's position and a frequency
    first: Ints  # each term's factors; −1 is the constant
    second: Ints
    dose_table: Floats  # (nodes, functions); the first is the constant
    dose: Ints
    scale: Floats
    centre: Floats
    owner: Ints  # each term's coefficient

    @classmethod
    def of(cls, blocks: Sequence[Block], nodes: int) -> Self:
        """The terms of `blocks`, not yet centred."""
        terms = [term for block in blocks for term in block.terms]
        factors = _positions(factor for term in terms for factor in term.factors)
        features = _positions(feature for feature, _ in factors)
        doses = _positions([None, *(term.dose for term in terms)])
        pairs = np.array([[*map(factors.get, term.factors), -1, -1][:2] for term in terms], int)
        starts = [not (block.summed and n) for block in blocks for n in range(len(block.terms))]
        return cls(
            features=tuple(features),
            factors=np.array([(features[feature], k) for feature, k in factors], int).reshape(-1, 2),
            first=pairs[:, 0],
            second=pairs[:, 1],
            dose_table=np.column_stack([dose.values if dose else np.ones(nodes) for dose in doses]),
            dose=np.array([doses[term.dose] for term in terms]),
            scale=np.array([term.scale for term in terms]),
            centre=np.zeros(len(terms)),
            owner=np.cumsum(starts) - 1,
        )

    @property
    def dose_only(self) -> Mask:
        return np.asarray(self.first < 0)

    def select(self, chosen: Mask) -> Self:
        first, second = self.first[chosen], self.second[chosen]
        kept = np.setdiff1d(np.concatenate([first, second]), -1)
        features, positions = np.unique(self.factors[kept, 0], return_inverse=True)
        doses = np.union1d(0, self.dose[chosen])
        return replace(
            self,
            features=tuple(self.features[position] for position in features),
            factors=np.column_stack([positions, self.factors[kept, 1]]),
            first=np.where(first < 0, -1, np.searchsorted(kept, first)),
            second=np.where(second < 0, -1, np.searchsorted(kept, second)),
            dose_table=self.dose_table[:, doses],
            dose=np.searchsorted(doses, self.dose[chosen]),
            scale=self.scale[chosen],
            centre=self.centre[chosen],
            owner=np.unique(self.owner[chosen], return_inverse=True)[1],
        )

    def parts(self, features: Floats) -> Floats:
        """(terms, rows), from the values of `self.features`."""
        values, waved = np.ones((len(self.factors) + 1, features.shape[1])), self.factors[:, 1] > 0
        values[:-1][~waved] = features[self.factors[~waved, 0]]
        axes, positions = np.unique(self.factors[waved, 0], return_inverse=True)
        values[:-1][waved] = cosines(squash(features[axes])[positions], self.factors[waved, 1:])
        parts = np.empty((len(self.first), values.shape[1]))
        step = max(CACHED_ENTRIES // max(values.shape[1], 1), 1)
        for some in (slice(start, start + step) for start in range(0, len(parts), step)):
            part = np.multiply(values[self.first[some]], values[self.second[some]], out=parts[some])
            part *= self.scale[some, None]
            part -= self.centre[some, None]
        return parts

    def by_coefficient(self, by_term: Floats) -> Floats:
        """Sums the first axis over the terms that share a coefficient."""
        repeats = np.diff(self.owner, prepend=-1) == 0
        if not repeats.any():
            return by_term
        summed: Floats = by_term[~repeats]
        for owner, values in zip(self.owner[repeats], by_term[repeats], strict=True):
            summed[owner] += values
        return summed

    def loadings(self, parts: Floats, coefficients: Floats) -> Floats:
        """(functions, rows): what multiplies each column of `dose_table`."""
        columns = np.arange(self.dose_table.shape[1])[:, None]
        return np.asarray(((self.dose == columns) * coefficients[self.owner]) @ parts)

    def predictors(self, parts: Floats, coefficients: Floats) -> Floats:
        """(nodes, rows): a(t) + Σ bⱼ termⱼ(t, x). The coefficients are the effect a at each node, then b."""
        nodes = len(self.dose_table)
        predictors = self.dose_table @ self.loadings(parts, coefficients[nodes:])
        predictors += coefficients[:nodes, None]
        return predictors


def squash(values: Floats) -> Floats:
    """Standardised values between 0 and 1, with more room for the middle than for the tails."""
    return np.asarray(ndtr(values / 1.4))


def cosines(squashed: Floats, frequencies: Ints) -> Floats:
    """cos(π k s), in single precision, which is many times faster."""
    return np.asarray(np.cos((np.pi * frequencies * squashed).astype(np.float32)))


def _positions(keys: Iterable[Key]) -> dict[Key, int]:
    return {key: position for position, key in enumerate(dict.fromkeys(keys))}
