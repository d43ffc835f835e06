"""The reader's SQL source against a real PostgreSQL."""

import numpy as np
import pytest
from sqlalchemy import NullPool, create_engine, make_url

from doselab.models.errors import InputError
from doselab.pipelines.tables import read_table
from tests.samples import sample_of

pytestmark = pytest.mark.slow


def test_a_query_on_postgresql(postgres, monkeypatch):
    url = postgres.create("visits")
    monkeypatch.setenv("DOSELAB_DATABASE_URL", url)
    with create_engine(url, poolclass=NullPool).begin() as connection:
        connection.exec_driver_sql(
            "CREATE TABLE visits AS SELECT n, NULLIF(mod(n, 7), 0) / 4.0 AS dose, mod(n, 3) = 0 AS cured,"
            " sin(n)::real AS age, md5(mod(n, 11)::text)::uuid AS ward FROM generate_series(1, 21000) n"
        )
    query = "sql:SELECT * FROM visits WHERE 'a:b' LIKE '%:b' ORDER BY n;"
    sample = sample_of(query, dose="Dose", outcome="cured", covariates=["age"], cluster="ward")
    assert (np.isnan(sample.dose).sum(), sample.cluster_count, sample.binary_outcome) == (3000, 11, True)
    assert sample.dose[:3].tolist() == [0.25, 0.5, 0.75]

    for write in (
        "WITH gone AS (DELETE FROM visits RETURNING n) TABLE gone",
        "SELECT 1; DELETE FROM visits; COMMIT",
    ):
        with pytest.raises(InputError, match="The query failed"):
            read_table(f"sql:{write}")
    monkeypatch.setenv("DOSELAB_DATABASE_URL", url.replace("postgresql:", "postgres:"))
    assert read_table("sql:SELECT count(*) FROM visits").iloc[0, 0] == 21000

    monkeypatch.setenv("DOSELAB_DATABASE_URL", make_url(url).set(password="hunter2").render_as_string(False))
    with pytest.raises(InputError, match="authentication failed") as caught:
        read_table(query)
    assert "hunter2" not in str(caught.value)
