"""The fit job: read a table, estimate its curves, record them, show them."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from shutil import copyfile
from typing import Any

from doselab.configs.schema import FitConfig
from doselab.models.analysis import Analysis, Result
from doselab.models.diagnostics.digest import data_digest
from doselab.models.errors import DoselabError, InputError
from doselab.models.runtime.progress import stage
from doselab.models.runtime.workers import Workers
from doselab.pipelines.fit.answers import Asked
from doselab.pipelines.fit.config import input_files, read_sample
from doselab.pipelines.fit.runs import FitRuns, curve_table, fit_runs
from doselab.pipelines.fit.shared_tuning import shared_tuning
from doselab.pipelines.fit.summary import print_curves, print_findings, print_where
from doselab.pipelines.report.answers import answer_files
from doselab.pipelines.report.drawing import FIGURE_FORMATS, saved
from doselab.pipelines.report.exports import prepare_folder, write_csv, writing_in
from doselab.pipelines.report.terminal import printable, show_progress
from doselab.pipelines.tables import load_table
from doselab.pipelines.tables.datasets import resolve_source
from doselab.tracking.store.connection import connect

OUT_FILES = ("curve.csv", "summary.csv", "report.html")


def run_fit(
    config: FitConfig,
    *,
    workers: Workers | None = None,
    out: Path | None = None,
    figures: str = "",
    register: str | None = None,
) -> dict[str, Any]:
    """Whatever can be refused is refused before the fit starts, and before any run exists."""
    settings = config.settings
    estimators = {name: settings.make_estimator(name) for name in settings.estimators}
    if register:
        from doselab.tracking.registry.versions import check_model_name

        check_model_name(register)
    if figures and not (out and figures in FIGURE_FORMATS):
        raise InputError(f"--figures takes one of {', '.join(FIGURE_FORMATS)}, and needs --out.")
    if out:
        prepare_folder(out, (*OUT_FILES, *answer_files(config.questions)), input_files(config.data))
    with show_progress():
        with stage("Opening the tracking store"):
            connect()
        sample, table = read_sample(config.data, config, config.prepare, also=config.by)
        analysis = Analysis(sample, settings, workers=workers)
        asked = Asked.of(config.questions, analysis, table.frame, table.marks(config.decimal))
        del table
    fit: FitRuns | None = None
    try:
        with (
            ExitStack() as until_recorded,
            fit_runs(
                analysis,
                estimators,
                source=config.data,
                reading=config.reading,
                experiment=config.experiment,
                adopt=True,
                asked=asked,
            ) as fit,
            shared_tuning(analysis.data, settings),
        ):
            with show_progress():
                results = analysis.fit(estimators)
            with suppress(BrokenPipeError):  # a reader that has left must not cost the run
                print_curves(results)
            until_recorded.enter_context(show_progress())
            fit.add_curves(results)
            fit.add_answers()
            fit.add_diagnostics()
            if out:
                _write_out(fit, out, figures)
    finally:
        # Neither a lost store nor a full disk may hide a finished result.
        if fit and len(fit.assessments) == len(estimators):
            print_findings(fit)
    result = fit.as_dict() | {"link": (link := fit.publish())}
    print_where(
        link, out, [*OUT_FILES, *fit.shown_answers().tables(), *[f"the figures as {figures}"] * bool(figures)]
    )
    if register:
        from doselab.pipelines.registry.promote import register as register_best

        version = register_best(register, [run.id for run in fit.runs.values()])
        print(printable(f"Registered the {version.estimator} run {version.run_id} as {version.uri}"))
        result["registered"] = {"uri": version.uri, "version": version.number, "run_id": version.run_id}
    return result


def record_results(
    results: Sequence[Result],
    *,
    experiment: str | None = None,
    data_name: str | None = None,
    asked: Asked | None = None,
    name: str | None = None,
    tags: Mapping[str, Any] | None = None,
) -> list[str]:
    """Record finished results of one analysis as the command line would, and return their run ids.

    `data_name` is the table's path where it has one, so that the run's config.yaml can read it again.
    """
    estimators = {result.name: result.estimator for result in results}
    with (
        show_progress(),
        fit_runs(
            results[0].analysis,
            estimators,
            source=data_name,
            reading={},
            experiment=experiment,
            adopt=False,
            asked=asked or Asked(),
        ) as fit,
    ):
        fit.top.draft.log(tags=tags)
        if name:
            fit.top.rename(name)
        fit.add_curves(results)
        fit.add_answers()
        fit.add_diagnostics()
    fit.publish()
    return [run.id for run in fit.runs.values()]


def holds_the_sample(source: str, analysis: Analysis) -> bool:
    """Whether a config that names this table would repeat the fit."""
    with suppress(DoselabError):
        sample = load_table(resolve_source(source), analysis.data.roles, analysis.settings.prepare)[0]
        return data_digest(sample) == data_digest(analysis.data)
    return False


def _write_out(fit: FitRuns, out: Path, figures: str) -> None:
    with writing_in(out, f"The results are in the run {fit.top.id}."):
        write_csv(curve_table(fit.results), out / "curve.csv")
        write_csv(fit.summary(), out / "summary.csv")
        for name, table in fit.shown_answers().tables().items():
            write_csv(table, out / name)
        copyfile(fit.top.files / "report.html", out / "report.html")
        for name, figure in (fit.figures() if figures else {}).items():
            (out / f"{name}.{figures}").write_bytes(saved(figure, figures))
