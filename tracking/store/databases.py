"""The SQL databases that hold a server's runs and shared Optuna studies."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from doselab.models.errors import DoselabError, InputError

if TYPE_CHECKING:
    from sqlalchemy import URL, Connection

_EXAMPLES = "sqlite:///FILE or postgresql://USER@HOST/DATABASE"


def database_url(text: str, source: str) -> URL:
    """The database that `source` names, with a SQLite file's path made absolute."""
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    # The messages leave the text out, since a mistyped address still holds its password.
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise InputError(f"{source} is not a database address. Write {_EXAMPLES}.") from None
    if "@" in f"{url.host}" or (url.host and "@" in f"{url.database}"):
        raise InputError(f"{source} has an unescaped '@' or '/' in its password. Write them as %40 and %2F.")
    if "password" in url.query:
        url = url.set(password=url.normalized_query["password"][0]).difference_update_query(["password"])
    if url.drivername == "postgres":
        url = url.set(drivername="postgresql")
    if is_sqlite(url) and url.database not in (None, "", ":memory:"):
        return url.set(database=str(Path(str(url.database)).expanduser().resolve()))
    if url.get_backend_name() != "postgresql":
        raise InputError(f"{source} must be {_EXAMPLES}.")
    return url


def is_sqlite(url: URL) -> bool:
    return url.get_backend_name() == "sqlite"


def connect_arguments(url: URL) -> dict[str, Any]:
    """Wait for a busy SQLite file, but not for a PostgreSQL host that does not answer."""
    return {"timeout": 60} if is_sqlite(url) else {"connect_timeout": 5}


@contextmanager
def connection(url: URL) -> Iterator[Connection]:
    """One connection, whose failures name the database and the cause."""
    from sqlalchemy import NullPool, create_engine
    from sqlalchemy.exc import DBAPIError

    try:
        engine = create_engine(url, poolclass=NullPool, connect_args=connect_arguments(url))
    except ImportError as error:
        raise InputError(f"PostgreSQL needs {error.name}: pip install 'doselab[team]'.") from None
    try:
        with engine.connect() as opened:
            yield opened
    except DBAPIError as error:
        cause = str(error.orig).partition("\n")[0]
        raise DoselabError(f"Cannot use the database {url}: {cause}") from None
