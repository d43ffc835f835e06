"""What the estimators of one fit share: the sample, its density, the folds and the curve's nodes."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from doselab.models.arrays import Floats, Ints, capped, child_seed
from doselab.models.data.folds import assign_folds
from doselab.models.data.naming import Labels
from doselab.models.data.sample import Sample
from doselab.models.densities.auto import Auto
from doselab.models.densities.base import FittedDensity
from doselab.models.missing.observation import Observation

GPS_MATRIX_ROWS = 20_000


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem:
    """One sample to estimate from: the data themselves, a training fold or a resample."""

    rows: Sample  # with any that lack a dose or an outcome
    density: FittedDensity
    observation: Observation
    nodes: Floats  # the doses to estimate at: the grid, then the atoms
    seed: int
    population: Sample | None = None  # whose curve it is, when not that of `rows`
    validation: Sample | None = None  # rows set aside for tuning by an explicit split
    labels: Labels = field(default_factory=Labels)

    def on(self, rows: Sample, seed: int) -> Self:
        """The same problem for a fold, a resample or an imputation, with the density refitted."""
        density, observation = self.density.refit(rows.observed_rows()), self.observation.refit(rows)
        return replace(self, rows=rows, density=density, observation=observation, seed=seed)

    @cached_property
    def sample(self) -> Sample:
        """The rows that train."""
        return self.rows.observed_rows()

    @property
    def target(self) -> Sample | None:
        """The rows that the curve averages over, unless they are the sample itself."""
        return self.rows if self.population is None and self.rows is not self.sample else self.population

    def folds(self, count: int = 5) -> Ints:
        return assign_folds(self.sample, count, child_seed(self.seed, "folds"))

    @cached_property
    def gps(self) -> Floats:
        """r(tᵢ, xᵢ) for the sample's rows."""
        return self.density.at(self.sample)

    @cached_property
    def observation_weights(self) -> Floats:
        """What makes the sample's rows stand for those without a dose or an outcome too."""
        return self.observation.weights(self.sample)

    def stabilised_weights(self, gps: Floats) -> Floats:
        """f(tᵢ) / r(tᵢ, xᵢ) times `observation_weights`, capped."""
        return capped(self.density.marginal(self.sample) / gps * self.observation_weights)

    def balancing_weights(self, gps: Floats) -> Floats:
        """The stabilised weights. A panel's levels need no balancing, so there f is given the usual doses."""
        if not (panel := self.sample.panel):
            return self.stabilised_weights(gps)
        if len(panel.places) == len(self.sample.columns):
            return capped(self.observation_weights)
        return capped(self._given_usual_doses / gps * self.observation_weights)

    @cached_property
    def _given_usual_doses(self) -> Floats:
        assert self.sample.panel
        places, seed = list(self.sample.panel.places), child_seed(self.seed, "usual doses")
        columns = tuple(self.sample.columns[at] for at in places)
        rows = replace(self.sample, covariates=self.sample.covariates[:, places], columns=columns)
        return Auto().fit(rows.at_most(GPS_MATRIX_ROWS, seed), seed).at(rows)

    @cached_property
    def averaged_rows(self) -> Sample:
        """The population's rows, thinned when large. Each resample thins anew, so intervals allow for it."""
        population = self.rows if self.population is None else self.population
        return population.at_most(GPS_MATRIX_ROWS, child_seed(self.seed, "population"))

    @cached_property
    def gps_matrix(self) -> Floats:
        """r(t, xᵢ), of shape (averaged rows, nodes)."""
        return self.density.matrix(self.nodes, self.averaged_rows)
