"""The blocks of terms that a regression may use."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, product

from doselab.models.learners.outcome.dose_scale import DoseBasis
from doselab.models.learners.outcome.features import Feature
from doselab.models.learners.outcome.terms import Band, Block, DoseFunction, Group, Term

FREE = Group("free", shrunk=False, always_kept=True)
LINEAR = Group("linear", always_kept=True)
SLOPE_MODIFIER = Group("dose × covariate", always_kept=True)
CURVE_MODIFIER = Group("dose curve × covariate", always_kept=True)
RULE = Group("rule")

# A band holds the frequencies whose length lies between two neighbouring limits. By the number of axes.
BAND_LIMITS = {1: (0, 5, 16, 40, 100), 2: (0, 4.5, 8.5, 13.5, 19.5, 27.5, 38.5)}


def constant() -> Iterator[Block]:
    yield Block(FREE, (Term(),))


def dose_effect(basis: DoseBasis) -> Iterator[Block]:
    group = Group("dose", always_kept=True)
    yield Block(FREE, (Term(dose=basis.line),))
    for function in (*basis.bends, *basis.jumps):
        yield Block(group, (Term(dose=function),))
    for low, high in ((1, 4), (5, 12), (13, len(basis.waves))):
        yield Block(group, tuple(Term(dose=basis.waves[k], scale=k**-1.5) for k in range(low, high + 1)))


def linear(features: Iterable[Feature], group: Group = LINEAR) -> Iterator[Block]:
    for feature in features:
        yield Block(group, (Term(((feature, 0),)),))


def squares(features: Iterable[Feature]) -> Iterator[Block]:
    for feature in features:
        if feature.levels > 2:
            yield Block(Group("square"), (Term(((feature, 0), (feature, 0))),))


def products(pairs: Iterable[tuple[Feature, Feature]]) -> Iterator[Block]:
    for first, second in pairs:
        yield Block(Group("product"), (Term(((first, 0), (second, 0))),))


def curves(features: Iterable[Feature], level: int = 0, name: str = "waves") -> Iterator[Block]:
    for feature in features:
        yield from waves(Band((feature,), level), name=name)


def surfaces(features: Sequence[Feature]) -> Iterator[Block]:
    for pair in combinations(features, 2):
        yield from waves(Band(pair, 0))


def frequencies(band: Band) -> list[tuple[int, ...]]:
    """A feature of m levels has m − 1 waves. One of two or three has no curve beyond its square."""
    limits = BAND_LIMITS[len(band.axes)]
    if band.level + 1 >= len(limits):
        return []
    low, high = limits[band.level : band.level + 2]
    ranges = [range(1, min(int(high) + 1, axis.levels if axis else 41)) for axis in band.axes]
    if max(map(len, ranges)) < (3 if len(ranges) == 1 else 2):
        return []
    return [each for each in product(*ranges) if low**2 < sum(k * k for k in each) <= high**2]


def waves(band: Band, basis: DoseBasis | None = None, name: str = "waves") -> Iterator[Block]:
    """Products of cosines, with a prior standard deviation that falls as |frequency|^(−axes)."""
    if not (found := frequencies(band)):
        return
    lengths = [sum(k * k for k in each) ** 0.5 for each in found]
    terms = []
    for each, length in zip(found, lengths, strict=True):
        along = dict(zip(band.axes, each, strict=True))
        factors = tuple((axis, k if axis.levels > 2 else 0) for axis, k in along.items() if axis)
        dose = basis.waves[along[None]] if basis and None in along else None
        terms.append(Term(factors, dose, (min(lengths) / length) ** (1 if len(each) == 1 else 1.5)))
    kind = " × ".join(sorted("covariate" if axis else "dose" for axis in band.axes))
    yield Block(Group(f"{name} of {kind}, band {band.level}"), tuple(terms), band=band)


def modified_slopes(
    features: Iterable[Feature], basis: DoseBasis, group: Group = SLOPE_MODIFIER
) -> Iterator[Block]:
    for feature in features:
        yield Block(group, (Term(((feature, 0),), basis.line),))
        for jump in basis.jumps:
            yield Block(Group("atom × covariate"), (Term(((feature, 0),), jump),))


def modified_curves(
    features: Iterable[Feature], basis: DoseBasis, group: Group = CURVE_MODIFIER
) -> Iterator[Block]:
    for feature in features:
        yield Block(group, tuple(Term(((feature, 0),), basis.waves[k], 1 / k) for k in range(1, 6)))


def curved_modifiers(features: Sequence[Feature], basis: DoseBasis) -> Iterator[Block]:
    """A feature's square, its curves or a product of two features changes the dose's effect."""
    yield from times(basis.line, [*squares(features), *products(combinations(features, 2))], "dose")
    for feature in features:
        if feature.levels > 2:
            yield from waves(Band((None, feature), 0), basis)


def times(function: DoseFunction, blocks: Iterable[Block], name: str) -> Iterator[Block]:
    """The same blocks, multiplied by a function of the dose."""
    for block in blocks:
        terms = tuple(term._replace(dose=function) for term in block.terms)
        yield Block(Group(f"{name} × {block.group.name}"), terms)
