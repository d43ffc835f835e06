import numpy as np
import pandas as pd
import pytest

from doselab import DoseResponse

ROLES = {"dose": "ads", "outcome": "sales", "covariates": ["size", "taste", "kind"]}


def mean(frame, ads):
    """Each row peaks at its own dose, and the rare kind gains 0.5 more for each unit."""
    return (
        20
        + frame["size"]
        - 0.3 * (ads - 5 - 0.7 * frame.taste) ** 2
        + 0.5 * (ads - 5) * (frame.kind == "rare")
    )


def draw(rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"size": rng.normal(size=rows), "taste": rng.normal(size=rows)})
    frame["kind"] = rng.choice(["common", "NA", "rare"], rows, p=[0.55, 0.3, 0.15])
    frame["ads"] = 5 + 0.6 * frame["size"] + rng.normal(size=rows)
    frame["sales"] = mean(frame, frame.ads) + 0.5 * rng.normal(size=rows)
    return frame.assign(coin=rng.integers(2, size=rows)).set_axis([f"shop {n}" for n in range(rows)])


@pytest.fixture(scope="session")
def shops():
    return draw(1500, 0)


@pytest.fixture(scope="session")
def everyone():
    return draw(200_000, 1)


@pytest.fixture(scope="session")
def model(shops):
    return DoseResponse().fit(shops, **ROLES)
