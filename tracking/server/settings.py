"""What a tracking server may be asked to do, and how that is said to MLflow."""

from __future__ import annotations

import re
import socket
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING, Literal
from urllib.parse import urlsplit

from doselab.models.errors import InputError
from doselab.tracking.store.databases import is_sqlite

if TYPE_CHECKING:
    from sqlalchemy import URL

Permission = Literal["NO_PERMISSIONS", "READ", "EDIT"]

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")
_UVICORN = "--loop doselab.tracking.server.worker:event_loop --timeout-graceful-shutdown 10"
_WILDCARDS = {"0.0.0.0": "127.0.0.1", "::": "::1"}  # and the address at which each can be reached here


@dataclass(frozen=True, kw_only=True)
class ServerSettings:
    store: URL
    artifacts: str | None = None  # a folder, or s3://BUCKET/PREFIX
    host: str = "127.0.0.1"
    port: int = 5000
    urls: tuple[str, ...] = ()  # the addresses that users type, when they are not host:port
    auth: bool = False
    permission: Permission = "READ"  # what a user may do with what others made
    workers: int = 1

    def __post_init__(self) -> None:
        for url in self.urls:
            parts = urlsplit(url)
            if (
                parts.scheme not in ("http", "https")
                or not parts.hostname
                or "@" in url
                or parts.path.strip("/")
            ):
                raise InputError(
                    "--url takes a scheme, a host and at most a port, as in https://mlflow.example.org."
                )
        if self.is_public and not self.auth:
            raise InputError(
                "Without authentication the server stays on loopback, since anyone who reached it could read "
                "and delete every run. Add --auth, with MLFLOW_AUTH_ADMIN_PASSWORD set at the first start."
            )
        if self.artifacts and "://" in self.artifacts and not self.artifacts.startswith("s3://"):
            raise InputError("--artifacts takes a folder or s3://BUCKET/PREFIX.")
        if self.artifacts and self.artifacts.startswith("s3://") and "@" in urlsplit(self.artifacts).netloc:
            raise InputError(
                "Put the storage keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, not in --artifacts."
            )

    @property
    def is_public(self) -> bool:
        """Whether other machines reach it, directly or through a proxy."""
        hosts = [self.host, *(str(urlsplit(url).hostname) for url in self.urls)]
        return not all(map(_is_loopback, hosts))

    @property
    def proxies_artifacts(self) -> bool:
        """A client that opens the SQLite file cannot use proxied artifacts, so a personal server has none."""
        return self.is_public or bool(self.artifacts) or not is_sqlite(self.store)

    @property
    def artifact_root(self) -> str:
        if self.artifacts and self.artifacts.startswith("s3://"):
            return self.artifacts
        beside = Path(str(self.store.database)).parent if is_sqlite(self.store) else Path.cwd()
        default = beside / ("mlartifacts" if self.proxies_artifacts else "mlruns")
        return str(Path(self.artifacts or default).expanduser().resolve())

    @property
    def own_url(self) -> str:
        """Its address as seen from this machine."""
        return _url(_WILDCARDS.get(self.host, self.host), self.port)

    @property
    def public_urls(self) -> list[str]:
        host = socket.gethostname() if self.host in _WILDCARDS else self.host
        # A browser leaves the scheme's own port out of its Host and Origin.
        urls = [
            re.sub(r"^(https://.*):443$|^(http://.*):80$", r"\1\2", url.rstrip("/").lower())
            for url in self.urls
        ]
        return urls or [_url(host.lower(), self.port)]

    def arguments(self) -> list[str]:
        """Those of `mlflow server`. The store is left to the environment."""
        origins = sorted({*self.public_urls, self.own_url})
        hosts = [urlsplit(url).netloc for url in origins] + list(_LOOPBACK_NAMES)
        # Any port on loopback, for tunnels. These are glob patterns, in which "[[]" is a bracket.
        hosts += [f"{name.replace('[', '[[]')}:*" for name in _LOOPBACK_NAMES]
        if self.proxies_artifacts:
            artifacts = ["--serve-artifacts", "--artifacts-destination", self.artifact_root]
            artifacts += ["--default-artifact-root", "mlflow-artifacts:/"]
        else:
            artifacts = ["--no-serve-artifacts", "--default-artifact-root", self.artifact_root]
        return [
            *("--host", self.host, "--port", str(self.port), "--workers", str(self.workers)),
            *("--allowed-hosts", ",".join(hosts), "--cors-allowed-origins", ",".join(origins)),
            *("--uvicorn-opts", _UVICORN if self.auth else f"{_UVICORN} --log-level warning"),
            *(("--app-name", "basic-auth") if self.auth else ()),
            *artifacts,
        ]


def _is_loopback(host: str) -> bool:
    """Judged by its spelling: what another name resolves to can change."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
