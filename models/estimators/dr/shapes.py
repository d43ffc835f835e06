"""The dose's effect at the nodes, averaged over the priors for its shape by their marginal likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from doselab.models.arrays import Floats
from doselab.models.constants import CAUTIOUS_LOCAL_ODDS
from doselab.models.estimators.dr.priors import families, local_features
from doselab.models.learners.outcome.dose_scale import DoseScale

NEGLIGIBLE_WEIGHT = 1e-6


@dataclass(frozen=True, eq=False)
class Shape:
    mean: Floats
    within: Floats  # the average of the priors' posterior covariances
    between: Floats  # the covariance of their posterior means


@dataclass(frozen=True, eq=False)
class _Component:
    """One family's posterior. A local feature's is a mixture over every feature and size."""

    log_evidence: float
    mean: Floats
    root: Floats  # of the covariance
    features: Floats  # what the family cannot make of each local feature
    moments: Floats  # of each feature's coefficient: its mean, its mean's square, its variance


def average_shapes(scale: DoseScale, precision: Floats, score: Floats) -> tuple[Shape, Shape]:
    """The posterior for the estimate, and a cautious one that never takes the curve to be simple.

    The effect a has the log-likelihood score·a − a·precision·a / 2.
    """
    amplitudes = _amplitudes(scale, precision, score)
    features, chances = local_features(scale)
    pulled = precision @ features
    components, weights = [], []
    for family in families(scale, amplitudes):
        components.append(_condition(family.factor, precision, score))
        weights.append(np.array([family.weight, family.cautious_weight]))
        if family.local_odds:
            components.append(
                _with_feature(components[-1], features, pulled, score, chances, amplitudes[1::2])
            )
            weights.append(weights[-1] * family.local_odds * np.array([1, CAUTIOUS_LOCAL_ODDS]))
    with np.errstate(divide="ignore"):
        best, cautious = softmax([c.log_evidence for c in components] + np.log(weights).T, axis=1)
    return _mix(components, best), _mix(components, cautious)


def _amplitudes(scale: DoseScale, precision: Floats, score: Floats) -> Floats:
    """From about the standard error of a slope to beyond the size of the effect, in even ratios."""
    line = scale.powers[:, 0]
    rough = _condition(2 * np.column_stack([np.ones(len(line)), line, scale.waves(6)]), precision, score).mean
    size = np.sqrt(scale.shares @ (rough - scale.shares @ rough) ** 2)
    error = 1 / np.sqrt(line @ precision @ line + 1)
    return np.geomspace(1.5 * error, 3 * max(size, 4 * error), 6)


def _condition(factor: Floats, precision: Floats, score: Floats) -> _Component:
    inner = factor.T @ precision @ factor
    np.fill_diagonal(inner, np.diag(inner) * (1 + 1e-11) + 1)
    lower = np.linalg.cholesky(inner)
    root = np.linalg.solve(lower, factor.T).T
    projected = root.T @ score
    log_evidence = projected @ projected / 2 - np.log(np.diag(lower)).sum()
    return _Component(float(log_evidence), root @ projected, root, root[:, :0], np.zeros((3, 0)))


def _with_feature(
    plain: _Component, features: Floats, pulled: Floats, score: Floats, chances: Floats, sizes: Floats
) -> _Component:
    """Each feature is a rank-one change to the family, so all of them are solved at once."""
    left = features - plain.root @ (plain.root.T @ pulled)
    information, pull = np.maximum(np.einsum("ij,ij->j", left, pulled), 0)[:, None], (score @ left)[:, None]
    variance = sizes**2 / (1 + sizes**2 * information)
    logs = (variance * pull**2 - np.log1p(sizes**2 * information)) / 2 + np.log(chances / len(sizes))[:, None]
    shares, mean = np.exp(logs - logs.max()), variance * pull
    moments = (shares * np.array([mean, mean**2, variance])).sum(axis=2) / shares.sum()
    log_evidence = plain.log_evidence + logs.max() + np.log(shares.sum())
    return replace(plain, log_evidence=log_evidence, features=left, moments=moments)


def _mix(components: Sequence[_Component], weights: Floats) -> Shape:
    kept = np.flatnonzero(weights > NEGLIGIBLE_WEIGHT)
    weights, size = weights[kept] / weights[kept].sum(), len(components[0].mean)
    means, (within, between) = np.empty((len(kept), size)), np.zeros((2, size, size))
    for line, weight in enumerate(weights):
        part = components[kept[line]]
        shift = part.features @ part.moments[0]
        means[line] = part.mean + shift
        within += weight * part.root @ part.root.T
        if part.features.size:
            within += (part.features * (weight * part.moments[2])) @ part.features.T
            between += (part.features * (weight * part.moments[1])) @ part.features.T - weight * np.outer(
                shift, shift
            )
    gaps = means - weights @ means
    return Shape(weights @ means, within, between + (gaps.T * weights) @ gaps)
