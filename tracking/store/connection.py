"""The tracking store: where it is, opening it safely, and what its failures mean."""

import os
import re
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager
from functools import cache
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from threading import Thread
from typing import TypeVar
from urllib.parse import unquote
from uuid import uuid4
from warnings import catch_warnings

import mlflow
from filelock import BaseFileLock, FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.utils.file_utils import path_to_local_sqlite_uri
from requests import RequestException
from sqlalchemy import NullPool, create_engine, make_url
from sqlalchemy.exc import SQLAlchemyError

from doselab.models.errors import DoselabError, InputError, unknown
from doselab.tracking.store.redaction import redact, redact_message

DEFAULT_EXPERIMENT = "Default"
ANSWER_SECONDS = 5.0
# For doselab's own requests alone, and not for its host program's. A value that the user has set wins.
_CLIENT_SETTINGS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",  # the default waits minutes for a lost server
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # the URL may hold a password
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}

Found = TypeVar("Found")


class StoreError(DoselabError):
    """The tracking store failed, or refused a request."""


class Denied(InputError):
    """The account may not do that."""


class Unreachable(StoreError):
    """The tracking store does not answer."""


def tracking_uri() -> str:
    """`MLFLOW_TRACKING_URI`, else `mlflow.db` in the working directory. It may hold a password."""
    # Beside an older MLflow's ./mlruns, MLflow's own default is that folder, which it then refuses.
    uri = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else "sqlite:///mlflow.db"
    # A relative file would follow the working directory, and would not say where kept runs belong.
    if relative := re.fullmatch(r"sqlite:///([^/:?][^:?]*)", uri):
        return str(path_to_local_sqlite_uri(Path(unquote(relative[1])).absolute()))
    return uri


def registry_uri() -> str:
    """`MLFLOW_REGISTRY_URI`, else the tracking store's own."""
    uri = mlflow.get_registry_uri()
    return tracking_uri() if uri == mlflow.get_tracking_uri() else uri


def store_address() -> str:
    """The store's URI without its credentials, fit to show and to keep."""
    return re.sub(r"://[^/]*@", "://", redact(tracking_uri()))


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def connect() -> MlflowClient:
    """A client of the store, which is known to answer and is created if new."""
    return _open(tracking_uri(), registry_uri())


@cache
def _open(uri: str, registry: str) -> MlflowClient:
    with store_errors():
        if is_server(uri):
            client = MlflowClient(uri, registry)
            _within_deadline(lambda: client.search_experiments(max_results=1))
            return client
        if uri.startswith(("postgresql", "mysql", "mssql")):
            # MLflow itself would retry a database that is down for minutes.
            _within_deadline(lambda: create_engine(uri, poolclass=NullPool).connect().close())
        if uri.startswith("sqlite:///"):
            return _open_file(uri, registry)
        with _creation_lock(redact(uri)):
            return MlflowClient(uri, registry)


def _open_file(uri: str, registry: str) -> MlflowClient:
    path = Path(make_url(uri).database or "").resolve()
    try:
        with _creation_lock(str(path)):
            if not path.exists() and path.name != ":memory:":
                _create_file(path)
            # MLflow itself would retry a file that it cannot open for minutes.
            create_engine(uri, poolclass=NullPool).connect().close()
            return MlflowClient(uri, registry)
    except (OSError, sqlite3.Error) as error:
        raise StoreError(
            f"Cannot create the tracking store {path}: {error}. Free some room, or set MLFLOW_TRACKING_URI."
        ) from None


def _create_file(path: Path) -> None:
    """Whole or not at all: MLflow's migrations, if interrupted, leave a file that it can never open again.

    They run in memory, which also spares hundreds of waits for the disk.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    name = f"file:{uuid4().hex}?mode=memory&cache=shared"
    with closing(sqlite3.connect(name, uri=True)) as memory:
        with catch_warnings(action="ignore"):  # SQLAlchemy remarks on its choice of pool
            MlflowClient(f"sqlite:///{name}&uri=true")
        with TemporaryDirectory(dir=path.parent, prefix=".new-store-") as folder:
            with closing(sqlite3.connect(whole := Path(folder, path.name))) as file:
                memory.backup(file)
            whole.replace(path)


def _creation_lock(store: str) -> BaseFileLock:
    """Processes that create the tables together crash. The lock is per user, since /tmp is shared."""
    name = sha256(f"{Path.home()} {store}".encode()).hexdigest()[:16]
    return FileLock(Path(gettempdir(), f"doselab-{name}.lock"))


def _within_deadline(request: Callable[[], object]) -> None:
    answer: Future[object] = Future()

    def ask() -> None:
        try:
            answer.set_result(request())
        except Exception as error:
            answer.set_exception(error)

    Thread(target=ask, daemon=True).start()
    answer.result(ANSWER_SECONDS)


@contextmanager
def store_errors() -> Iterator[None]:
    """Turn a failure of the store into an error that names its cause and no password."""
    settings = _CLIENT_SETTINGS | {"MLFLOW_TRACKING_URI": tracking_uri()}  # MLflow makes clients of its own
    unset = {name: value for name, value in settings.items() if name not in os.environ}
    os.environ.update(unset)
    try:
        yield
    except (MlflowException, SQLAlchemyError, RequestException, TimeoutError) as error:
        raise _explain(error) from None
    finally:
        for name in unset:
            os.environ.pop(name, None)


def if_visible(fetch: Callable[[], Found]) -> Found | None:
    """None for what does not exist. With accounts, MLflow answers 403 for that too."""
    with store_errors():
        try:
            return fetch()
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST" or _is_denial(error):
                return None
            raise


def _is_denial(error: Exception) -> bool:
    return getattr(error, "error_code", None) == "PERMISSION_DENIED" or "error code 403" in str(error)


def _explain(error: Exception) -> DoselabError:
    store, detail = store_address(), redact_message(str(error)).strip()
    code = getattr(error, "error_code", None)
    if code == "UNAUTHENTICATED" or re.search(r"error code 401|authentication failed", detail):
        where = "MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD" if is_server(store) else "its URI"
        return InputError(f"The tracking store at {store} refused the credentials. Check {where}.")
    if full := re.search(r"database or disk is full|No space left on device|readonly database", detail):
        remedy = "Make it and its folder writable" if "readonly" in full[0] else "Free some room there"
        return StoreError(
            f"Cannot write to the tracking store at {store}: {full[0]}. {remedy}, or set MLFLOW_TRACKING_URI."
        )
    if _is_denial(error):
        return Denied(f"The tracking store at {store} denied permission: {detail}")
    if code in ("INVALID_PARAMETER_VALUE", "RESOURCE_DOES_NOT_EXIST"):
        return InputError(detail)
    if isinstance(error, TimeoutError) or re.search(r"Max retries|timeout|[Cc]onnection", detail):
        reason = re.search(r"\[Errno -?\d+\] ([\w ]+)|(Connection refused|certificate verify failed)", detail)
        cause = (reason[1] or reason[2]) if reason else detail or f"no answer in {ANSWER_SECONDS:g} s"
        return Unreachable(
            f"Cannot reach the tracking store at {store} ({cause}). "
            "Check that it is running, and MLFLOW_TRACKING_URI."
        )
    return StoreError(f"The tracking store at {store} failed: {detail}")


def experiment_id(name: str | None = None, *, create: bool = True) -> str:
    """That experiment's id. With no name, MLflow's environment variables choose, else "Default"."""
    if name is None and (chosen := os.environ.get("MLFLOW_EXPERIMENT_ID")):
        return chosen
    name = name or os.environ.get("MLFLOW_EXPERIMENT_NAME") or DEFAULT_EXPERIMENT
    client = connect()
    with store_errors():
        if (experiment := if_visible(lambda: client.get_experiment_by_name(name))) is None:
            if not create:
                raise unknown("experiment", name, [each.name for each in client.search_experiments()])
            try:
                return client.create_experiment(name)
            except MlflowException:
                # Another process may have made it first.
                if (experiment := client.get_experiment_by_name(name)) is None:
                    raise
    if experiment.lifecycle_stage == "deleted":
        raise InputError(f"The experiment {name!r} is deleted. Restore it, or name another.")
    return str(experiment.experiment_id)


def runs_url(experiment: str, server: str | None = None) -> str:
    """The link to an experiment's runs, on `server` or else wherever this store is, or would be, served."""
    root = server or (store_address() if is_server(tracking_uri()) else "http://127.0.0.1:5000")
    return f"{root.rstrip('/')}/#/experiments/{experiment}/runs?workflowType=machine_learning"
