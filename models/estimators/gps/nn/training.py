"""Lightning modules that train a batch of nets at once, each on its own rows and with its own state."""

import logging
import signal
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import repeat
from typing import Self

import numpy as np
import torch
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from pytorch_lightning import LightningModule, Trainer
from torch import Tensor

from doselab.models.arrays import Floats
from doselab.models.estimators.gps.binning import Cells, single
from doselab.models.estimators.gps.nn.network import Blocks, Network, one_thread

PRUNE_EVERY = 0.125  # of the steps allowed
HOPELESS = 1.25  # times the leader's validation error
FIRST_DAMPING, LEAST_DAMPING, MOST_DAMPING = 1.0, 1e-7, 1e12
CHECK_EVERY = 10  # steps between checks for convergence
CONVERGED = 1e-4  # the relative gain in squared error, over those steps, that counts as none
ERROR_FLOOR = 1e-8  # about what single precision resolves
SLAB_FLOATS = 400_000  # Jacobians are formed this many entries at a time, to stay in the cache


class Nets(LightningModule):
    """`weights` has a line for each member. With `validation` rows, those far behind are pruned."""

    def __init__(self, network: Network, starts: Sequence[Floats], validation: Cells | None) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.network = network
        self.weights = torch.nn.Parameter(torch.tensor(single(np.array(starts))))
        self.validation = validation and Blocks.of([validation] * len(starts))
        self.active = torch.ones(len(starts), dtype=torch.bool)
        self.pruned = ~self.active
        self.steps_taken = torch.zeros(len(starts), dtype=torch.int64)

    def run(self, data: Sequence[Cells], steps: int) -> Self:
        self.prune_every = max(round(steps * PRUNE_EVERY), 1)
        with one_thread(), _lightning_contained():
            trainer = Trainer(
                accelerator="cpu",
                devices=1,
                max_epochs=1,
                limit_train_batches=steps,
                barebones=True,
                plugins=[LightningEnvironment()],  # not SLURM's or MPI's, whatever job this runs in
            )
            trainer.fit(self, repeat(Blocks.of(data)))
        return self

    @property
    def fitted(self) -> Floats:
        return self.weights.detach().numpy()

    def losses(self) -> list[float | None]:
        """Each member's validation error; None if it was pruned or diverged."""
        with one_thread():
            errors = self._validation_errors().masked_fill(self.pruned, torch.inf)
        return [error if np.isfinite(error) else None for error in errors.tolist()]

    def advance(self, data: Blocks, step: int) -> None:
        """Move the active members by one step, and retire those that have converged."""
        raise NotImplementedError

    def training_step(self, data: Blocks, step: int) -> None:
        self.steps_taken += self.active
        self.advance(data if self.active.all() else data.take(self.active[data.owner]), step)
        if self.validation and (step + 1) % self.prune_every == 0:
            errors = self._validation_errors()
            self.pruned |= self.active & (errors > HOPELESS * errors[~self.pruned].min())
            self.active &= ~self.pruned
        self.trainer.should_stop = not self.active.any()

    def configure_optimizers(self) -> None:
        return None

    def transfer_batch_to_device(self, batch: Blocks, device: torch.device, dataloader_idx: int) -> Blocks:
        return batch

    def _validation_errors(self) -> Tensor:
        assert self.validation
        return self.network.squared_errors(self.weights.detach(), self.validation).nan_to_num(
            torch.inf, torch.inf
        )


class GradientDescent(Nets):
    """The paper's optimiser."""

    def __init__(
        self, network: Network, starts: Sequence[Floats], validation: Cells | None, rate: float
    ) -> None:
        super().__init__(network, starts, validation)
        self.rate = rate

    def advance(self, data: Blocks, step: int) -> None:
        (gradient,) = torch.autograd.grad(self.network.squared_errors(self.weights, data).sum(), self.weights)
        self.weights.detach().sub_(self.rate * gradient)


class LevenbergMarquardt(Nets):
    """Damped Gauss-Newton steps down log(mean squared error) + `penalty`·|w|².

    That is the posterior under a normal prior with the noise variance profiled out: the same penalty holds a
    net back on noisy data and leaves it free on clean data.
    """

    def __init__(
        self, network: Network, starts: Sequence[Floats], validation: Cells | None, penalty: float
    ) -> None:
        super().__init__(network, starts, validation)
        self.penalty = penalty
        self.damping = torch.full((len(starts),), FIRST_DAMPING, dtype=torch.float64)
        self.moments = torch.zeros(len(starts), *[self.weights.shape[1] + 1] * 2, dtype=torch.float64)
        self.checked = torch.full_like(self.damping, torch.inf)
        self.moved = self.active.clone()

    @torch.no_grad()
    def advance(self, data: Blocks, step: int) -> None:
        self._linearise(data)
        weights = self.weights.double()
        error = self.moments[:, -1, -1] + data.scatter + ERROR_FLOOR
        curvature = self.moments[:, :-1, :-1] / error[:, None, None]
        curvature.diagonal(dim1=1, dim2=2).add_((self.penalty + self.damping)[:, None])
        gradient = self.moments[:, :-1, -1] / error[:, None] + self.penalty * weights
        change = torch.linalg.solve_ex(curvature, gradient).result
        proposal = (weights - change).float()

        before = self._objective(error, weights)
        after = self._objective(self.network.squared_errors(proposal, data) + ERROR_FLOOR, proposal.double())
        expected = (change * (gradient + self.damping[:, None] * change)).sum(1)
        self.moved = self.active & (after < before)
        self.weights[self.moved] = proposal[self.moved]
        # Powers of two, so that rounding in the gain cannot reach the next step.
        factor = torch.where(
            before - after > 0.75 * expected, 0.25, torch.where(before - after > 0.25 * expected, 1.0, 2.0)
        )
        self.damping = (self.damping * torch.where(self.moved, factor, 4.0)).clamp(
            LEAST_DAMPING, MOST_DAMPING
        )
        if (step + 1) % CHECK_EVERY == 0:
            self.active &= self.checked - before > CONVERGED
            self.checked = before

    def _linearise(self, data: Blocks) -> None:
        """A member whose step was refused keeps its moments."""
        blocks = self.moved[data.owner].nonzero().ravel()
        self.moments[self.moved] = 0
        for slab in blocks.split(max(SLAB_FLOATS // (self.moments.shape[1] * data.outcome.shape[2]), 1)):
            if len(slab):
                self.moments += self.network.moments(self.weights, data.take(slab))

    def _objective(self, error: Tensor, weights: Tensor) -> Tensor:
        return error.log() + self.penalty * weights.square().sum(1)


@contextmanager
def _lightning_contained() -> Iterator[None]:
    """Keep Lightning quiet, and keep Ctrl-C a KeyboardInterrupt, which the trainer turns into an exit."""
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        with warnings.catch_warnings(action="ignore"):
            yield
    except SystemExit as stop:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        raise stop.__context__ if isinstance(stop.__context__, KeyboardInterrupt) else stop from None
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
