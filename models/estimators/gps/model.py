"""What the paper's three estimators share (Hirano and Imbens 2004).

Each fits a surface E[Y | t, r] on the features t, r, t², r² and t·r, where r is the GPS. The curve at t is
the surface at (t, r(t, xᵢ)), averaged over the rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from doselab.models.arrays import Floats, Ints, Mask, centre_and_scale, child_seed, weighted_quantile
from doselab.models.data.sample import Sample
from doselab.models.errors import InputError
from doselab.models.estimators.base import Estimator
from doselab.models.estimators.problem import Problem

GPS_GRID = 48
MIN_KEPT_ROWS = 10
FLOOR_ROWS = 20_000  # enough to place a quantile; sorting all would slow every resample
SHUFFLED_ROWS = 2000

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
    """One problem as standardised features, and the way back from a surface to a curve.

    The lowest `floored_share` of the rows' GPS values are raised to one floor, and so is any lower value at
    which the surface is read.
    """

    def __init__(self, problem: Problem, model: GpsModel, floored_share: float = 0.0) -> None:
        self.problem, self.model = problem, model
        sample, kept = problem.sample, self._in_range(problem.gps)
        if kept.sum() < MIN_KEPT_ROWS:
            raise InputError(
                f"Only {kept.sum()} rows have a GPS inside gps_range {model.gps_range}. Remove it."
            )
        self._floors = _floors(problem, floored_share) if floored_share else None
        raw, weights = (
            self._raw(sample.dose[kept], problem.gps[kept]),
            (sample.weights * problem.observation_weights)[kept],
        )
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
        weights = sample.weights * self.problem.observation.weights(sample)
        return FeatureTable(self._features(sample.dose[kept], gps[kept]), outcome, weights[kept], kept)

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
        if self._floors is not None:
            gps = np.maximum(gps, self._floors[_atom_numbers(dose, sample)])
        t = dose / sample.dose_sd
        r = np.where(np.isin(dose, sample.atoms), gps, gps * sample.dose_sd) if self.model.gps_per_sd else gps
        return np.array([t, r, t**2, r**2, t * r]).T  # by column, which is how they are summed and scaled

    def _features(self, dose: Floats, gps: Floats) -> Floats:
        return np.asarray((self._raw(dose, gps) - self._centre) / self._scale)


def share_read_below(problem: Problem, share: float) -> float:
    """How often one row's dose with another's covariates has a GPS among the lowest `share` observed."""
    seed = child_seed(problem.seed, "shuffle")
    rows = problem.sample.at_most(SHUFFLED_ROWS, seed)
    others = np.random.default_rng(seed).permutation(len(rows))
    pairs = replace(rows, dose=rows.dose[others])
    below = problem.density.at(pairs) < _floors(problem, share)[_atom_numbers(pairs.dose, problem.sample)]
    return float(np.average(below, weights=rows.weights * rows.weights[others]))


def _floors(problem: Problem, share: float) -> Floats:
    """The GPS's quantile off the atoms, then at each atom, since a probability is not a density."""
    sample = problem.sample
    numbers, floors = _atom_numbers(sample.dose, sample), np.zeros(len(sample.atoms) + 1)
    for number in np.flatnonzero(np.bincount(numbers)):
        rows = np.flatnonzero(numbers == number)
        rows = rows[:: max(len(rows) // FLOOR_ROWS, 1)]
        floors[number] = weighted_quantile(problem.gps[rows], share, sample.weights[rows])
    return floors


def _atom_numbers(dose: Floats, sample: Sample) -> Ints:
    """Counted from 1, with 0 for any other dose."""
    numbers = np.zeros(len(dose), np.intp)
    for number, atom in enumerate(sample.atoms, 1):
        numbers[dose == atom] = number
    return numbers
