"""Which covariates, and which pairs of them, deserve more terms."""

import numpy as np

from doselab.models.arrays import Floats
from doselab.models.learners.outcome.regression import Regression

DOSE_WEIGHT = 0.2  # how much driving the dose counts, beside driving the outcome
SCREENED_COVARIATES = 300
MOST_PAIRS = 200


def leading(regression: Regression, count: int, dose: Regression | None = None) -> list[int]:
    """The tamed covariates that matter most to the response, and to the dose."""
    importance = _importance(regression) + (DOSE_WEIGHT * _importance(dose) if dose else 0)
    tamed = regression.inputs.sources.tamed
    order = sorted(tamed, key=lambda line: -importance[line] - importance[tamed[line]])
    return [tamed[line] for line in order[:count]]


def _importance(regression: Regression) -> Floats:
    """For each source, the variance explained by the terms that it is part of, over the noise."""
    terms, count = regression.terms, len(regression.inputs.sources.levels)
    explained = regression.coefficients**2 * np.einsum("ij,ij->i", regression.parts, regression.parts)
    by_source = sum(
        np.bincount(terms.factors[side, 0], explained, count) for side in (terms.first, terms.second)
    )
    return np.asarray(by_source / regression.tuned.prior.noise)


def standing_out(regression: Regression) -> list[tuple[int, int]]:
    """Pairs whose product explains more of the residual than the luckiest of so many would."""
    lines = sorted(leading(regression, SCREENED_COVARIATES))
    if len(lines) < 2:
        return []
    values, scores = regression.inputs.values[lines], regression.residuals * regression.weights
    z = np.abs((values * scores) @ values.T) / np.sqrt((values * scores) ** 2 @ values.T**2 + 1e-300)
    first, second = np.triu_indices(len(lines), 1)
    order = np.argsort(-z[first, second])[:MOST_PAIRS]
    order = order[z[first, second][order] > np.sqrt(2 * np.log(10 * len(first)))]
    return [(lines[first[pair]], lines[second[pair]]) for pair in order]
