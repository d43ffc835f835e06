import sqlite3
import traceback
from contextlib import closing

import pytest
from sqlalchemy import make_url

from doselab.models.errors import InputError
from doselab.pipelines.tables import read_table
from doselab.pipelines.tables.sql import _without_secrets


@pytest.fixture
def database(frame, tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "trial.db")) as connection:
        frame.to_sql("visits", connection, index=False)
    monkeypatch.setenv("DOSELAB_DATABASE_URL", f"sqlite:///{tmp_path / 'trial.db'}")
    return tmp_path / "trial.db"


def test_a_query_is_sent_as_written(database, assert_reads_as_frame):
    assert_reads_as_frame("sql: -- all\nSELECT * FROM visits WHERE city NOT LIKE '%:x?' ORDER BY id;")


def test_long_ids_beside_a_null_stay_exact(database):
    table = read_table(f"sql:SELECT NULLIF(id, 0) + {2**62} AS id FROM visits")
    assert table.id.nunique() == 39


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT * FROM visit", "no such table: visit"),
        ("SELECT * FROM visits WHERE id < 0", "no rows"),
        ("SELECT *, dose FROM visits", "Duplicate column name 'dose'"),
        ("DROP TABLE visits", "starts with SELECT"),
        ("WITH a AS (SELECT 1) DELETE FROM visits", "The query failed"),
    ],
)
def test_a_bad_query_is_refused_and_changes_nothing(database, refusal, query, expected):
    assert expected in refusal(f"sql:{query}")
    assert len(read_table("sql:SELECT id FROM visits")) == 40


def test_the_database_must_be_named_and_exist(database, refusal, monkeypatch):
    database.unlink()
    assert "no SQLite database" in refusal("sql:SELECT 1") and not database.exists()
    monkeypatch.delenv("DOSELAB_DATABASE_URL")
    assert "Set DOSELAB_DATABASE_URL" in refusal("sql:SELECT 1")


@pytest.mark.parametrize(
    "url",
    [
        "postgresql+psycopg://me:hunter2@/db?host={folder}",
        "postgresql+psycopg://me@/db?host={folder}&password=hunter2",
        "nosuchdriver://me:hunter2@/db",
        "nosuchdriver://me:a@hunter2@host/db",
        "nosuchdriver://me:hunter2/db",
        "me hunter2",
    ],
)
def test_no_message_holds_the_password(tmp_path, monkeypatch, url):
    url = url.format(folder=tmp_path)
    monkeypatch.setenv("DOSELAB_DATABASE_URL", url)
    for source in ("sql:SELECT 1", url) if "://" in url else ("sql:SELECT 1",):
        with pytest.raises(InputError) as caught:
            read_table(source)
        assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_a_driver_that_quotes_the_password_is_silenced():
    url = make_url("driver://me:a%2Fb@host/db?token=xyz")
    assert _without_secrets("bad a/b, a%2Fb or xyz", url) == "bad ***, *** or ***"
