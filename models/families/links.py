"""How the model's linear predictor becomes a mean. A link's slope also serves as the working variance."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy.special import expit, logit

from doselab.models.arrays import Floats, centre_and_scale, weighted_quantile

LONGEST_STEP = 2.0  # a curved link's linearisation holds only nearby
LOWEST = -12.0  # a unit without events would sink for ever
FARTHEST = 5.0  # a learner's mean of exactly 0 must not be infinitely far from the rest
HEADROOM = 3.0  # the largest outcomes must have room to grow at other doses


@dataclass(frozen=True)
class Link:
    """The identity, for an outcome in its standard deviations."""

    name: ClassVar = "identity"
    steps: ClassVar = 1  # of reweighted least squares, each time the terms change
    fixes_noise: ClassVar = False

    level: float = 0.0
    unit: float = 1.0
    start: float = 0.0  # the predictor before any fit

    @classmethod
    def of(cls, outcome: Floats, weights: Floats) -> Self:
        return cls(*centre_and_scale(outcome, weights))

    def mean(self, predictor: Floats) -> Floats:
        return predictor

    def predictor(self, mean: Floats) -> Floats:
        return mean

    def slope(self, predictor: Floats) -> Floats:
        return np.ones_like(predictor)

    def standardise(self, outcome: Floats) -> Floats:
        return np.asarray((outcome - self.level) / self.unit)

    def in_outcome_units(self, mean: Floats) -> Floats:
        return np.asarray(self.level + self.unit * mean)

    def residuals(self, predictor: Floats, response: Floats) -> Floats:
        return (response - self.mean(predictor)) / self.slope(predictor)

    def working_response(self, predictor: Floats, response: Floats) -> Floats:
        return predictor + self.residuals(predictor, response)

    def step(self, predictor: Floats, target: Floats) -> Floats:
        if self.steps == 1:
            return target
        return np.maximum(predictor + np.clip(target - predictor, -LONGEST_STEP, LONGEST_STEP), LOWEST)

    def typical(self, levels: Floats, weights: Floats) -> float:
        """The level whose mean is the mean of these."""
        return float(np.average(levels, weights=weights))


class Logit(Link):
    name = "logit"
    steps = 3
    fixes_noise = True

    @classmethod
    def of(cls, outcome: Floats, weights: Floats) -> Self:
        return cls(start=logit(np.clip(np.average(outcome, weights=weights), 1e-4, 1 - 1e-4)))

    def mean(self, predictor: Floats) -> Floats:
        return np.asarray(expit(np.clip(predictor, -9, 9)))

    def predictor(self, mean: Floats) -> Floats:
        return np.asarray(np.clip(logit(np.clip(mean, 0, 1)), self.start - FARTHEST, self.start + FARTHEST))

    def slope(self, predictor: Floats) -> Floats:
        mean = self.mean(predictor)
        return mean * (1 - mean)

    def typical(self, levels: Floats, weights: Floats) -> float:
        return float(logit(np.average(self.mean(self.start + levels), weights=weights)) - self.start)


class Proportion(Logit):
    """For shares and for events out of trials, whose noise must be estimated."""

    fixes_noise = False


@dataclass(frozen=True)
class Log(Link):
    """For counts and costs. Well past nearly all outcomes it runs straight, lest a row explode."""

    name = "log"
    steps = 3

    bend: float = np.inf

    @classmethod
    def of(cls, outcome: Floats, weights: Floats) -> Self:
        unit = float(np.average(outcome, weights=weights))
        return cls(
            unit=unit, bend=np.log(max(HEADROOM * weighted_quantile(outcome, 0.995, weights) / unit, 2.0))
        )

    def reaching(self, outcome: float) -> Self:
        """Curved at least up to that outcome, with headroom."""
        return replace(self, bend=max(self.bend, np.log(HEADROOM * outcome / self.unit)))

    def typical(self, levels: Floats, weights: Floats) -> float:
        return float(np.log(np.average(np.exp(levels), weights=weights)))

    def mean(self, predictor: Floats) -> Floats:
        return np.asarray(self.slope(predictor) * (1 + np.maximum(predictor - self.bend, 0)))

    def predictor(self, mean: Floats) -> Floats:
        return np.asarray(np.log(np.maximum(mean, np.exp(-FARTHEST))))

    def slope(self, predictor: Floats) -> Floats:
        return np.asarray(np.exp(np.clip(predictor, -7, self.bend)))
