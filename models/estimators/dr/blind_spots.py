"""Two errors that no residual shows: at doses that a row never gets, and between two nodes."""

from typing import NamedTuple

import numpy as np

from doselab.models.arrays import Floats, Ints
from doselab.models.constants import LARGEST_DEPARTURE, LEAST_STRATUM_SPREAD
from doselab.models.estimators.dr.surface import Average, InfluenceSurface
from doselab.models.learners.outcome.dose_scale import DoseScale
from doselab.models.learners.outcome.strata import Strata
from doselab.models.runtime.caching import weak_cache


class Departures(NamedTuple):
    """How far the rows of each stratum may depart from the model, at doses that none of them got."""

    strata: Strata
    of_rows: Ints  # the stratum of each of the fit's rows
    sizes: Floats  # (2, strata, nodes): below the stratum's doses, and above them


@weak_cache
def departures(fit: InfluenceSurface) -> Departures:
    """The effect differs between rows by h at the doses that they got, about one SD from their usual dose.

    So a row that lies d such SDs beyond its stratum's doses may depart by h d, up to a share of √(σ² + h²).
    """
    model, nodes = fit.posterior.model, fit.surface.scale.nodes
    sample = model.table.sample
    strata = Strata.of(model.table, model.expected_dose, model.one_dose, model.dose_draws)
    own = strata(model.table)
    order = np.argsort(own, kind="stable")
    doses = np.split(sample.dose[order], np.flatnonzero(np.diff(own[order])) + 1)
    low, high, spread = np.array([(each.min(), each.max(), each.std()) for each in doses]).T[:, :, None]
    distances = np.maximum([low - nodes, nodes - high], 0) / np.maximum(
        spread, LEAST_STRATUM_SPREAD * sample.dose_sd
    )
    noise = np.average(fit.residuals.plain**2, weights=sample.weights)
    # An interaction of one standard error would go unseen.
    interaction = _interaction_variance(fit) + noise / sample.cluster_count
    sizes = np.minimum(np.sqrt(interaction) * distances, LARGEST_DEPARTURE * np.sqrt(noise + interaction))
    return Departures(strata, own, sizes)


def blind_covariance(fit: InfluenceSurface, average: Average) -> Floats:
    """Of a curve. The rows on one side of a dose depart together, so the error grows with their share."""
    strata, _, sizes = departures(fit)
    weights = average.table.sample.weights
    errors = np.bincount(strata(average.table), weights, len(strata)) @ sizes / len(weights)
    return np.asarray(errors.T @ errors + np.diag(interpolation_variance(average.values, fit.surface.scale)))


def _interaction_variance(fit: InfluenceSurface) -> float:
    """h²: the mean square, at the rows' own doses, of what is not additive in t and x on the link's scale."""
    posterior, scale = fit.posterior, fit.surface.scale
    sample = posterior.sample
    hats, own, mean = scale.hats(sample.dose), np.empty(len(sample)), np.zeros(len(scale.nodes))
    for batch in posterior.design.batches():
        predictors = fit.surface.predictors(batch)
        effects = predictors - scale.shares @ predictors
        own[batch.rows] = (hats[batch.rows] * effects.T).sum(axis=1)
        mean += effects @ sample.weights[batch.rows] / len(sample)
    return float(np.average(((own - hats @ mean) * posterior.slopes) ** 2, weights=sample.weights))


def interpolation_variance(values: Floats, scale: DoseScale) -> Floats:
    """A step of height J between two nodes puts each at J / 2 from the cubic through its four neighbours.

    The step lies anywhere between them, so the straight line errs by J² / 6 on average. So does a line
    between two independent errors of J / 2.
    """
    # The outermost nodes may lie beyond every row.
    variance, inner = np.zeros(len(values)), np.arange(3, len(scale.grid) - 3)
    around = inner[:, None] + np.array([-2, -1, 1, 2])
    offsets = scale.grid[around] - scale.grid[inner, None]
    powers = (offsets / np.ptp(offsets, axis=1, keepdims=True))[:, :, None] ** np.arange(4)
    cubic = np.linalg.solve(powers, values[around, None])[:, 0, 0]
    distance = np.minimum(np.abs(values[inner] - cubic), np.ptp(values[around], axis=1))
    # With few distinct doses the nodes between them hold no rows, and the doses themselves are nodes.
    variance[inner] = distance**2 * (scale.shares[around[:, 1:3]] > 0).all(axis=1)
    return variance
