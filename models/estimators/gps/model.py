"""What the paper's three estimators share (Hirano and Imbens 2004).

Each fits a surface E[Y | t, r] on the features t, r, t², r² and t·r, where r is the GPS. The curve at t is
the surface at (t, r(t, xᵢ)), averaged over the rows.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from doselab.models.arrays import Floats, Mask, centre_and_scale
from doselab.models.data.sample import Sample
from doselab.models.errors import InputError
from doselab.models.estimators.base import Estimator
from doselab.models.estimators.problem import Problem

GPS_GRID = 48
MIN_KEPT_ROWS = 10

Surface = Callable[[Floats], Floats]  # from standardised features to the standardised outcome


class GpsModel(Estimator):
    """`gps_range` drops rows whose GPS is outside it, in fitting and at each dose, as the paper's scripts
    do. That depends on the dose's units, and changes the population from dose to dose.

    With `gps_per_sd` a density is taken per standard deviation of the dose, so that the dose's units do not
    decide how it compares with the probability at an atom. The paper takes it per unit.
    """

    gps_range: tuple[float, float] | None = None
    gps_per_sd: bool = True


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """Standardised features and outcome, for the rows inside `gps_range`."""

    features: Floats  # (rows, 5): t, r, t², r², t·r
    outcome: Floats  # (rows,)
    weights: Floats  # (rows,)
    kept: Mask  # which of the sample's rows these are


class GpsFeatures:
    """One problem as standardised features, and the way back from a surface to a curve."""

    def __init__(self, problem: Problem, model: GpsModel) -> None:
        self.problem, self.model = problem, model
        sample, kept = problem.sample, self._in_range(problem.gps)
        if kept.sum() < MIN_KEPT_ROWS:
            raise InputError(
                f"Only {kept.sum()} rows have a GPS inside gps_range {model.gps_range}. Remove it."
            )
        raw, weights = self._raw(sample.dose[kept], problem.gps[kept]), sample.weights[kept]
        self._centre, self._scale = centre_and_scale(raw, weights)
        self._level, self._spread = centre_and_scale(sample.outcome[kept], weights)
        outcome = (sample.outcome[kept] - self._level) / self._spread
        self.training = FeatureTable(
            (raw - self._centre) / self._scale, outcome, weights / weights.mean(), kept
        )

    def rows(self, sample: Sample) -> FeatureTable:
        """Other rows, such as a validation set, on the training rows' scale."""
        gps = self.problem.density.at(sample)
        kept = self._in_range(gps)
        outcome = (sample.outcome[kept] - self._level) / self._spread
        return FeatureTable(self._features(sample.dose[kept], gps[kept]), outcome, sample.weights[kept], kept)

    def predict(self, surface: Surface, sample: Sample) -> Floats:
        return self.in_outcome_units(surface(self._features(sample.dose, self.problem.density.at(sample))))

    def in_outcome_units(self, standardised: Floats) -> Floats:
        return np.asarray(self._level + self._spread * np.asarray(standardised, float))

    def mean_features(self) -> Floats:
        """(nodes, 5): the features averaged over the rows, all that a linear surface needs."""
        gps, weights = self._population
        mean, mean_square = np.einsum("ij,ij->j", weights, gps), np.einsum("ij,ij,ij->j", weights, gps, gps)
        raw = self._raw(self.problem.nodes, mean)
        raw[:, 3] *= mean_square / np.maximum(mean**2, np.finfo(float).tiny)
        return np.asarray((raw - self._centre) / self._scale)

    def curve(self, surface: Surface) -> Floats:
        """(nodes,): Σ wᵢ surface(t, r(t, xᵢ)), interpolated from a grid of GPS values at each node t."""
        gps, weights = self._population
        nodes = self.problem.nodes
        # Spacing by the square root resolves the many small values.
        root = np.sqrt(gps)
        low, width = root.min(axis=0), np.ptp(root, axis=0)
        position = (root - low) * ((GPS_GRID - 1) / np.maximum(width, 1e-150))
        left = np.minimum(position.astype(np.intp), GPS_GRID - 2)
        upper = ((position - left) * weights).ravel()
        knots, size = (left + GPS_GRID * np.arange(len(nodes))).ravel(), GPS_GRID * len(nodes)
        mass = np.bincount(knots, weights.ravel() - upper, size).astype(float)
        mass += np.bincount(knots + 1, upper, size)
        grid = (low[:, None] + width[:, None] * np.linspace(0, 1, GPS_GRID)) ** 2
        used = mass > 0
        mass[used] *= surface(self._features(np.repeat(nodes, GPS_GRID)[used], grid.ravel()[used]))
        return self.in_outcome_units(mass.reshape(-1, GPS_GRID).sum(axis=1))

    @property
    def _population(self) -> tuple[Floats, Floats]:
        """The GPS and the weights of the averaged rows, both (rows, nodes). Weights sum to 1 at a node."""
        gps, weights = self.problem.gps_matrix, self.problem.averaged_rows.weights[:, None]
        if self.model.gps_range is None:
            return gps, np.broadcast_to(weights / weights.sum(), gps.shape)
        kept = self._in_range(gps)
        kept[:, ~kept.any(axis=0)] = True  # with no row in range, all count at its nearer end
        weights = weights * kept
        return np.clip(gps, *self.model.gps_range), weights / weights.sum(axis=0)

    def _in_range(self, gps: Floats) -> Mask:
        low, high = self.model.gps_range or (-np.inf, np.inf)
        return (gps >= low) & (gps <= high)

    def _raw(self, dose: Floats, gps: Floats) -> Floats:
        sample = self.problem.sample
        t = dose / sample.dose_sd
        r = np.where(np.isin(dose, sample.atoms), gps, gps * sample.dose_sd) if self.model.gps_per_sd else gps
        return np.array([t, r, t**2, r**2, t * r]).T  # by column, which is how they are summed and scaled

    def _features(self, dose: Floats, gps: Floats) -> Floats:
        return np.asarray((self._raw(dose, gps) - self._centre) / self._scale)
