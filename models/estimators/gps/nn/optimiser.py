"""Levenberg-Marquardt for a batch of nets, each with a damping of its own."""

from collections.abc import Callable

import torch
from torch import Tensor

from doselab.models.estimators.gps.nn.network import BLOCK_ROWS, Blocks, Network

FIRST_DAMPING, LEAST_DAMPING, MOST_DAMPING = 1.0, 1e-7, 1e12
ERROR_FLOOR = 1e-8  # about what single precision resolves
SLAB_FLOATS = 400_000  # Jacobians are formed this many entries at a time, to stay in the cache


class LevenbergMarquardt(torch.optim.Optimizer):
    """Damped Gauss-Newton steps down log E + λ|w|², for the mean squared error E and `weights` (members, P).

        w ← w − (JᵀWJ / E + (λ + damping) I)⁻¹ (JᵀWe / E + λw)

    That loss is the posterior under a normal prior with the noise variance profiled out: the same penalty λ
    holds a net back on noisy data and leaves it free on clean data.
    """

    def __init__(self, weights: Tensor, network: Network, penalty: float) -> None:
        super().__init__([weights], {"penalty": penalty})
        members, size = weights.shape
        self.network = network
        self.damping = torch.full((members,), FIRST_DAMPING, dtype=torch.float64)
        self.moments = torch.zeros(members, size + 1, size + 1, dtype=torch.float64)
        self.moved = torch.ones(members, dtype=torch.bool)

    @torch.inference_mode()
    def step(self, closure: Callable[[], Tensor], data: Blocks, active: Tensor) -> Tensor:  # type: ignore[override]
        """Returns each member's loss before the step. `closure` gives their mean squared errors on `data`."""
        (weights,), penalty = self.param_groups[0]["params"], self.param_groups[0]["penalty"]
        self._linearise(weights, data)
        start = weights.double()
        error = self.moments[:, -1, -1] + data.within_variance + ERROR_FLOOR
        curvature = self.moments[:, :-1, :-1] / error[:, None, None]
        curvature.diagonal(dim1=1, dim2=2).add_((penalty + self.damping)[:, None])
        gradient = self.moments[:, :-1, -1] / error[:, None] + penalty * start
        change = torch.linalg.solve_ex(curvature, gradient).result
        weights.copy_(start - change)

        before: Tensor = error.log() + penalty * start.square().sum(1)
        gain = before - ((closure() + ERROR_FLOOR).log() + penalty * weights.double().square().sum(1))
        expected = (change * (gradient + self.damping[:, None] * change)).sum(1)
        self.moved = active & (gain > 0)
        weights.copy_(weights.where(self.moved[:, None], start))
        # Powers of two, so that rounding in the gain cannot reach the next step.
        factor = torch.where(gain > 0.75 * expected, 0.25, torch.where(gain > 0.25 * expected, 1.0, 2.0))
        self.damping.mul_(factor.where(self.moved, 4.0)).clamp_(LEAST_DAMPING, MOST_DAMPING)
        return before

    def _linearise(self, weights: Tensor, data: Blocks) -> None:
        """A member whose step was refused keeps its moments."""
        blocks = self.moved[data.member].nonzero().ravel()
        self.moments[self.moved] = 0
        for slab in blocks.split(max(SLAB_FLOATS // (self.moments.shape[1] * BLOCK_ROWS), 1)):
            if len(slab):
                self.moments += self.network.moments(weights, data.take(slab))
