"""The questions that a config puts to a fit, beside its curve."""

from typing import Any, Literal, Self

import numpy as np
from pydantic import ConfigDict, field_validator, model_validator

from doselab.models.arrays import Floats
from doselab.models.errors import InputError
from doselab.models.estimands.best_dose import Payoff
from doselab.models.options import Options


class Policy(Options):
    """The dose times `times`, plus `shift`, then kept from `floor` to `cap`."""

    times: float | None = None
    shift: float | None = None
    floor: float | None = None
    cap: float | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.model_dump(exclude_none=True):
            raise InputError("A policy needs a cap, a floor, a shift or times.")
        if self.floor is not None and self.cap is not None and self.floor > self.cap:
            raise InputError(f"The floor of {self.floor:g} is above the cap of {self.cap:g}.")
        return self

    def __call__(self, doses: Floats) -> Floats:
        return np.clip(
            doses * (1 if self.times is None else self.times) + (self.shift or 0), self.floor, self.cap
        )

    def __str__(self) -> str:
        return ", ".join(f"{name} {value:.10g}" for name, value in self.model_dump(exclude_none=True).items())


class Goal(Options):
    """A payoff to maximise. The `budget` caps the sum of the table's doses."""

    value: float = 1.0
    value_per_dose: float = 0.0
    cost: float = 0.0
    budget: float | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        _ = self.payoff
        return self

    @property
    def payoff(self) -> Payoff:
        return Payoff(self.value, self.value_per_dose, self.cost)


class Questions(Options):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # YAML reads a column named 2019 as a number

    contrast: tuple[float, float] | None = None  # the headline: a dose, and its baseline
    scale: Literal["difference", "ratio"] = "difference"
    by: tuple[str, ...] = ()
    policy: tuple[Policy, ...] = ()
    payoff: Goal | None = None
    store_units: bool = False  # so that the stored model can answer for a panel's own units

    @field_validator("by", "policy", mode="before")
    @classmethod
    def _one_or_several(cls, given: Any) -> Any:
        return () if given is None else given if isinstance(given, list | tuple) else [given]
