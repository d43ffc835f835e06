import numpy as np
import pandas as pd
import pytest

from doselab.models.errors import InputError
from tests.samples import sample_of

ROLES = {"dose": "dose", "outcome": "gain", "covariates": ["größe", "city"]}


@pytest.fixture
def frame():
    dose, gain, size = np.random.default_rng(0).normal(size=(3, 40)).round(2)
    city = ["Köln", "Zürich; CH", 'Bar "le" Duc, FR', "Málaga"] * 10
    return pd.DataFrame({"id": range(40), "dose": dose, "gain": gain, "größe": size, "city": city})


@pytest.fixture(scope="session")
def load():
    return lambda source, **roles: sample_of(source, **ROLES | roles)


@pytest.fixture(scope="session")
def refusal(load):
    def message(source, **roles):
        with pytest.raises(InputError) as caught:
            load(source, **roles)
        return str(caught.value)

    return message


@pytest.fixture
def assert_reads_as_frame(frame, load):
    def check(source, **roles):
        sample = load(source, **roles)
        numbers = np.column_stack([sample.dose, sample.outcome, sample.covariates[:, 0]])
        assert numbers.tolist() == frame[["dose", "gain", "größe"]].to_numpy().tolist()
        assert [sample.columns[1].levels[int(code)] for code in sample.covariates[:, 1]] == list(frame.city)
        assert sample.dropped_rows == 0

    return check
