"""A design in which the dose's effect differs between rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True, kw_only=True)
class Design:
    rows: int
    covariates: Callable[[np.random.Generator, int], pd.DataFrame]
    dose: Callable[[np.random.Generator, pd.DataFrame], np.ndarray]
    mean: Callable[[pd.DataFrame, np.ndarray], np.ndarray]  # E[Y(t) | x], for one dose a row
    outcome: Callable[[np.random.Generator, np.ndarray], np.ndarray]  # drawn from those means
    by: str
    payoff: tuple[float, float, float]  # value, value_per_dose, cost

    def draw(self, seed: int, rows: int | None = None) -> pd.DataFrame:
        rng = np.random.default_rng([seed, rows or self.rows])
        covariates = self.covariates(rng, rows or self.rows)
        dose = np.asarray(self.dose(rng, covariates), float)
        return covariates.assign(
            dose=dose, outcome=self.outcome(rng, np.asarray(self.mean(covariates, dose)))
        )

    def means(self, frame: pd.DataFrame, doses: np.ndarray) -> np.ndarray:
        """(rows, doses)."""
        return np.column_stack([self.mean(frame, np.full(len(frame), dose)) for dose in doses])
