"""The model registry: versions made from fits, and aliases that remember where they were."""

import json
import os
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from getpass import getuser
from typing import Self

from mlflow.entities import LoggedModel, LoggedModelStatus
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException

from doselab.models.errors import InputError, unknown
from doselab.tracking.registry.served_model import find_model
from doselab.tracking.runs.queries import FitRun
from doselab.tracking.store.connection import connect, store_errors
from doselab.tracking.store.redaction import redact_message

ESTIMATOR_TAG = "doselab.estimator"
QUESTION_TAG = "doselab.question"


@dataclass(frozen=True, kw_only=True)
class Version:
    name: str
    number: int
    run_id: str
    tags: dict[str, str]

    @classmethod
    def of(cls, version: ModelVersion) -> Self:
        return cls(
            name=version.name, number=int(version.version), run_id=version.run_id or "", tags=version.tags
        )

    @property
    def estimator(self) -> str:
        return self.tags.get(ESTIMATOR_TAG, "unknown")

    @property
    def uri(self) -> str:
        return f"models:/{self.name}/{self.number}"

    @property
    def question(self) -> str | None:
        return self.tags.get(QUESTION_TAG)

    def reason(self, alias: str) -> str:
        return self.tags.get(f"doselab.{alias}.reason", "")

    def was_rolled_back(self, alias: str) -> bool:
        return self.tags.get(f"doselab.{alias}.rolled_back") == "true"

    def predecessors(self, alias: str) -> list[int]:
        """The versions that held `alias` before this one, latest last, less those rolled back."""
        return list(json.loads(self.tags.get(f"doselab.{alias}.predecessors", "[]")))


def check_model_name(name: str) -> None:
    """MLflow accepts names that its own `models:/` URIs then misread."""
    if not re.fullmatch(r"\w([\w .-]{0,200}\w)?", name):
        raise InputError(
            f"The model name {name!r} cannot be used. Start and end it with a letter or digit, "
            "and between them use those, spaces, '_', '-' and '.'."
        )


def check_alias(alias: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,200}", alias) or re.fullmatch(r"latest|v\d+", alias, re.I):
        raise InputError(
            f"The alias {alias!r} cannot be used. Take letters, digits, '_' and '-', "
            "but not 'latest' or a version such as 'v2'."
        )


def question(fit: FitRun) -> str:
    """What a caller of the served model relies on staying the same."""
    outcome, dose, exposure, horizons = (
        fit.params.get(f"data.{role}") for role in ("outcome", "dose", "exposure", "horizon")
    )
    measure = f" per {exposure!r}" if exposure else f" within {horizons}" if horizons else ""
    return f"{outcome!r}{measure} by {dose!r}"


def add_version(name: str, fit: FitRun) -> Version:
    """The version of `name` that holds this fit's model, made if there is none."""
    if existing := version_of(name, fit):
        return existing
    client, model = connect(), ready_model(fit.id)
    with store_errors():
        try:
            if _registered(name) is None:
                client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":  # another process came first
                raise
        tags = {ESTIMATOR_TAG: fit.estimator, QUESTION_TAG: question(fit), "doselab.data": fit.data_name}
        return Version.of(
            client.create_model_version(name, model.model_uri, fit.id, tags, model_id=model.model_id)
        )


def ready_model(run_id: str) -> LoggedModel:
    """The run's model, which is known to have its files."""
    client = connect()
    with store_errors():
        model = find_model(client, client.get_run(run_id))
        if (
            model
            and model.status == LoggedModelStatus.READY
            and client.list_logged_model_artifacts(model.model_id)
        ):
            return model
    raise InputError(
        f"The model of the run {run_id} is missing, or its files are. Restore them, or fit it again."
    )


def version_of(name: str, fit: FitRun) -> Version | None:
    return _latest(f"name = '{name}' AND run_id = '{fit.id}'")


def _latest(filter: str) -> Version | None:
    with store_errors():
        found = connect().search_model_versions(filter, max_results=1, order_by=["version_number DESC"])
    return Version.of(found[0]) if found else None


def find_version(name: str, number: int) -> Version | None:
    with store_errors():
        try:
            return Version.of(connect().get_model_version(name, str(number)))
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
    return None


def get_version(name: str, number: int | None) -> Version:
    """That version, or else the latest."""
    if (version := find_version(name, number) if number else _latest(f"name = '{name}'")) is None:
        require_model(name)
        raise InputError(f"The model {name!r} has no version {number or 'yet'}.")
    return version


def require_model(name: str) -> None:
    with store_errors():
        if _registered(name) is None:
            raise unknown("model", name, [model.name for model in connect().search_registered_models()])


def holder(name: str, alias: str) -> Version | None:
    """The version that `alias` points to."""
    with store_errors():
        model = _registered(name)
    return get_version(name, int(model.aliases[alias])) if model and alias in model.aliases else None


def move_alias(version: Version, alias: str, *, reason: str, predecessors: list[int]) -> None:
    """Point `alias` at `version`. The record comes first, so that no alias ever moves without one."""
    if version.question:  # a version registered by other means is its owner's affair
        ready_model(version.run_id)
    log_event(
        version, alias, reason, reason=reason, predecessors=json.dumps(predecessors), rolled_back="false"
    )
    with store_errors():
        connect().set_registered_model_alias(version.name, alias, str(version.number))


def log_event(version: Version, alias: str, event: str, **tags: str) -> None:
    """Add to the version's history of gaining and losing `alias`."""
    user = os.environ.get("MLFLOW_TRACKING_USERNAME") or getuser()
    entry = f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC, {user}: {event}"
    history = "\n".join(filter(None, [version.tags.get(f"doselab.{alias}.history"), entry]))
    with store_errors():
        for key, value in ({"history": history} | tags).items():
            connect().set_model_version_tag(
                version.name, str(version.number), f"doselab.{alias}.{key}", redact_message(value)
            )


def _registered(name: str) -> RegisteredModel | None:
    try:
        return connect().get_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
    return None
