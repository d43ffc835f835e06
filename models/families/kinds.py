"""The kinds of outcome. The roles and the values decide the kind, and a user may set its link."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from doselab.models.data.sample import Sample
from doselab.models.errors import InputError
from doselab.models.families.links import Link, Log, Logit, Proportion

FamilyName = Literal["auto", "gaussian", "poisson", "binomial"]
Limits = tuple[float | None, float | None]

SKEWED = 0.4  # an SD, over the mean, from which an outcome with no negative value may well be multiplicative
RATE_REACH = 20  # times the mean; rare events show no quantile to judge by
COMMON = 0.1  # below this share of the trials, the logit is the logarithm


@dataclass(frozen=True, eq=False)
class Continuous:
    rows: Sample  # with no gap in the outcome

    counted: ClassVar = "rows"  # what the population is made of

    def measure(self, outcome: str) -> str:
        """What the curve is, in words."""
        return f"mean {outcome}"

    @property
    def limits(self) -> Limits:
        """A mean keeps the sign that every outcome has."""
        outcomes = np.append(self.rows.outcome, [row.outcome for row in self.rows.wild_rows])
        return 0.0 if outcomes.min() >= 0 else None, 0.0 if outcomes.max() <= 0 else None

    def links(self, family: FamilyName = "auto") -> list[Link]:
        """That of the family named, or else the candidates."""
        if family == "auto":
            return self._candidates()
        if family == "gaussian":
            return [self._link(Link)]
        if self.limits[0] is None or (family == "binomial" and not self._within_one):
            needs = "no value below 0" if family == "poisson" else "values from 0 to 1"
            raise InputError(
                f"The family {family!r} needs {needs}, and {self.rows.roles.outcome!r} has others. "
                "Use 'gaussian', or leave the family out."
            )
        return [self._log() if family == "poisson" else self._logit()]

    def _candidates(self) -> list[Link]:
        outcome = self.rows.outcome
        # A panel's levels must be on the right scale, however little the outcome varies.
        may_multiply = outcome.min() >= 0 and (self.rows.panel or outcome.std() > SKEWED * outcome.mean())
        return [self._link(Link), *([self._log()] if may_multiply else [])]

    @property
    def _within_one(self) -> bool:
        return self.limits[1] == 1 or self.rows.outcome.max() <= 1

    def _link(self, kind: type[Link]) -> Link:
        return kind.of(self.rows.outcome, self.rows.weights)

    def _logit(self) -> Link:
        return self._link(Proportion)

    def _log(self) -> Log:
        link = Log.of(self.rows.outcome, self.rows.weights)
        # The largest unit is no outlier.
        return link.reaching(self.rows.outcome.max()) if self.rows.panel else link


class YesNo(Continuous):
    def measure(self, outcome: str) -> str:
        return f"the risk of {outcome}"

    @property
    def limits(self) -> Limits:
        return 0.0, 1.0

    def _candidates(self) -> list[Link]:
        return [self._logit()]

    def _logit(self) -> Link:
        return self._link(Logit)


class Rate(Continuous):
    """Events over exposure. Weighted by the exposure, its mean is all the events over all the exposure."""

    counted = "exposure"

    def measure(self, outcome: str) -> str:
        return f"the rate of {outcome} per unit of {self.rows.roles.exposure}"

    @property
    def limits(self) -> Limits:
        return 0.0, 1.0 if self._may_be_trials else None

    def _candidates(self) -> list[Link]:
        is_common = np.average(self.rows.outcome, weights=self.rows.weights) > COMMON
        return [self._log(), *([self._logit()] if self._may_be_trials and is_common else [])]

    @property
    def _may_be_trials(self) -> bool:
        assert self.rows.exposure is not None
        return bool(self.rows.outcome.max() <= 1 and not (self.rows.exposure % 1).any())

    def _log(self) -> Log:
        link = super()._log()
        return link.reaching(RATE_REACH * link.unit)


class TimeToEvent(YesNo):
    """Whether the event comes by the horizon. Where censoring hides that, `censoring` stands in for it."""

    def measure(self, outcome: str) -> str:
        roles = self.rows.roles
        return f"the risk of {outcome} by {roles.horizon[-1]:g} ({roles.follow_up})"


def family_of(rows: Sample) -> Continuous:
    if rows.exposure is not None:
        return Rate(rows)
    if rows.follow_up is not None:
        return TimeToEvent(rows)
    return YesNo(rows) if rows.binary_outcome else Continuous(rows)
