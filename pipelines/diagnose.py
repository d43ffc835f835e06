"""The design stage: diagnostics of the dose and the covariates, before any outcome is looked at."""

from pathlib import Path

import pandas as pd

from doselab.configs.schema import FitConfig
from doselab.models.analysis import Analysis
from doselab.models.diagnostics.assessment import Assessment
from doselab.models.diagnostics.balance import worst_first
from doselab.pipelines.fit.config import describe_source, input_files, read_sample
from doselab.pipelines.report.concerns import assess_design
from doselab.pipelines.report.exports import prepare_folder, write_csv, writing_in
from doselab.pipelines.report.fit import design_report
from doselab.pipelines.report.terminal import print_table, printable, show_progress

OUT_FILES = ("report.html", "balance.csv", "overlap.csv", "calibration.csv", "weights.csv")
PRINTED_COVARIATES = 15


def run_diagnose(config: FitConfig, out: Path | None = None) -> None:
    """It leaves the config's outcome unread, and records no run."""
    if out:
        prepare_folder(out, OUT_FILES, input_files(config.data))
    with show_progress():
        sample = read_sample(config.data, config, config.prepare, outcome=None, follow_up=None, horizon=())[0]
        analysis = Analysis(sample, config.settings)
        assessment = assess_design(analysis)
    _print(analysis, assessment)
    if out:
        with writing_in(out):
            for name, table in assessment.tables.items():
                write_csv(table, out / f"{name}.csv")
            report = design_report(analysis, assessment, data_name=describe_source(config.data)[0])
            (out / "report.html").write_text(report, encoding="utf-8")
        print(printable(f"\nWrote report.html and a CSV of each table in {out}"))


def _print(analysis: Analysis, assessment: Assessment) -> None:
    dose, balance = analysis.data.roles.dose, worst_first(assessment.tables["balance"])
    density = analysis.problem.density.name
    worst = f", worst {PRINTED_COVARIATES} of {len(balance)}" if len(balance) > PRINTED_COVARIATES else ""
    print_table(
        balance.head(PRINTED_COVARIATES).drop(columns="remaining").round(2).replace(-0.0, 0.0),
        f"Correlation with {dose}, before and after weighting by the {density} density{worst}",
    )
    print_table(
        assessment.tables["overlap"].round({"effective_rows": 0, "overlap": 2}), f"\nOverlap along {dose}"
    )
    print()
    print_table(pd.DataFrame(assessment.metrics.items(), columns=["metric", "value"]))
    print("\nWhat could make a curve wrong:" if assessment.concerns else "\nThe checks found nothing.")
    for concern in assessment.concerns:
        print(printable(f"- {'Serious. ' * concern.blocking}{concern.message}"))
