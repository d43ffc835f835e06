"""A run as it is to be logged, and the one path by which it reaches the store."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from json import dumps
from math import isfinite
from pathlib import Path
from time import time
from typing import Any

from mlflow.entities import Dataset, DatasetInput, Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from doselab.models.errors import DoselabError
from doselab.tracking.store.connection import connect, store_errors
from doselab.tracking.store.redaction import redact, redact_message

CAUSE_TAG = "doselab.cause"
LONGEST_VALUE = 6000  # MLflow cuts parameters at 6,000 characters and tags at 8,000


def now() -> int:
    return round(time() * 1000)


@dataclass(kw_only=True)
class Draft:
    """Plain values, so that it can wait on disk. Sending it twice leaves one copy of everything."""

    id: str
    name: str
    status: str = "RUNNING"
    started: int = field(default_factory=now)  # also every metric's timestamp, which makes a resend harmless
    ended: int | None = None
    params: dict[str, str] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    series: dict[str, list[float]] = field(default_factory=dict)  # metrics with a value per step
    dataset: dict[str, str] | None = None
    has_model: bool = False  # made from the stored fit among its files

    def log(
        self,
        *,
        params: Mapping[str, Any] | None = None,
        tags: Mapping[str, Any] | None = None,
        metrics: Mapping[str, float] | None = None,
        series: Mapping[str, Sequence[float]] | None = None,
    ) -> None:
        """Add values. Nested parameters get dotted keys."""
        self.params |= {_key(key): as_text(value) for key, value in flatten(params or {}).items()}
        self.tags |= {key: as_text(value) for key, value in (tags or {}).items()}
        self.metrics |= {_key(key): float(value) for key, value in (metrics or {}).items()}
        self.series |= {_key(key): list(map(float, values)) for key, values in (series or {}).items()}

    def describe(self, markdown: str) -> None:
        """What the run's page leads with."""
        self.log(tags={"mlflow.note.content": markdown})

    def send_values(self) -> None:
        stepped = {key: [value] for key, value in self.metrics.items()} | self.series
        metrics = [
            Metric(key, value, self.started, step)
            for key, values in stepped.items()
            for step, value in enumerate(values)
            if isfinite(value)  # MLflow would sort a NaN as zero, and an infinity as a number
        ]
        params = [Param(key, value) for key, value in self.params.items()]
        tags = [RunTag(key, value) for key, value in self.tags.items()]
        with store_errors():
            connect().log_batch(self.id, metrics, params, tags, synchronous=True)

    def send(self, files: Path) -> None:
        """Log everything, and end the run last, so that a finished run is a whole one."""
        client = connect()
        self.send_values()
        with store_errors():
            if self.dataset:
                self._send_dataset(DatasetInput(Dataset(**self.dataset)))
            if files.is_dir() and any(files.iterdir()):
                client.log_artifacts(self.id, str(files))
            if self.has_model:
                self._send_model(files)
            client.set_terminated(self.id, self.status, self.ended)

    def _send_dataset(self, dataset: DatasetInput) -> None:
        try:
            connect().log_inputs(self.id, [dataset])
        except MlflowException:
            # Fits that start together race to insert the same dataset. The loser now finds it there.
            connect().log_inputs(self.id, [dataset])

    def _send_model(self, files: Path) -> None:
        from doselab.models.rows.storage import Stored
        from doselab.tracking.registry.served_model import log_model

        log_model(connect(), self.id, Stored.read(files), self.metrics, self.started)


def status_and_cause(error: BaseException) -> tuple[str, str]:
    """The status and the cause of a run that `error` stopped."""
    if isinstance(error, KeyboardInterrupt):
        return "KILLED", str(error) or "Ctrl-C"
    message = error.shareable if isinstance(error, DoselabError) else error
    return "FAILED", redact_message(f"{type(error).__name__}: {message}")


def abandon(run_id: str, error: BaseException) -> None:
    """End a run at once, with nothing but its cause."""
    status, cause = status_and_cause(error)
    with store_errors():
        connect().set_tag(run_id, CAUSE_TAG, as_text(cause))
        connect().set_terminated(run_id, status)


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


def _key(key: str) -> str:
    """MLflow refuses a whole batch for one odd key."""
    return re.sub(r"[^\w.\- ]", "_", key)[:250]


def as_text(value: Any) -> str:
    """Text as it is and the rest as JSON, without passwords and short enough for MLflow."""
    plain = value if isinstance(value, str) else dumps(value, ensure_ascii=False, default=_plain)
    text = redact(plain)
    return text if len(text) <= LONGEST_VALUE else text[: LONGEST_VALUE - 3] + "..."


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
