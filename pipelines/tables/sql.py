"""A query against the database that the environment names. No message holds its password."""

import os
import re
from pathlib import Path
from urllib.parse import quote, quote_plus

import pandas as pd
from sqlalchemy import URL, NullPool, create_engine, make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from doselab.models.data.validation.cells import ROW
from doselab.models.data.validation.limits import check_size
from doselab.models.data.validation.names import Header
from doselab.models.errors import InputError
from doselab.pipelines.tables.request import URL_VARIABLE, ReadRequest, Table

_BATCH_ROWS = 10_000


def read_query(query: str, request: ReadRequest) -> Table:
    """The query is sent as written, and its transaction is rolled back."""
    if not re.match(r"(\s|\(|--[^\n]*\n|/\*.*?\*/)*(select|with)\b", query, re.IGNORECASE | re.DOTALL):
        raise InputError("A query starts with SELECT or WITH, as in 'sql:SELECT * FROM visits ORDER BY id'.")
    url = _database_url()
    try:
        with create_engine(url, poolclass=NullPool).connect() as connection:
            if url.get_backend_name() == "sqlite":  # its driver commits a write that starts with WITH
                connection.exec_driver_sql("PRAGMA query_only = ON")
            streaming = connection.execution_options(stream_results=True, no_parameters=True)
            result = streaming.exec_driver_sql(query)
            header = Header(result.keys())
            positions, parts, count = request.positions(header), [], 0
            for rows in result.partitions(_BATCH_ROWS):
                count += len(rows)
                check_size(count, len(positions))
                columns = list(zip(*rows, strict=True))
                parts.append(pd.DataFrame({at: _column(columns[at]) for at in positions}))
    except ImportError as error:
        raise InputError(f"The driver for {url.drivername} is missing: install {error.name}.") from None
    except SQLAlchemyError as error:
        cause = _without_secrets(str(getattr(error, "orig", None) or error).strip(), url)
        raise InputError(f"The query failed on the database in {URL_VARIABLE}: {cause}") from None
    if not parts:
        raise InputError("The query returned no rows.")
    frame = pd.concat(parts).set_axis([header.names[at] for at in positions], axis=1)
    return Table(frame.set_axis(pd.RangeIndex(1, count + 1, name=ROW)))


def _column(values: tuple[object, ...]) -> pd.Series:
    """Integers stay integers beside a NULL, so that long ids do not run together."""
    whole = pd.api.types.infer_dtype(values, skipna=True) == "integer"
    return pd.Series(pd.array(list(values)) if whole else values)


def _database_url() -> URL:
    if not os.environ.get(URL_VARIABLE):
        raise InputError(f"Set {URL_VARIABLE} to the database's URL, such as postgresql://user@host/name.")
    malformed = InputError(
        f"{URL_VARIABLE} is not a database URL such as postgresql://user:password@host/name. "
        "Write an @ in the password as %40."
    )
    try:
        url = make_url(os.environ[URL_VARIABLE])
    except (ArgumentError, ValueError):
        raise malformed from None
    # The tail of such a password would be taken for the host, looked up, and printed.
    if url.password and "@" in f"{url.host}{url.database}":
        raise malformed
    # SQLite would create the file that it cannot find.
    if (
        url.get_backend_name() == "sqlite"
        and "uri" not in url.query
        and not Path(url.database or "").is_file()
    ):
        raise InputError(f"There is no SQLite database at {url.database!r}, where {URL_VARIABLE} points.")
    return url.set(drivername="postgresql") if url.drivername == "postgres" else url


def _without_secrets(message: str, url: URL) -> str:
    hidden = re.compile("pass|pwd|secret|token|key|odbc", re.IGNORECASE)
    secrets = [
        value for key, values in url.normalized_query.items() if hidden.search(key) for value in values
    ]
    for secret in filter(None, [url.password, *secrets]):
        for spelling in (secret, quote(secret, safe=""), quote_plus(secret)):
            message = message.replace(spelling, "***")
    return message
