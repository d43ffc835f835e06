import numpy as np
import pandas as pd
import pytest

from doselab import DoseResponse

ROLES = {"dose": "t", "outcome": "y", "covariates": ["x"]}
RATE = ROLES | {"exposure": "years"}
RISK = ROLES | {"follow_up": "time", "horizon": 2}
PANEL = ROLES | {"fixed_effects": ["store", "week"]}


def counts(rows, seed, overdispersion=0.0):
    """The rate is exp(−2 + 0.3 t + 0.5 x), over exposures that differ a hundredfold."""
    rng = np.random.default_rng(seed)
    x, years = rng.normal(size=rows), np.exp(2 + 1.2 * rng.normal(size=rows))
    t = 0.6 * x + rng.normal(size=rows)
    frailty = rng.gamma(1 / overdispersion, overdispersion, rows) if overdispersion else 1
    y = rng.poisson(years * frailty * np.exp(-2 + 0.3 * t + 0.5 * x))
    return pd.DataFrame({"t": t, "y": y, "x": x, "years": years})


def spells(rows, seed, effect=0.4):
    """The hazard is 0.2 exp(effect × t + 0.5 x), and rows at high doses drop out early."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    t = 0.6 * x + rng.normal(size=rows)
    event = rng.exponential(5 / np.exp(effect * t + 0.5 * x))
    lost = np.minimum(rng.exponential(4 / np.exp(0.7 * t)), 3)
    return pd.DataFrame({"t": t, "y": 1 * (event <= lost), "x": x, "time": np.minimum(event, lost)})


def risk(frame, t, horizon, effect=0.4):
    return -np.expm1(-0.2 * horizon * np.exp(effect * t + 0.5 * frame.x)).mean()


def stores(units, periods, seed):
    """The slope is −2, and `expected` the mean outcome. Stores that sell more also charge more."""
    rng = np.random.default_rng(seed)
    store, week = np.divmod(np.arange(units * periods), periods)
    level, season = rng.normal(size=units)[store], rng.normal(size=periods)[week]
    x = 0.5 * level + rng.normal(size=len(store))
    t = 0.7 * level + 0.3 * season + 0.4 * x + rng.normal(size=len(store))
    expected = 6 * level + 2 * season + x - 2 * t
    columns = {"t": t, "y": expected + rng.normal(size=len(store)), "x": x, "expected": expected}
    return pd.DataFrame(columns | {"store": [f"shop-{each}" for each in store], "week": week})


def covers(answer, truth):
    return bool(((answer.lower <= truth) & (truth <= answer.upper)).all())


@pytest.fixture(scope="session")
def panel():
    frame = stores(150, 6, 0)
    return frame, DoseResponse().fit(frame, **PANEL)
