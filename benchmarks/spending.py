"""A table for timing, unlike any design that the estimators were developed on."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

ROLES: dict[str, Any] = {"dose": "spend", "outcome": "sales"}


def spending(rows: int, covariates: int, levels: int) -> pd.DataFrame:
    """A skewed dose with a mass at zero, which no parametric family describes exactly.

    The covariates are correlated. One is a category, one is skewed and one is binary. Five of them confound
    strongly, and the others a little.
    """
    random = np.random.default_rng([rows, covariates])
    x = random.normal(size=(covariates - 1, rows))
    x += 0.5 * random.normal(size=rows)
    x[1], x[2] = np.exp(x[1] / 2), x[2] > 0.4
    region, regional = random.integers(levels, size=rows), np.cos(np.arange(levels))
    faint = 0.3 * x[4:].sum(axis=0) / max(covariates - 5, 1)
    drive = 0.3 * x[0] + 0.3 * np.log(x[1]) + 0.25 * x[2] * x[3] + 0.2 * regional[region] + faint
    spend = np.exp(0.7 * drive) * random.weibull(2.5, rows) * (random.random(rows) < expit(1.8 + drive))
    sales = 3 * np.tanh(spend) * (1 + 0.2 * x[2]) + 2 * drive + np.abs(x[3]) + random.normal(size=rows)
    numbers = {f"x{number}": values for number, values in enumerate(x, 1)}
    category = pd.Categorical.from_codes(region, [f"region {number}" for number in range(levels)])
    return pd.DataFrame({"spend": spend, "sales": sales, "x0": category, **numbers})
