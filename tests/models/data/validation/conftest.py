import numpy as np
import pandas as pd
import pytest

from doselab.models.errors import InputError
from tests.samples import sample_of

ROLES = {"dose": "t", "outcome": "y", "covariates": ["x"]}


@pytest.fixture
def frame():
    x, t, y = np.random.default_rng(0).normal(size=(3, 60))
    return pd.DataFrame({"t": t + x, "y": y + t, "x": x})


@pytest.fixture(scope="session")
def read():
    return lambda frame, **roles: sample_of(frame, **ROLES | roles)


@pytest.fixture(scope="session")
def refusal(read):
    def message(frame, **roles):
        with pytest.raises(InputError) as caught:
            read(frame, **roles)
        return str(caught.value)

    return message
