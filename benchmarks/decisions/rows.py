"""How rows' curves are scored. Both environments import it, so it needs no doselab."""

import numpy as np
import pandas as pd

from benchmarks.decisions.design import Design
from benchmarks.decisions.development import DEVELOPMENT
from benchmarks.decisions.held_out import HELD_OUT
from benchmarks.decisions.realistic import REALISTIC
from benchmarks.decisions.varied import VARIED

SETS = {"development": DEVELOPMENT, "realistic": REALISTIC, "varied": VARIED, "held_out": HELD_OUT}
DESIGNS = DEVELOPMENT | REALISTIC | VARIED | HELD_OUT


def test_rows(design: Design) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """500 new rows, nine doses from the 10th to the 90th percentile, and the true means there."""
    frame = design.draw(10**6, 500)
    doses = np.unique(np.quantile(frame.dose, np.linspace(0.1, 0.9, 9), method="lower"))
    return frame.drop(columns=["dose", "outcome"]), doses, design.means(frame, doses)


def errors(estimates: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """The MSE of the rows' curves, and that of their differences between doses, halved."""
    return {
        "levels": np.mean((estimates - truth) ** 2),
        "differences": (estimates - truth).var(axis=1).mean(),
    }
