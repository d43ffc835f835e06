"""Functions of the dose, held as their values at the curve's nodes."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.special import ndtr

from doselab.models.arrays import Floats, centre_and_scale
from doselab.models.data.sample import Sample
from doselab.models.estimands.curve import bracket
from doselab.models.learners.outcome.covariates import Taming
from doselab.models.learners.outcome.terms import DoseFunction

WAVES = 40


class DoseBasis(NamedTuple):
    """Centred functions of the dose."""

    line: DoseFunction
    bends: list[DoseFunction]  # the quadratic and the cubic
    waves: dict[int, DoseFunction]  # by frequency
    jumps: list[DoseFunction]


class DoseScale:
    """The nodes of a curve, and the scales along which a function of the dose may be smooth."""

    def __init__(self, nodes: Floats, sample: Sample) -> None:
        self.nodes, self.atoms = nodes, sample.atoms
        self.grid = nodes[: len(nodes) - len(self.atoms)]
        self.shares = self.hats(sample.dose).T @ sample.weights / len(sample)
        # With few distinct doses, a function scaled at those alone could be of any size between them.
        self._measure = self.shares + (0.2 / len(nodes) if np.mean(self.shares > 0) < 0.5 else 1e-9)

    def hats(self, doses: Floats) -> csr_array:
        """The matrix that interpolates from the nodes to `doses`, as a `Curve` does."""
        left, share = bracket(self.grid, doses)
        for node, atom in enumerate(self.atoms, start=len(self.grid)):
            left[doses == atom], share[doses == atom] = node - 1, 1.0
        entries = np.column_stack([1 - share, share]).ravel(), np.column_stack([left, left + 1]).ravel()
        return csr_array((*entries, np.arange(0, 2 * len(doses) + 1, 2)), shape=(len(doses), len(self.nodes)))

    @cached_property
    def basis(self) -> DoseBasis:
        waves = self.waves(WAVES)
        line, *bends = map(DoseFunction, self.powers.T[:3])
        centred = dict(enumerate(map(DoseFunction, (waves - self.shares @ waves).T), start=1))
        return DoseBasis(line, bends, centred, list(map(DoseFunction, self.standardise(self.jumps).T)))

    @cached_property
    def rank(self) -> Floats:
        """From 0 to 1 by the share of rows below. The rows on atoms take up no room."""
        shares = self.shares[: len(self.grid)] + 1e-6
        below = np.cumsum(shares) - shares / 2
        return np.asarray(np.interp(self.nodes, self.grid, (below - below[0]) / np.ptp(below)))

    @cached_property
    def blend(self) -> Floats:
        """From 0 to 1, smoothly, half by distance and half by rank. A long tail takes up little room."""
        low, middle, high = self.quantiles([0.005, 0.5, 0.995])
        return (self.smooth_rank + _from_zero_to_one(np.tanh((self.nodes - middle) / (high - low)))) / 2

    @cached_property
    def smooth_rank(self) -> Floats:
        """Like `rank`, but without its sampling noise, which would put kinks into a smooth curve."""
        doses = self.nodes.clip(self.grid[0], self.grid[-1])
        taming = Taming.choose(self.quantiles(np.linspace(0.002, 0.998, 250)))
        rounded = taming(doses) if taming else doses
        centre, scale = centre_and_scale(rounded[: len(self.grid)], self.shares[: len(self.grid)] + 1e-12)
        return _from_zero_to_one(ndtr((rounded - centre) / scale))

    @cached_property
    def powers(self) -> Floats:
        """Polynomials of degree 1 to 4, orthonormal over the sample's doses."""
        root = np.sqrt(self._measure)
        raw = np.vander(self.standardise(self.nodes), 5, increasing=True)
        triangle = np.linalg.qr(raw * root[:, None], mode="r")
        return np.asarray((raw @ np.linalg.inv(triangle) * np.sign(np.diag(triangle)))[:, 1:])

    @cached_property
    def jumps(self) -> Floats:
        """An indicator for each atom."""
        return np.eye(len(self.nodes))[:, len(self.grid) :]

    def waves(self, count: int) -> Floats:
        """Cosines of rising frequency along `blend`."""
        return np.asarray(np.sqrt(2) * np.cos(np.pi * self.blend[:, None] * np.arange(1, count + 1)))

    def quantiles(self, levels: ArrayLike) -> Any:
        """Of the doses off the atoms."""
        return np.interp(np.asarray(levels), self.rank[: len(self.grid)], self.grid)

    def standardise(self, values: Floats) -> Floats:
        """Mean 0 and variance 1 over the sample's doses."""
        centre, scale = centre_and_scale(values, self._measure)
        return np.asarray((values - centre) / scale)


def _from_zero_to_one(values: Floats) -> Floats:
    return np.asarray((values - values.min()) / np.ptp(values))
