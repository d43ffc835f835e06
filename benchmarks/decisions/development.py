"""The designs that groups, policies and rows were developed on."""

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.decisions.design import Design


def _covariates(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    frame = pd.DataFrame(rng.normal(size=(rows, 6)), columns=list("abcdef"))
    return frame.assign(kind=rng.choice(["common", "rare", "usual"], rows, p=[0.55, 0.1, 0.35]))


def _normal_dose(rng: np.random.Generator, x: pd.DataFrame) -> np.ndarray:
    return np.asarray(5 + 0.5 * x.a + 0.3 * x.b + 0.4 * (x.kind == "rare") + rng.normal(size=len(x)))


def _price(rng: np.random.Generator, x: pd.DataFrame) -> np.ndarray:
    return np.exp(2 + 0.12 * x.a + 0.25 * rng.normal(size=len(x)))


def _spend(rng: np.random.Generator, x: pd.DataFrame) -> np.ndarray:
    return np.asarray((rng.random(len(x)) < expit(1 + x.a)) * rng.gamma(2, np.exp(0.3 * x.b)))


def _design(dose, mean, payoff, outcome=lambda rng, mean: rng.normal(mean), rows=1500) -> Design:
    return Design(
        rows=rows, covariates=_covariates, dose=dose, mean=mean, outcome=outcome, by="kind", payoff=payoff
    )


def _base(x: pd.DataFrame) -> pd.Series:
    return 12 + x.a + 0.5 * x.b**2 + 0.5 * (x.kind == "usual")


DEVELOPMENT = {
    "same_hump": _design(_normal_dose, lambda x, t: _base(x) - 0.15 * (t - 5) ** 2, (1, 0, 0)),
    "same_line": _design(_normal_dose, lambda x, t: _base(x) + 0.2 * t, (1, 0, 0.2)),
    "minority_line": _design(
        _normal_dose, lambda x, t: _base(x) + 0.25 * (t - 5) * (x.kind == "rare"), (1, 0, 0.1)
    ),
    "minority_hump": _design(
        _normal_dose,
        lambda x, t: _base(x) + 0.3 * t + (x.kind == "rare") * np.exp(-((t - 5.5) ** 2) / 2),
        (1, 0, 0.3),
    ),
    "moving_peak": _design(
        _normal_dose, lambda x, t: _base(x) + 3 * np.exp(-((t - 5 - 0.8 * x.c) ** 2) / 6), (1, 0, 0)
    ),
    "many_slopes": _design(
        _normal_dose,
        lambda x, t: _base(x) + (t - 5) * (0.3 + 0.1 * (x.a + x.c + x.d - x.e + x.f)),
        (1, 0, 0.3),
    ),
    "demand": _design(
        _price,
        lambda x, t: expit(0.8 * x.a + 0.3 * x.c - (0.6 - 0.35 * (x.kind != "common")) * (t - 7)),
        (-3, 1, 0),
        lambda rng, mean: 1.0 * (rng.random(len(mean)) < mean),
        3000,
    ),
    "saturation": _design(
        _spend,
        lambda x, t: np.exp(1.5 + 0.3 * x.a + 0.2 * x.b) * (1 + (0.3 + 0.7 * (x.d > 0)) * t / (1 + t)),
        (1, 0, 0.4),
        lambda rng, mean: 1.0 * rng.poisson(mean),
        2000,
    ),
}
