"""The one dose that would serve everyone best."""

from dataclasses import dataclass, fields
from math import isfinite
from numbers import Real

import numpy as np

from doselab.models.arrays import Floats
from doselab.models.errors import InputError
from doselab.models.estimands.curve import Columns, Curve


@dataclass(frozen=True)
class Payoff:
    """outcome × (value + value_per_dose × dose) − cost × dose."""

    value: float = 1.0
    value_per_dose: float = 0.0
    cost: float = 0.0

    def __post_init__(self) -> None:
        for field in fields(self):
            if not (isinstance(number := getattr(self, field.name), Real) and isfinite(number)):
                raise InputError(f"{field.name} must be one finite number, not {number!r}.")
        if not (self.value or self.value_per_dose):
            raise InputError("With no value and no value_per_dose, the outcome does not count. Give one.")

    def per_outcome(self, doses: Floats) -> Floats:
        return self.value + self.value_per_dose * doses

    def __call__(self, outcomes: Floats, doses: Floats) -> Floats:
        return outcomes * self.per_outcome(doses) - self.cost * doses


def best_dose(curve: Curve, payoff: Payoff) -> Columns:
    """The supported node with the highest payoff U, among those that some row lies nearest to.

    The band holds at every dose at once, and so at the chosen one: its critical value gives U's interval.
    `dose_lower` to `dose_upper` spans the doses that no other beats by that many standard errors.
    """
    if not (nodes := np.flatnonzero(curve.supported & (curve.shares > 0))).size:
        raise InputError("No dose has enough data near it to be called the best.")
    doses = curve.nodes[nodes]
    worth = payoff.per_outcome(doses)
    payoffs = payoff(curve.estimates[nodes], doses)
    covariance = curve.covariance[np.ix_(nodes, nodes)] * np.outer(worth, worth)
    variances, best = np.diag(covariance), [int(payoffs.argmax())]
    gap_errors = np.sqrt(np.maximum(variances + variances[:, None] - 2 * covariance, 0))
    contenders = doses[(payoffs - payoffs[:, None] <= curve.band_critical * gap_errors).all(axis=1)]
    if not contenders.size:  # the fit has no intervals
        contenders = np.array([np.nan])
    error = np.sqrt(variances[best])
    at_best = curve.curve(doses[best])
    ends = [payoff(at_best[end], doses[best]) for end in ("band_lower", "band_upper")]
    return {
        "dose": doses[best],
        "dose_lower": contenders.min(keepdims=True),
        "dose_upper": contenders.max(keepdims=True),
        "estimate": payoffs[best],
        "std_error": error,
        "lower": np.minimum(*ends),
        "upper": np.maximum(*ends),
        "supported": at_best["supported"],
        "overlap": at_best["overlap"],
    }
