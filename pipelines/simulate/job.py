"""The simulate job as the user sees it: progress, tables, failures, and where the results went."""

from functools import partial
from pathlib import Path

from doselab.configs.study_schema import StudyConfig
from doselab.models.errors import DoselabError, InputError, unknown
from doselab.models.runtime.progress import stage
from doselab.models.runtime.workers import Workers
from doselab.pipelines.fit.config import input_files
from doselab.pipelines.report.exports import prepare_folder, write_csv
from doselab.pipelines.report.terminal import print_table, printable, show_progress, tell
from doselab.pipelines.simulate.outputs import OUT_FILES, write_records
from doselab.pipelines.simulate.replicate import run_replicate
from doselab.pipelines.simulate.run import run_study
from doselab.pipelines.simulate.study import prepare
from doselab.pipelines.simulate.summary import score_table
from doselab.pipelines.simulate.tables import failure_lines, score_tables
from doselab.tracking.runs.views import save_study_view
from doselab.tracking.store.connection import store_address
from doselab.tracking.store.redaction import redact_message


def simulate(config: StudyConfig, workers: Workers, out: Path | None = None) -> None:
    _prepare(config, out, OUT_FILES)
    with show_progress():
        finished = run_study(prepare(config), workers, out)
    if finished.reused:
        total = config.replicates * len(finished.summary.study.scenarios)
        tell(f"Reused {finished.reused:,} of {total:,} replicates from earlier runs of this study.")
    for place, (title, table) in enumerate(score_tables(finished.summary).items()):
        print_table(table, "\n" * bool(place) + title)
    if failures := failure_lines(finished.summary):
        tell("\n".join(["", *failures, "Add --rerun N to see a replicate's traceback."]))
    if out:
        print(printable(f"\nWrote summary.csv, replicates.csv, table.md, curves.csv and curves.png in {out}"))
    print(f"\nRecorded in {store_address()} as the run {finished.run.id}:")
    print(f"  {save_study_view(finished.run, config.score)}")


def rerun(config: StudyConfig, replicate: int, scenario: str | None = None, out: Path | None = None) -> None:
    """That replicate of one scenario or of each, computed afresh in this process and recorded in no store."""
    if replicate < 0:
        raise InputError(f"Replicates are numbered from 0, so there is no replicate {replicate}.")
    stem = f"replicate-{replicate}"
    _prepare(config, out, (f"{stem}.csv", f"{stem}.jsonl"))
    with show_progress(), stage(f"Replicate {replicate}"):
        study = prepare(config)
        if scenario and scenario not in study.scenarios:
            raise unknown("scenario", scenario, study.scenarios)
        tasks = [(name, replicate) for name in ([scenario] if scenario else study.scenarios)]
        records = [each for found in Workers(1).map(partial(run_replicate, study), tasks) for each in found]
    table = score_table(records)
    table["error"] = table["error"].map(redact_message)
    print_table(table.replace("", None).dropna(axis=1, how="all"))
    if out:
        write_csv(table, out / f"{stem}.csv")
        write_records(records, out / f"{stem}.jsonl")
    if traces := dict.fromkeys(record.traceback for record in records if record.error):
        raise DoselabError("\n".join([f"Replicate {replicate} failed.", *traces]))


def _prepare(config: StudyConfig, out: Path | None, names: tuple[str, ...]) -> None:
    if out:
        prepare_folder(out, names, input_files(config.data.source) if config.data else [])
