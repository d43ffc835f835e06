"""How the model's linear predictor becomes a mean."""

import numpy as np
from scipy.special import expit, logit

from doselab.models.arrays import Floats, centre_and_scale


class Link:
    """The identity, for an outcome in its standard deviations. Each link is canonical: its slope is the variance."""

    name = "identity"
    steps = 1  # of reweighted least squares, each time the terms change

    def __init__(self, outcome: Floats, weights: Floats) -> None:
        self.level, self.unit = centre_and_scale(outcome, weights)
        self.start = 0.0

    def mean(self, predictor: Floats) -> Floats:
        return predictor

    def slope(self, mean: Floats) -> Floats:
        return np.ones_like(mean)


class Logit(Link):
    name = "logit"
    steps = 3

    def __init__(self, outcome: Floats, weights: Floats) -> None:
        self.level, self.unit = 0.0, 1.0
        self.start = logit(np.clip(np.average(outcome, weights=weights), 1e-4, 1 - 1e-4))

    def mean(self, predictor: Floats) -> Floats:
        return np.asarray(expit(np.clip(predictor, -9, 9)))

    def slope(self, mean: Floats) -> Floats:
        return mean * (1 - mean)


class Log(Link):
    """For counts and costs, in units of their mean."""

    name = "log"
    steps = 3

    def __init__(self, outcome: Floats, weights: Floats) -> None:
        self.level, self.unit = 0.0, np.average(outcome, weights=weights)
        self.start, self._highest = 0.0, np.log(2 * outcome.max() / self.unit)

    def mean(self, predictor: Floats) -> Floats:
        return np.asarray(np.exp(np.clip(predictor, -9, self._highest)))

    def slope(self, mean: Floats) -> Floats:
        return mean
