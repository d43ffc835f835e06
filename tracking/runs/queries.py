"""Reading fits back from the store."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow.entities import Run

from doselab.models.errors import DoselabError, InputError
from doselab.models.estimands.curve import Curve
from doselab.tracking.runs.lifecycle import KIND_TAG
from doselab.tracking.store.connection import connect, experiment_id, store_errors

RECORD_FORMAT = 1
PAGE_SIZE = 1000
VERDICT_TAG, RANK_TAG = "doselab.verdict", "doselab.rank"
_FINISHED_FITS = f"tags.`{KIND_TAG}` = 'fit' AND attributes.status = 'FINISHED'"


@dataclass(frozen=True, kw_only=True)
class FitRun:
    """A finished fit, as far as its parameters, metrics and tags tell."""

    id: str
    name: str
    experiment_id: str
    started: int  # milliseconds since 1970
    params: dict[str, str]
    metrics: dict[str, float]
    tags: dict[str, str]

    @property
    def estimator(self) -> str:
        return self.params["fit.estimator"]

    @property
    def data_name(self) -> str:
        return self.params["data.name"]

    @property
    def data_digest(self) -> str:
        """Equal for runs on the same rows and roles."""
        return self.params["data.digest"]

    @property
    def adjusted_for(self) -> list[str]:
        """Its covariates and fixed effects. A list that MLflow's limit cut short gives its whole names."""
        lists = " ".join(self.params.get(f"data.{role}", "") for role in ("covariates", "fixed_effects"))
        return [json.loads(name) for name in re.findall(r'"(?:[^"\\]|\\.)*"(?=[,\]])', lists)]

    @property
    def scorer(self) -> str:
        return self.tags["doselab.scorer"]

    @property
    def block_losses(self) -> list[float]:
        return list(json.loads(self.tags["doselab.block_losses"]))

    @property
    def concerns(self) -> list[dict[str, Any]]:
        """Each has a `code`, a `message` and whether it is `blocking`."""
        return list(json.loads(self.tags["doselab.concerns"]))

    @property
    def settings(self) -> dict[str, str]:
        """The parameters that the user chose, as against those tuned or read off the data."""
        return {key: value for key, value in self.params.items() if key.startswith(("fit.", "options."))}


def find_fits(
    *, experiment: str | None = None, filter: str | None = None, run_ids: Sequence[str] = ()
) -> list[FitRun]:
    """The finished fits among `run_ids` and their children, or else those of an experiment. Newest first.

    `filter` is in MLflow's search syntax. Alone, it looks in every experiment.
    """
    client = connect()
    with store_errors():
        if run_ids:
            found = {run.info.run_id: run for run_id in run_ids for run in _fits_of(run_id)}
            return [_as_fit(run) for run in found.values()]
        if filter and experiment is None:
            experiment_ids = [each.experiment_id for each in client.search_experiments(max_results=50_000)]
        else:
            experiment_ids = [experiment_id(experiment, create=False)]
        return [_as_fit(run) for run in _search(experiment_ids, filter)]


def rivals_filter(digest: str, scorer: str) -> str:
    """The finished fits that are ranked together."""
    return f"{_FINISHED_FITS} AND params.`data.digest` = '{digest}' AND tags.`doselab.scorer` = '{scorer}'"


def rivals_of(run_id: str) -> list[FitRun]:
    """In its experiment, itself among them."""
    with store_errors():
        run = connect().get_run(run_id)
        query = rivals_filter(run.data.params["data.digest"], run.data.tags["doselab.scorer"])
        return [_as_fit(each) for each in _pages([run.info.experiment_id], query)]


def _fits_of(run_id: str) -> list[Run]:
    run = connect().get_run(run_id)
    if run.data.tags.get(KIND_TAG) != "fit":
        if children := list(_search([run.info.experiment_id], f"tags.`mlflow.parentRunId` = '{run_id}'")):
            return children
        raise InputError(f"The run {run_id} is not a doselab fit, and has no finished fit under it.")
    if run.info.status != "FINISHED" or run.info.lifecycle_stage != "active":
        state = run.info.status if run.info.lifecycle_stage == "active" else "deleted"
        raise InputError(f"The run {run_id} is {state}. Only a finished fit can be used.")
    return [run]


def _search(experiment_ids: list[str], filter: str | None) -> Iterator[Run]:
    return _pages(experiment_ids, f"{_FINISHED_FITS} AND {filter}" if filter else _FINISHED_FITS)


def _pages(experiment_ids: list[str], query: str) -> Iterator[Run]:
    token = None
    while True:
        page = connect().search_runs(experiment_ids, query, max_results=PAGE_SIZE, page_token=token)
        yield from page
        if not (token := page.token):
            return


def _as_fit(run: Run) -> FitRun:
    if (version := run.data.tags.get("doselab.format")) != str(RECORD_FORMAT):
        raise DoselabError(
            f"The run {run.info.run_id} has record format {version}; "
            f"this doselab reads {RECORD_FORMAT}. Upgrade it."
        )
    return FitRun(
        id=run.info.run_id,
        name=run.info.run_name,
        experiment_id=run.info.experiment_id,
        started=run.info.start_time,
        params=run.data.params,
        metrics=run.data.metrics,
        tags=run.data.tags,
    )


def load_curve(run_id: str) -> Curve:
    if (content := read_artifact(run_id, "curve.json")) is None:
        raise DoselabError(f"The run {run_id} has lost its curve.json.")
    try:
        return Curve.from_state(json.loads(content))
    except (ValueError, LookupError, TypeError) as error:
        raise DoselabError(f"The curve of the run {run_id} cannot be read: {error}") from None


def read_artifact(run_id: str, name: str) -> bytes | None:
    """A file at the top of the run's artifacts, if it has one."""
    with TemporaryDirectory() as folder, store_errors():
        if name not in [each.path for each in connect().list_artifacts(run_id)]:
            return None
        return Path(connect().download_artifacts(run_id, name, folder)).read_bytes()
