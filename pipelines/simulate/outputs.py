"""What a finished study leaves behind: files, and its runs in MLflow."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from shutil import copyfile

import pandas as pd
import yaml

from doselab.models.runtime.progress import stage
from doselab.pipelines.report.exports import write_csv, writing_in
from doselab.pipelines.simulate.figure import curves_figure
from doselab.pipelines.simulate.journal import Journal, as_json
from doselab.pipelines.simulate.replicate import Record
from doselab.pipelines.simulate.summary import Summary
from doselab.pipelines.simulate.tables import as_markdown, failure_lines, score_tables
from doselab.tracking.runs.studies import StudyRun
from doselab.tracking.store.redaction import redact

OUT_FILES = ("summary.csv", "replicates.csv", "ranking.csv", "table.md", "curves.csv", "curves.png")


def write_study(summary: Summary, folder: Path) -> None:
    config, scenarios = summary.study.config, list(summary.study.scenarios)
    write_csv(summary.cells, folder / "summary.csv")
    write_csv(summary.replicates, folder / "replicates.csv")
    write_csv(summary.curves, folder / "curves.csv")
    if summary.ranking is not None:
        write_csv(summary.ranking, folder / "ranking.csv")
    (folder / "table.md").write_text(as_markdown(score_tables(summary)), encoding="utf-8")
    (folder / "curves.png").write_bytes(curves_figure(summary, scenarios, config.estimators))
    resolved = yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False, allow_unicode=True)
    (folder / "config.yaml").write_text(redact(resolved), encoding="utf-8")


def copy_out(folder: Path, out: Path) -> None:
    with writing_in(out):
        for name in OUT_FILES:
            if (folder / name).exists():
                copyfile(folder / name, out / name)


def write_records(records: Iterable[Record], path: Path) -> None:
    with path.open("w", encoding="utf-8") as stream:
        stream.writelines(f"{as_json(record)}\n" for record in records)


def log_study(summary: Summary, journal: Journal, study_run: StudyRun) -> None:
    """The study's own metrics, and a run under it for each scenario and estimator."""
    metrics = {"replicates": summary.study.config.replicates, "failed": summary.cells.failed.sum()}
    if summary.ranking is not None:
        metrics |= {f"rank_{name}": summary.ranking[name].iloc[-1] for name in ("regret", "picked_best")}
    study_run.run.draft.log(metrics=metrics, tags={"doselab.failures": "\n".join(failure_lines(summary))})
    study_run.run.draft.describe(as_markdown(dict(islice(score_tables(summary).items(), 1))))
    study_run.remove_cells()
    with stage("Recording", len(summary.cells)) as advance:
        for _, cell in summary.cells.iterrows():
            _log_cell(summary, journal, study_run, cell)
            advance(1)


def _log_cell(summary: Summary, journal: Journal, study_run: StudyRun, cell: pd.Series) -> None:
    scenario, estimator = summary.study.scenarios[cell.scenario], cell.estimator
    curve = summary.curve(scenario.name, estimator)
    settings = {
        key: value for key, value in summary.study.settings.items() if key not in ("designs", "estimators")
    }
    run = study_run.cell(scenario.name, estimator, failed=cell.failed == cell.replicates)
    run.draft.log(
        params={"design": scenario.design_name, "parameters": scenario.parameters, "study": settings},
        metrics=cell.drop(["scenario", "estimator"]).to_dict(),
        series={name: curve[name] for name in ("dose", "estimate", "truth")},
    )
    write_csv(curve, run.files / "curve.csv")
    (run.files / "curve.png").write_bytes(curves_figure(summary, [scenario.name], [estimator]))
    write_records(journal.records(scenario.name, estimator), run.files / "replicates.jsonl")
