"""The outcome model's regressors, a chunk of rows at a time, with the dose's effect free at every node."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from doselab.models.arrays import Floats, Ints
from doselab.models.data.folds import cluster_chunks, cluster_starts
from doselab.models.data.sample import Sample
from doselab.models.learners.outcome import OutcomeModel

KEPT_CHUNKS = 8  # a small sample's regressors are made once; a large one's again on each pass


@dataclass(frozen=True, eq=False)
class Rows:
    """Whole clusters of covariate rows. Here and below, rows are the last axis."""

    weights: Floats
    starts: Ints  # of the clusters
    parts: Floats  # the covariate parts of the terms

    def by_cluster(self, values: Floats) -> Floats:
        return (
            values if len(self.starts) == len(self.weights) else np.add.reduceat(values, self.starts, axis=-1)
        )


@dataclass(frozen=True, eq=False)
class Piece(Rows):
    """Rows of the sample, under the tuned outcome model."""

    positions: Ints
    response: Floats
    regressors: Floats  # the nodes' hat functions, then the covariate terms
    predictor: Floats
    pull: Floats  # how hard a unit of each row's residual pulls on the fit
    information: Floats  # each row's weight in the regression, over the noise

    def restored(self, residuals: Floats, leverages: tuple[Floats, Floats | float]) -> Floats:
        """The residuals, with what the fit took out of each row and each cluster put back."""
        return np.asarray(residuals / np.sqrt((1 - leverages[0]) * (1 - leverages[1])))


class Pieces:
    """Coefficients are the dose's effect a at each node, followed by the covariate terms' b."""

    def __init__(self, model: OutcomeModel, sample: Sample) -> None:
        self.model, self.sample, terms = model, sample, model.terms
        own, others = terms.dose_only, np.unique(terms.owner[~terms.dose_only])
        self.terms, self.variances = terms.select(~own), model.variances[others]
        effect = model.table[:, terms.dose[own]] @ (model.coefficients[terms.owner] * terms.scale)[own]
        self.tuned = np.concatenate([effect, model.coefficients[others]])
        self._chunks = cluster_chunks(sample)
        self._kept = list(map(self._piece, self._chunks)) if len(self._chunks) <= KEPT_CHUNKS else None

    def __iter__(self) -> Iterator[Piece]:
        return iter(self._kept or map(self._piece, self._chunks))

    def of(self, population: Sample) -> Iterator[Rows]:
        """Other covariate rows."""
        sources = self.model.sources(population)
        for rows in cluster_chunks(population):
            starts = cluster_starts(population.clusters[rows])
            yield Rows(population.weights[rows], starts, self.terms.parts(sources[:, rows]))

    def surface(self, rows: Rows, coefficients: Floats) -> Floats:
        """The linear predictor at each node (a line) for each row."""
        table = self.model.table
        loadings = self.terms.by_dose_column(rows.parts, coefficients[len(table) :], table.shape[1])
        return coefficients[: len(table), None] + table @ loadings

    def _piece(self, rows: Ints) -> Piece:
        model, sample = self.model, self.sample
        dose, weights, parts = (
            sample.dose[rows],
            sample.weights[rows],
            self.terms.parts(model.sources.on(rows)),
        )
        covariate_terms = self.terms.regressors(parts, model.scale.at(dose, model.table))
        regressors = np.vstack([model.scale.hats(dose).T.toarray(), covariate_terms])
        predictor, pull = self.tuned @ regressors, weights * model.precision[rows] / model.noise
        return Piece(
            weights=weights,
            starts=cluster_starts(sample.clusters[rows]),
            parts=parts,
            positions=rows,
            response=model.link.standardise(sample.outcome[rows]),
            regressors=regressors,
            predictor=predictor,
            pull=pull,
            information=pull * model.link.slope(predictor),
        )
