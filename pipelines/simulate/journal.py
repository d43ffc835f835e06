"""A study's finished replicates. Each is committed whole, so a kill loses only those under way."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from doselab.models.errors import DoselabError, InputError
from doselab.pipelines.simulate.replicate import Record, Task
from doselab.tracking.store.redaction import redact_message

_TABLE = """CREATE TABLE IF NOT EXISTS records (
    scenario TEXT, estimator TEXT, replicate INTEGER, failed INTEGER, record TEXT,
    PRIMARY KEY (scenario, estimator, replicate))"""


class Journal:
    """Reads see the first `replicates` replicates, in order, so sums never depend on who finished when."""

    def __init__(self, database: sqlite3.Connection, replicates: int) -> None:
        self._database, self._replicates = database, replicates
        database.execute(_TABLE)

    def add(self, records: Sequence[Record]) -> None:
        """A second try replaces a failure, and never a result."""
        rows = [
            (each.scenario, each.estimator, each.replicate, bool(each.error), as_json(each))
            for each in records
        ]
        with self._database:
            self._database.executemany(
                "INSERT INTO records VALUES (?, ?, ?, ?, ?) "
                "ON CONFLICT DO UPDATE SET failed = excluded.failed, record = excluded.record WHERE failed",
                rows,
            )

    def finished(self) -> set[Task]:
        """The replicates in which no estimator failed."""
        query = (
            "SELECT scenario, replicate FROM records WHERE replicate < ? GROUP BY 1, 2 HAVING NOT max(failed)"
        )
        return set(self._database.execute(query, [self._replicates]))

    def records(self, scenario: str, estimator: str) -> Iterator[Record]:
        query = """SELECT record FROM records
            WHERE scenario = ? AND estimator = ? AND replicate < ? ORDER BY replicate"""
        for (text,) in self._database.execute(query, [scenario, estimator, self._replicates]):
            yield Record(**json.loads(text))


def as_json(record: Record) -> str:
    if record.error:
        record = replace(
            record, error=redact_message(record.error), traceback=redact_message(record.traceback)
        )
    return json.dumps(
        vars(record), default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value)
    )


@contextmanager
def open_journal(name: str, replicates: int) -> Iterator[Journal]:
    """The journal of that name in the user's cache folder, for one process at a time."""
    path = user_cache_path("doselab") / "studies" / f"{name}.db"
    lock = FileLock(path.with_suffix(".lock"), blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError("This study is already running on this machine. Wait for it, or stop it.") from None
    except OSError as error:
        raise InputError(f"Cannot save replicates in {path.parent}: {error}. Set XDG_CACHE_HOME.") from None
    try:
        with closing(sqlite3.connect(path)) as database:
            yield Journal(database, replicates)
    except (sqlite3.Error, json.JSONDecodeError) as error:
        remedy = "Free some room there. If the file is damaged, delete it, and they are computed again."
        raise DoselabError(f"Cannot use the saved replicates in {path}: {error}. {remedy}") from None
    finally:
        lock.release()
