"""Lightning modules that train a batch of nets at once, each on its own rows and with its own state."""

import logging
import signal
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import torch
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor
from torch.utils.data import DataLoader

from doselab.models.arrays import Floats
from doselab.models.estimators.gps.binning import Bins, as_float32
from doselab.models.estimators.gps.nn.network import Blocks, Network, one_thread
from doselab.models.estimators.gps.nn.optimiser import LevenbergMarquardt

PRUNE_EVERY = 0.125  # of the steps allowed
HOPELESS = 1.25  # times the leader's validation error
CHECK_EVERY = 10  # steps between checks for convergence
CONVERGED = 1e-4  # the relative gain in squared error, over those steps, that counts as none


class Nets(LightningModule):
    """`weights` is (members, P). With `validation` rows, the members far behind are pruned."""

    def __init__(self, network: Network, starts: Sequence[Floats], validation: Bins | None) -> None:
        super().__init__()
        # Levenberg-Marquardt needs it, and the automatic loop would add a quarter to a step of SGD.
        self.automatic_optimization = False
        self.network = network
        self.weights = torch.nn.Parameter(torch.tensor(as_float32(np.array(starts))))
        self.validation = validation and Blocks.of([validation] * len(starts))
        self.active = torch.ones(len(starts), dtype=torch.bool)
        self.pruned = ~self.active
        self.steps_taken = torch.zeros(len(starts), dtype=torch.int64)

    def forward(self, data: Blocks) -> Tensor:
        return self.network.squared_errors(self.weights, data)

    def run(self, data: Sequence[Bins], steps: int) -> Self:
        batches: Any = [Blocks.of(data)] * steps
        # A generator of its own spares the caller's random state.
        loader = DataLoader(batches, batch_size=None, generator=torch.Generator())
        with one_thread(), _lightning_contained():
            Trainer(
                accelerator="cpu",
                devices=1,
                max_epochs=1,
                barebones=True,
                callbacks=[Stopping(max(round(steps * PRUNE_EVERY), 1))],
                plugins=[LightningEnvironment()],  # not SLURM's or MPI's, whatever job this runs in
            ).fit(self, loader)
        return self

    def transfer_batch_to_device(self, batch: Blocks, device: torch.device, dataloader_idx: int) -> Blocks:
        """The active members' blocks. They are on the CPU already, and Lightning would copy them."""
        return batch if self.active.all() else batch.take(self.active[batch.member])

    @property
    def fitted(self) -> Floats:
        return self.weights.detach().numpy()

    def losses(self) -> list[float | None]:
        """Each member's validation error; None if it was pruned or diverged."""
        with one_thread():
            errors = self.validation_errors().masked_fill(self.pruned, torch.inf)
        return [error if np.isfinite(error) else None for error in errors.tolist()]

    @torch.no_grad()
    def validation_errors(self) -> Tensor:
        assert self.validation
        return self.forward(self.validation).nan_to_num(torch.inf, torch.inf)


class Stopping(Callback):
    """Prunes hopeless members, and ends the training when none is active."""

    def __init__(self, prune_every: int) -> None:
        self.prune_every = prune_every

    def on_train_batch_start(self, trainer: Trainer, nets: Any, *_: Any) -> None:
        nets.steps_taken += nets.active

    def on_train_batch_end(self, trainer: Trainer, nets: Any, outputs: Any, batch: Any, step: int) -> None:
        if nets.validation and (step + 1) % self.prune_every == 0:
            errors = nets.validation_errors()
            nets.pruned |= nets.active & (errors > HOPELESS * errors[~nets.pruned].min())
            nets.active &= ~nets.pruned
        trainer.should_stop = not nets.active.any()


class SgdNets(Nets):
    """The paper's full-batch gradient descent: w ← w − `rate`·∇E, for the mean squared error E."""

    def __init__(self, network: Network, starts: Sequence[Floats], validation: Bins | None, rate: float):
        super().__init__(network, starts, validation)
        self.rate = rate

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD([self.weights], lr=1.0)

    def training_step(self, data: Blocks, step: int) -> None:
        (gradient,) = torch.autograd.grad(self.forward(data).sum(), self.weights)
        # SGD would fuse the rate into its subtraction, whose rounding then depends on the processor.
        self.weights.grad = self.rate * gradient
        self.trainer.optimizers[0].step()


class LevenbergMarquardtNets(Nets):
    """Each member trains until its loss stops falling."""

    def __init__(self, network: Network, starts: Sequence[Floats], validation: Bins | None, penalty: float):
        super().__init__(network, starts, validation)
        self.penalty, self.checked = penalty, torch.tensor(torch.inf)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return LevenbergMarquardt(self.weights, self.network, self.penalty)

    def training_step(self, data: Blocks, step: int) -> None:
        optimiser: Any = self.trainer.optimizers[0]
        losses = optimiser.step(lambda: self.forward(data), data=data, active=self.active)
        if (step + 1) % CHECK_EVERY == 0:
            self.active &= self.checked - losses > CONVERGED
            self.checked = losses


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
