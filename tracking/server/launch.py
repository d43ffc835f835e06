"""MLflow's own tracking server, checked before it starts and run lean."""

import os
import re
import secrets
import socket
from collections.abc import Callable
from configparser import ConfigParser
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread
from urllib.parse import urlsplit

import requests
from mlflow.exceptions import MlflowException
from sqlalchemy import URL, inspect, text

from doselab.models.errors import DoselabError, InputError
from doselab.tracking.runs.views import VIEW_TAG, view_url
from doselab.tracking.server.settings import ServerSettings
from doselab.tracking.store.connection import connect, is_server, tracking_uri
from doselab.tracking.store.databases import connection, database_url, is_sqlite

STORE_VARIABLE = "MLFLOW_BACKEND_STORE_URI"
AUTH_CACHE_SECONDS = 60  # without it every request pays for a password hash

# The parts of MLflow that serve language models: a dozen processes, and downloads. The user's values win.
_LEAN = {
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_MODEL_CATALOG_URI": "",
}


def choose_store(argument: str | None) -> URL:
    """`argument`, else MLFLOW_BACKEND_STORE_URI, else the store that a fit started here would open."""
    if argument:
        if (url := database_url(argument, "--store")).password:
            raise InputError(
                f"Other users can read a command's arguments. Leave the password out of --store and set "
                f"PGPASSWORD, or put the whole address in {STORE_VARIABLE}."
            )
        return url
    if address := os.environ.get(STORE_VARIABLE):
        return database_url(address, STORE_VARIABLE)
    local = "sqlite:///mlflow.db" if is_server(tracking_uri()) else tracking_uri()
    return database_url(local, "MLFLOW_TRACKING_URI")


def serve(settings: ServerSettings, announce: Callable[[str], None]) -> None:
    """Run until stopped, and `announce` the link to the latest runs once the server answers.

    The server takes over this process: its environment and its signal handlers.
    """
    from mlflow.cli import cli

    _check_port(settings)
    _check_artifacts(settings)
    link = view_url(*_inspect_store(settings), settings.public_urls[0])
    address = _set_environment(settings)
    if not settings.proxies_artifacts:
        connect()  # creates a new store under the lock that fits take
    stopped = Event()
    Thread(target=_when_ready, args=(settings.own_url, stopped, lambda: announce(link)), daemon=True).start()
    try:
        with TemporaryDirectory() as folder:
            if settings.auth:
                _configure_auth(settings, address, Path(folder, "auth.ini"))
            cli.main(["server", *settings.arguments()], standalone_mode=False)
    except MlflowException as error:
        raise InputError(f"The server cannot start: {error.message}") from None
    finally:
        stopped.set()


def _check_port(settings: ServerSettings) -> None:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        socket.create_server((settings.host, settings.port), family=family).close()
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise InputError(
            f"Cannot listen on {settings.host}, port {settings.port}: {cause}. Try another --port or --host."
        ) from None


def _check_artifacts(settings: ServerSettings) -> None:
    """Otherwise the first user to finish a fit would be the one to find out."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    root = settings.artifact_root
    try:
        if root.startswith("s3://"):
            get_artifact_repository(root).list_artifacts()
        else:
            Path(root).mkdir(parents=True, exist_ok=True)
            TemporaryDirectory(dir=root).cleanup()
    except ImportError as error:
        raise InputError(f"S3 storage needs {error.name}: pip install 'doselab[team]'.") from None
    except Exception as error:  # boto's errors share no base class
        raise DoselabError(f"Cannot keep artifacts in {root}: {error}") from None


def _inspect_store(settings: ServerSettings) -> tuple[str, str | None]:
    """Check that the store suits this server, and return the experiment and the view of its latest fit."""
    with connection(settings.store) as database:
        if not inspect(database).has_table("experiments"):
            return "0", None
        active = "WHERE lifecycle_stage = 'active'"
        places = database.execute(text(f"SELECT name, artifact_location FROM experiments {active}")).all()
        runs = f"runs LEFT JOIN tags ON tags.run_uuid = runs.run_uuid AND key = '{VIEW_TAG}' {active}"
        query = f"SELECT experiment_id, value FROM {runs} ORDER BY value IS NULL, start_time DESC LIMIT 1"
        experiment, view = database.execute(text(query)).first() or (0, None)
    local = [(name, place) for name, place in places if urlsplit(place).scheme in ("", "file")]
    if settings.is_public and local:
        raise InputError(
            f"The experiment {local[0][0]!r} keeps its artifacts in {local[0][1]}, so a client on another "
            "machine would write them to its own disk, where nobody else finds them. Give the team a new "
            "store, such as --store sqlite:///team.db."
        )
    return str(experiment), view if re.fullmatch(
        r"[\w&=]+", view or ""
    ) else None  # others write to the store


def _set_environment(settings: ServerSettings) -> str:
    """Return the store's address. The driver gets the password apart, so MLflow cannot log or save it."""
    if not is_sqlite(settings.store) and settings.store.password:
        os.environ["PGPASSWORD"] = settings.store.password
    address = settings.store._replace(password=None).render_as_string()
    os.environ.update(_LEAN | dict(os.environ) | {STORE_VARIABLE: address, "MLFLOW_TRACKING_URI": address})
    return address


def _configure_auth(settings: ServerSettings, address: str, path: Path) -> None:
    """Accounts live in the store's own database, so that one backup holds both."""
    config = ConfigParser()
    config["mlflow"] = {
        "database_uri": address.replace("%", "%%"),
        "admin_username": "admin",
        "default_permission": settings.permission,
        "auth_cache_ttl_seconds": str(AUTH_CACHE_SECONDS),
    }
    with path.open("w") as file:
        config.write(file)
    os.environ.setdefault("MLFLOW_AUTH_CONFIG_PATH", str(path))
    # It signs only the sign-up form, so a new key at each start loses nothing.
    os.environ.setdefault("MLFLOW_FLASK_SERVER_SECRET_KEY", secrets.token_hex(32))


def _when_ready(url: str, stopped: Event, then: Callable[[], None]) -> None:
    with requests.Session() as session:
        session.trust_env = False  # a proxy cannot reach our loopback
        while not stopped.wait(0.2):
            with suppress(requests.RequestException):
                if session.get(f"{url}/health", timeout=5).ok:
                    then()
                    return
