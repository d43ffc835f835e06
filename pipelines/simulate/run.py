"""Run what a study still lacks, and record it."""

from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cloudpickle

from doselab.models.errors import DoselabError
from doselab.models.runtime.progress import stage
from doselab.models.runtime.workers import WorkerLost, Workers
from doselab.pipelines.simulate.journal import Journal, open_journal
from doselab.pipelines.simulate.outputs import copy_out, log_study, write_study
from doselab.pipelines.simulate.replicate import Task, failures, run_replicate
from doselab.pipelines.simulate.study import Study, outside_modules
from doselab.pipelines.simulate.summary import Summary, summarise
from doselab.tracking.runs.lifecycle import ActiveRun
from doselab.tracking.runs.provenance import software
from doselab.tracking.runs.studies import find_study, tracked_study


@dataclass(frozen=True)
class FinishedStudy:
    summary: Summary
    run: ActiveRun
    reused: int  # replicates that an earlier command had finished


def run_study(study: Study, workers: Workers, out: Path | None = None) -> FinishedStudy:
    """Continue the experiment's study of these settings and this code, or begin one."""
    config = study.config
    history = find_study(study.key(), config.experiment)
    with (
        open_journal(history.journal, config.replicates) as journal,
        tracked_study(history, config.name, config.replicates, study.settings) as study_run,
    ):
        done = journal.finished()
        tasks = [(name, number) for number in range(config.replicates) for name in study.scenarios]
        missing = [task for task in tasks if task not in done]
        try:
            _run_tasks(study, missing, workers, journal)
            summary = summarise(study, journal)
            write_study(summary, study_run.run.files)
            if out:
                copy_out(study_run.run.files, out)
            if missing or not study_run.has_cells:
                log_study(summary, journal, study_run)
        except (KeyboardInterrupt, DoselabError) as error:
            if saved := len(journal.finished()):
                error.add_note(f"{saved:,} of {len(tasks):,} replicates are saved. The same command resumes.")
            raise
        if summary.cells.failed.eq(config.replicates).all():
            raise DoselabError(f"Every replicate failed. The first: {summary.replicates.error.iloc[0]}")
    return FinishedStudy(summary, study_run.run, len(done))


def _run_tasks(study: Study, tasks: list[Task], workers: Workers, journal: Journal) -> None:
    if workers.scheduler:
        # Other machines may lack the user's design file, or hold an older copy.
        for scenario in study.scenarios.values():
            for module in outside_modules(scenario.design):
                cloudpickle.register_pickle_by_value(module)
    work = partial(run_replicate, study, expected_software=software() if workers.scheduler else None)
    lost = partial(failures, study, error=WorkerLost("Its worker died twice, perhaps for lack of memory."))
    with stage("Replicates", len(tasks)) as advance, closing(workers.map(work, tasks, lost)) as outputs:
        for records in outputs:
            journal.add(records)
            advance(1)
