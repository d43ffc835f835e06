"""The life of a run: created or adopted, filled on disk, then sent with the status it ended in."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from traceback import format_exception

import mlflow
from mlflow.entities import Run

from doselab.models.errors import DoselabError
from doselab.models.runtime.signals import signals_raising
from doselab.tracking import ADOPTED_VARIABLE
from doselab.tracking.runs.drafts import CAUSE_TAG, Draft, abandon, now, status_and_cause
from doselab.tracking.runs.pending import PendingRuns
from doselab.tracking.runs.provenance import code_tags
from doselab.tracking.store.connection import connect, experiment_id, if_visible, store_errors
from doselab.tracking.store.redaction import redact_message

KIND_TAG = "doselab.kind"


@dataclass(frozen=True)
class ActiveRun:
    """A run under way. What `draft` and the folder `files` hold is sent when the outermost run ends."""

    draft: Draft
    experiment_id: str
    pending: PendingRuns

    @property
    def id(self) -> str:
        return self.draft.id

    @property
    def files(self) -> Path:
        return self.pending.files(self.draft)

    def child(self, name: str, *, kind: str, resume: str | None = None) -> "ActiveRun":
        """A run under this one, which ends with it. `resume` is the id of one made earlier."""
        tags = {KIND_TAG: kind, "mlflow.parentRunId": self.id}
        return _begin(self.pending, name, self.experiment_id, tags, resume)

    def rename(self, name: str) -> None:
        self.draft.name = name
        self.draft.log(tags={"mlflow.runName": name})

    def finish(self) -> None:
        """Mark the run as whole, so that a later failure elsewhere does not count against it."""
        self.draft.status = "FINISHED"


def launched_run_id() -> str | None:
    """The run that `mlflow run` made for this process, through doselab's own MLproject."""
    return os.environ.get(ADOPTED_VARIABLE) or None


def surrounding_run() -> Run | None:
    """The user's own run: that of their `start_run`, or one inherited through MLFLOW_RUN_ID."""
    active = mlflow.active_run()
    run_id = active.info.run_id if active else os.environ.get("MLFLOW_RUN_ID")
    run = if_visible(lambda: connect().get_run(run_id)) if run_id else None
    return run if run and run.info.lifecycle_stage == "active" else None


def experiment_of(existing: str | None, named: str | None) -> str:
    """That of the run to continue, else the one named, else that of the surrounding run, else the default."""
    with store_errors():
        run = connect().get_run(existing) if existing else None if named else surrounding_run()
    return str(run.info.experiment_id) if run else experiment_id(named)


def end_launched_run(error: BaseException) -> None:
    """Give the run of `mlflow run` its cause when the command failed before adopting it."""
    with suppress(DoselabError), store_errors():
        if (run_id := launched_run_id()) and connect().get_run(run_id).info.status == "RUNNING":
            abandon(run_id, error)


@contextmanager
def tracked_run(
    name: str, *, kind: str, experiment: str | None = None, resume: str | None = None, adopt: bool = True
) -> Iterator[ActiveRun]:
    """A run that ends, with its children, as FINISHED, or as KILLED or FAILED with the cause.

    It continues the run `resume`, else adopts that of `mlflow run`, whose experiment then stands.
    Inside any other run it is nested, and by default in that run's experiment.
    If the store is lost meanwhile, everything is kept on disk for `doselab upload`.
    """
    existing = resume or (launched_run_id() if adopt else None)
    client, parent = connect(), None if existing else surrounding_run()
    tags = {KIND_TAG: kind} | ({"mlflow.parentRunId": parent.info.run_id} if parent else {})
    with store_errors():
        target = client.get_experiment(experiment_of(existing, experiment))
        pending = PendingRuns.create(target.name)
    with signals_raising():
        try:
            yield _begin(pending, name, target.experiment_id, tags, existing)
        except BaseException as error:
            _end(pending, error)
            try:
                pending.deliver()
            except DoselabError as undelivered:
                error.add_note(str(undelivered))
            raise
        _end(pending, None)
        pending.deliver()


def _begin(
    pending: PendingRuns, name: str, experiment: str, tags: dict[str, str], existing: str | None
) -> ActiveRun:
    client, tags = connect(), code_tags() | tags
    with store_errors():
        if existing is None:
            run = client.create_run(experiment, tags=tags, run_name=name)
        else:
            run = client.get_run(existing)
            client.update_run(existing, status="RUNNING")
            # What `mlflow run` knows of the source and the user stands.
            tags |= {
                key: run.data.tags[key] for key in tags if key.startswith("mlflow.") and key in run.data.tags
            }
            if CAUSE_TAG in run.data.tags:
                client.delete_tag(existing, CAUSE_TAG)
    draft = Draft(id=run.info.run_id, name=name, tags=tags)
    pending.drafts.append(draft)
    return ActiveRun(draft, experiment, pending)


def _end(pending: PendingRuns, error: BaseException | None) -> None:
    """Give a status to each run that has none yet."""
    for draft in pending.drafts:
        draft.ended = now()
        if draft.status != "RUNNING":
            continue
        if error is None:
            draft.status = "FINISHED"
            continue
        draft.status, cause = status_and_cause(error)
        draft.log(tags={CAUSE_TAG: cause})
        if not isinstance(error, DoselabError | KeyboardInterrupt):
            with suppress(OSError):  # a full disk may be the very cause
                trace = redact_message("".join(format_exception(error)))
                (pending.files(draft) / "traceback.txt").write_text(trace, encoding="utf-8")
