"""What every simulation design provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from doselab.models.arrays import Floats
from doselab.models.data.preparation import Preparation
from doselab.models.data.sample import Sample
from doselab.models.options import Options


@dataclass(frozen=True, eq=False, kw_only=True)
class Draw:
    """One replicate of a design."""

    sample: Sample
    test: Sample | None = None  # fresh rows from the same process
    doses: Floats  # where the curve is scored
    truth: Callable[[Floats], Floats]  # E[Y(t)]
    stated: Callable[[Floats], Floats] | None = None  # the curve as a paper states it, where that differs
    oracle: Callable[[Floats, Floats], Floats] | None = None  # the true r(tᵢ, xᵢ), given doses and covariates
    read: Callable[[Preparation], Sample] | None = None  # `sample` again, under a study's own `prepare`


class Design(Options, ABC):
    """A process with a known curve. Its fields are the parameters that a study may vary."""

    @abstractmethod
    def draw(self, seed: int) -> Draw: ...
