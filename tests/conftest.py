import os

import numpy as np
import pandas as pd
import pytest

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.pop("MLFLOW_TRACKING_URI", None)  # no test may reach the developer's own store


@pytest.fixture(scope="session")
def confounded():
    """A table whose curve is 1 + 2t, with `age` and `region` pushing dose and outcome the same way."""
    rng = np.random.default_rng(0)
    age, noise, region = rng.normal(size=400), rng.normal(size=400), rng.integers(3, size=400)
    dose = 0.5 * age + 0.3 * (region - 1) + rng.normal(size=400)
    outcome = 1 + 2 * dose + 2 * age + (region - 1) + rng.normal(size=400)
    regions = np.array(["north", "south", "west"])[region]
    return pd.DataFrame({"dose": dose, "outcome": outcome, "age": age, "noise": noise, "region": regions})
