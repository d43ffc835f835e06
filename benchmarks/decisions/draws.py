"""Drawing helpers shared by the simulation designs."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import expit

Outcome = Callable[[np.random.Generator, np.ndarray], np.ndarray]


def categories(rng: np.random.Generator, rows: int, **shares: float) -> np.ndarray:
    return rng.choice(list(shares), size=rows, p=list(shares.values()))


def lookup(column: pd.Series, **values: float) -> np.ndarray:
    return column.map(values).to_numpy(dtype=float)


def correlated_normals(rng: np.random.Generator, rows: int, columns: int, correlation: float) -> np.ndarray:
    """Standard normal columns with one common correlation, shaped (columns, rows) for unpacking."""
    shared = np.sqrt(correlation) * rng.normal(size=rows)
    return shared + np.sqrt(1 - correlation) * rng.normal(size=(columns, rows))


def beta(rng: np.random.Generator, logit: pd.Series, concentration: float) -> np.ndarray:
    centre = expit(np.asarray(logit))
    return rng.beta(concentration * centre, concentration * (1 - centre))


def gamma(variation: float) -> Outcome:
    """Positive, right-skewed draws with this coefficient of variation."""
    return lambda rng, mean: rng.gamma(variation**-2, mean * variation**2)


def counts(variation: float) -> Outcome:
    """Negative binomial draws: Poisson counts whose rate has this coefficient of variation."""
    return lambda rng, mean: rng.poisson(gamma(variation)(rng, mean)).astype(float)


def yes_no(rng: np.random.Generator, mean: np.ndarray) -> np.ndarray:
    return rng.binomial(1, mean).astype(float)
