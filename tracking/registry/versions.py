"""The model registry: versions made from fits, and aliases that remember where they were."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from getpass import getuser
from typing import Self

from mlflow.entities import LoggedModel, LoggedModelStatus
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException

from doselab.models.errors import InputError, unknown
from doselab.tracking.registry.served_model import find_model
from doselab.tracking.runs.queries import FitRun, find_fits
from doselab.tracking.store.connection import connect, if_visible, registry_uri, store_errors, tracking_uri
from doselab.tracking.store.redaction import redact_message

ESTIMATOR_TAG = "doselab.estimator"
QUESTION_TAG = "doselab.question"
LONGEST_TEXT = 5000  # of a description


@dataclass(frozen=True, kw_only=True)
class Version:
    name: str
    number: int
    run_id: str
    tags: dict[str, str]

    @classmethod
    def of(cls, version: ModelVersion) -> Self:
        return cls(name=version.name, number=int(version.version), run_id=_run_id(version), tags=version.tags)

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
    model = ready_model(fit.id)
    ensure_model(name)
    tags = {ESTIMATOR_TAG: fit.estimator, QUESTION_TAG: question(fit), "doselab.data": fit.data_name}
    # A registry apart from the tracking store cannot look a logged model up.
    is_apart = registry_uri() != tracking_uri()
    source, model_id = (model.artifact_location, None) if is_apart else (model.model_uri, model.model_id)
    with store_errors():
        return Version.of(connect().create_model_version(name, source, fit.id, tags, model_id=model_id))


def ensure_model(name: str) -> None:
    with store_errors():
        try:
            if _registered(name) is None:
                connect().create_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":  # another process came first
                raise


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
    numbers = [int(each.version) for each in _search(name) if _run_id(each) == fit.id]
    return find_version(name, max(numbers)) if numbers else None


def all_versions(name: str) -> list[Version]:
    """Oldest first."""
    require_model(name)
    return sorted(map(Version.of, _search(name)), key=lambda version: version.number)


def _search(name: str) -> Iterator[ModelVersion]:
    """By the name alone and in no order, which is all that Unity Catalog allows."""
    search, token = partial(connect().search_model_versions, f"name = '{name}'", max_results=1000), None
    while page := if_visible(partial(search, page_token=token)):
        yield from page
        if not (token := page.token):
            return


def _run_id(version: ModelVersion) -> str:
    """A version registered in the UI names only its logged model."""
    model_id = re.fullmatch(r"models:/(m-\w+)", version.source or "")
    if version.run_id or not model_id:
        return str(version.run_id or "")
    model = if_visible(lambda: connect().get_logged_model(model_id[1]))
    return (model.source_run_id if model else None) or ""


def fit_of(version: Version) -> FitRun:
    if not version.run_id:
        raise InputError(f"Version {version.number} of {version.name!r} does not come from a doselab fit.")
    return find_fits(run_ids=[version.run_id])[0]


def find_version(name: str, number: int) -> Version | None:
    found = if_visible(lambda: connect().get_model_version(name, str(number)))
    return Version.of(found) if found else None


def get_version(name: str, number: int | None) -> Version:
    """That version, or else the latest."""
    number = number or max((int(each.version) for each in _search(name)), default=None)
    if (version := find_version(name, number) if number else None) is None:
        require_model(name)
        raise InputError(f"The model {name!r} has no version {number or 'yet'}.")
    return version


def require_model(name: str) -> None:
    with store_errors():
        if _registered(name) is None:
            raise unknown("model", name, [model.name for model in connect().search_registered_models()])


def holder(name: str, alias: str) -> Version | None:
    """The version that `alias` points to."""
    return get_version(name, number) if (number := aliases(name).get(alias)) else None


def required_holder(name: str, alias: str) -> Version:
    if (version := holder(name, alias)) is None:
        require_model(name)
        raise InputError(f"No version of {name!r} has the alias {alias!r}.")
    return version


def aliases(name: str) -> dict[str, int]:
    model = _registered(name)
    return {alias: int(number) for alias, number in model.aliases.items()} if model else {}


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


def describe(version: Version, markdown: str) -> None:
    with store_errors():
        connect().update_model_version(
            version.name, str(version.number), redact_message(markdown)[:LONGEST_TEXT]
        )


def _registered(name: str) -> RegisteredModel | None:
    return if_visible(lambda: connect().get_registered_model(name))
