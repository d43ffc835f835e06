"""Keeps a fit's Optuna studies in the database that DOSELAB_OPTUNA_STORAGE names."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from doselab.models.data.sample import Sample
from doselab.models.errors import DoselabError, InputError
from doselab.models.runtime import shared_studies
from doselab.models.settings import Settings
from doselab.tracking.runs.provenance import software
from doselab.tracking.store.databases import connect_arguments, connection, database_url, is_sqlite

if TYPE_CHECKING:
    from optuna.storages import RDBStorage
    from sqlalchemy import URL

VARIABLE = "DOSELAB_OPTUNA_STORAGE"
SCHEMA = "optuna"


@contextmanager
def shared_tuning(data: Sample, settings: Settings) -> Iterator[None]:
    """Searches inside the block resume, and are shared with other machines that run the same fit."""
    if not (address := os.environ.get(VARIABLE)):
        yield
        return
    from optuna.exceptions import StorageInternalError
    from sqlalchemy.exc import OperationalError

    url = database_url(address, VARIABLE)
    storage = _open(url)
    scope = shared_studies.digest(data, settings.model_dump(mode="json"), software())
    try:
        with shared_studies.sharing(shared_studies.SharedStudies(storage, scope)):
            yield
    except (OperationalError, StorageInternalError):
        raise DoselabError(
            f"Lost the Optuna storage at {url}. Its finished trials are kept: run the fit again to resume."
        ) from None
    finally:
        storage.engine.dispose()


def _open(url: URL) -> RDBStorage:
    """Processes that create the tables together crash, so they take turns."""
    from filelock import FileLock
    from optuna.storages import RDBStorage
    from sqlalchemy import inspect, text

    def storage(**arguments: str) -> RDBStorage:
        engine = {"connect_args": connect_arguments(url) | arguments, "pool_pre_ping": True}
        return RDBStorage(url.render_as_string(hide_password=False), engine)

    with connection(url) as database:
        if is_sqlite(url):
            if inspect(database).has_table("experiments"):
                raise InputError(
                    f"{VARIABLE} names MLflow's own file. Optuna needs another: sqlite:///optuna.db."
                )
            with FileLock(f"{url.database}.lock"):
                return storage()
        # The lock lasts as long as this connection.
        database.execute(text("SELECT pg_advisory_lock(hashtext('doselab optuna'))"))
        if not inspect(database).has_schema(SCHEMA):
            database.execute(text(f"CREATE SCHEMA {SCHEMA}"))
        database.commit()
        return storage(options=f"-csearch_path={SCHEMA}")
