"""A simulation study in MLflow: one run for the study, and under it one per scenario and estimator."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from mlflow.entities import Run

from doselab.tracking.runs.drafts import CAUSE_TAG
from doselab.tracking.runs.lifecycle import KIND_TAG, ActiveRun, experiment_of, launched_run_id, tracked_run
from doselab.tracking.store.connection import Denied, connect, store_errors

KEY_TAG = "doselab.study_key"
JOURNAL_TAG = "doselab.study_journal"
REPLICATES_TAG = "doselab.study_replicates"


@dataclass(frozen=True)
class StoredStudy:
    """What an experiment holds of a study. Deleting its runs there makes the study start afresh."""

    key: str
    experiment: str | None
    journal: str  # names the saved replicates, which all runs of the study share
    runs: list[Run]  # those with the most replicates first, and then the newest


@dataclass(frozen=True)
class StudyRun:
    run: ActiveRun
    has_cells: bool  # whether the runs under it are whole, and for as many replicates as now

    def cell(self, scenario: str, estimator: str, *, failed: bool) -> ActiveRun:
        cell = self.run.child(f"{estimator} / {scenario}", kind="study_cell")
        cell.draft.log(params={"scenario": scenario, "estimator": estimator})
        if failed:
            cell.draft.status = "FAILED"
            cell.draft.log(tags={CAUSE_TAG: "Every replicate failed."})
        return cell

    def remove_cells(self) -> None:
        """A run's curve cannot be logged over, so a study that has grown gets new runs for its cells."""
        client, cells = connect(), cells_filter(self.run.id)
        with store_errors():
            while found := client.search_runs([self.run.experiment_id], cells):
                for cell in found:
                    if cell.info.status == "RUNNING":
                        client.set_terminated(cell.info.run_id, "KILLED")
                    client.set_tag(cell.info.run_id, KIND_TAG, "superseded_cell")
                    with suppress(Denied), store_errors():  # an account with EDIT may not delete
                        client.delete_run(cell.info.run_id)


def cells_filter(study_id: str) -> str:
    return f"tags.`mlflow.parentRunId` = '{study_id}' AND tags.`{KIND_TAG}` = 'study_cell'"


def find_study(key: str, experiment: str | None) -> StoredStudy:
    client, launched = connect(), launched_run_id()
    with store_errors():
        searched = experiment_of(launched, experiment)
        found = client.search_runs([searched], f"tags.`{KEY_TAG}` = '{key}'")
    # The journal's name becomes a file's, and others may write to the store.
    runs = [run for run in found if re.fullmatch("[0-9a-f]{32}", run.data.tags.get(JOURNAL_TAG, ""))]
    runs.sort(key=_replicates, reverse=True)
    return StoredStudy(key, experiment, runs[0].data.tags[JOURNAL_TAG] if runs else uuid4().hex, runs)


@contextmanager
def tracked_study(
    stored: StoredStudy, name: str, replicates: int, settings: Mapping[str, Any]
) -> Iterator[StudyRun]:
    """Continue the study's run; under `mlflow run`, or for fewer replicates, add another beside it."""
    continuable = (run for run in stored.runs if _replicates(run) <= replicates and not launched_run_id())
    earlier = next(continuable, None)
    with store_errors():
        for other in stored.runs:
            if other is not earlier and other.info.status == "RUNNING":  # left so by kill -9
                connect().set_terminated(other.info.run_id, "KILLED")
    resume = earlier.info.run_id if earlier else None
    with tracked_run(name, kind="study", experiment=stored.experiment, resume=resume) as run:
        tags = {KEY_TAG: stored.key, JOURNAL_TAG: stored.journal, REPLICATES_TAG: replicates}
        run.draft.log(params={"study": settings}, tags=tags | {"mlflow.runName": name})
        run.draft.send_values()  # now, so that the study is found again after a kill
        done = _replicates(earlier) if earlier and earlier.info.status == "FINISHED" else None
        yield StudyRun(run, has_cells=done == replicates)


def _replicates(run: Run) -> int:
    return int(run.data.tags.get(REPLICATES_TAG, 0))
