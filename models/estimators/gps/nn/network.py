"""Many small tanh nets as one tensor: their data, their outputs and their Jacobians."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from torch import Tensor

from doselab.models.arrays import Floats
from doselab.models.estimators.gps.binning import Bins, as_float32

FEATURES = 5
BLOCK_ROWS = 256


@dataclass(eq=False)
class Blocks:
    """Each member's rows, cut into blocks of one size and padded with rows of no weight.

    A block's sums come out the same whatever else is in the batch. Padding every member to the longest would
    let the others change its rounding, which training then magnifies.
    """

    inputs: Tensor  # (blocks, features, rows)
    outcome: Tensor  # (blocks, 1, rows)
    root_shares: Tensor  # (blocks, 1, rows)
    member: Tensor  # (blocks,): which net each belongs to
    within_variance: Tensor  # (members,)

    @classmethod
    def of(cls, members: Sequence[Bins]) -> Self:
        tables = []
        for bins in members:
            table = np.column_stack([bins.features, bins.outcome, np.sqrt(bins.shares)])
            table = np.pad(table, ((0, -len(table) % BLOCK_ROWS), (0, 0)))
            tables.append(torch.tensor(table).view(-1, BLOCK_ROWS, FEATURES + 2).mT)
        inputs, outcome, roots = (part.contiguous() for part in torch.cat(tables).split([FEATURES, 1, 1], 1))
        member = torch.repeat_interleave(torch.tensor([len(table) for table in tables]))
        within = torch.tensor([bins.within_variance for bins in members], dtype=torch.float64)
        return cls(inputs, outcome, roots, member, within)

    def take(self, blocks: Tensor | slice) -> Self:
        parts = (self.inputs, self.outcome, self.root_shares, self.member)
        inputs, outcome, roots, member = (part[blocks] for part in parts)
        return type(self)(inputs, outcome, roots, member, self.within_variance)

    def totals(self, by_block: Tensor) -> Tensor:
        """Each member's sum over its blocks, in double precision."""
        zeros = torch.zeros(len(self.within_variance), *by_block.shape[1:], dtype=torch.float64)
        return zeros.index_add(0, self.member, by_block.double())


@dataclass(frozen=True)
class Network:
    """A net's architecture. Its P weights are one vector: each layer's matrix, then that layer's biases."""

    hidden: tuple[int, ...]

    def he_weights(self, seed: int) -> Floats:
        random = np.random.default_rng(seed)
        layers = [
            (random.normal(0, np.sqrt(2 / ins), outs * ins), np.zeros(outs)) for ins, outs in self._sizes
        ]
        return np.concatenate([part for layer in layers for part in layer])

    def predict(self, weights: Floats, features: Floats) -> Floats:
        with one_thread():
            layers = self._layers(torch.tensor(as_float32(weights))[None])
            outputs = _activations(layers, torch.tensor(as_float32(features.T))[None])[-1]
        return np.asarray(outputs.ravel().numpy())

    def squared_errors(self, weights: Tensor, data: Blocks) -> Tensor:
        """(members,): the weighted mean squared errors, from `weights` of shape (members, P)."""
        outputs = _activations(self._layers(weights[data.member]), data.inputs)[-1]
        return (
            data.totals(((outputs - data.outcome) * data.root_shares).square().sum((1, 2)))
            + data.within_variance
        )

    def moments(self, weights: Tensor, data: Blocks) -> Tensor:
        """(members, P + 1, P + 1): AᵀWA, where A = [J, e] holds the outputs' Jacobian and the residuals."""
        layers = self._layers(weights[data.member])
        *inputs, outputs = _activations(layers, data.inputs)
        table = outputs.new_empty(len(outputs), weights.shape[1] + 1, BLOCK_ROWS)
        *columns, residuals = table.split([*self._lengths, 1], 1)
        torch.mul(outputs - data.outcome, data.root_shares, out=residuals)
        slopes = data.root_shares  # of the output in the current layer's sums, times the root of the weight
        for depth in reversed(range(len(layers))):
            matrix, below = layers[depth][0], inputs[depth]
            torch.mul(
                slopes[:, :, None], below[:, None], out=columns[2 * depth].unflatten(1, matrix.shape[1:])
            )
            columns[2 * depth + 1].copy_(slopes)
            if depth:
                slopes = torch.bmm(matrix.mT, slopes) * (1 - below.square())
        return data.totals(torch.bmm(table, table.mT))

    @property
    def _sizes(self) -> list[tuple[int, int]]:
        return list(pairwise((FEATURES, *self.hidden, 1)))

    @property
    def _lengths(self) -> list[int]:
        return [length for ins, outs in self._sizes for length in (outs * ins, outs)]

    def _layers(self, weights: Tensor) -> list[tuple[Tensor, Tensor]]:
        parts = weights.split(self._lengths, 1)
        return [
            (matrix.reshape(*biases.shape, -1), biases[:, :, None])
            for matrix, biases in zip(parts[::2], parts[1::2], strict=True)
        ]


def _activations(layers: list[tuple[Tensor, Tensor]], inputs: Tensor) -> list[Tensor]:
    values = [inputs]
    for depth, (matrix, biases) in enumerate(layers, start=1):
        sums = torch.baddbmm(biases, matrix, values[-1])
        values.append(sums.tanh_() if depth < len(layers) else sums)
    return values


@contextmanager
def one_thread() -> Iterator[None]:
    """Threads would split sums differently from machine to machine, and gain nothing at this size."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
