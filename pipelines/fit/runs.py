"""The runs of one fit and their files, the same for the command line and for `doselab.record`."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from doselab.models.analysis import Analysis, Result
from doselab.models.diagnostics.ranking import Entry, Standing, rank
from doselab.models.diagnostics.scorer import scorer_for
from doselab.models.diagnostics.yardstick import Yardstick
from doselab.models.estimators.base import Estimator
from doselab.models.rows.keeping import stored, stored_curves
from doselab.models.runtime.progress import stage
from doselab.pipelines.fit.answers import Asked
from doselab.pipelines.fit.config import describe_source, resolved_settings, write_config
from doselab.pipelines.report.answers import Answers, fullest
from doselab.pipelines.report.comparison import verdict
from doselab.pipelines.report.concerns import Diagnostics, assess
from doselab.pipelines.report.drawing import png
from doselab.pipelines.report.effect import run_description
from doselab.pipelines.report.exports import write_csv
from doselab.pipelines.report.fit import fit_report
from doselab.pipelines.report.plots import plot_curves, plot_horizons
from doselab.pipelines.report.wording import markdown_text
from doselab.pipelines.standings import refresh_verdicts
from doselab.tracking.runs.layout import log_assessment, log_data, log_result, log_settings
from doselab.tracking.runs.lifecycle import ActiveRun, tracked_run
from doselab.tracking.runs.views import save_curves_view


@dataclass
class FitRuns:
    """A run per estimator. `top` is their parent, or the run itself when there is only one."""

    top: ActiveRun
    runs: dict[str, ActiveRun]
    data_name: str
    asked: Asked
    results: list[Result] = field(default_factory=list)
    assessments: list[Diagnostics] = field(default_factory=list)
    answers: dict[str, Answers] = field(default_factory=dict)

    def add_curves(self, results: Sequence[Result]) -> None:
        """These come first and cost little, so that whatever stops the diagnostics leaves the curves."""
        self.results = list(results)
        for result in results:  # the values before any file, in case the disk is full
            log_result(self.runs[result.name].draft, result)
        for result in results:
            run = self.runs[result.name]
            stored_curves(result).write(run.files)
            run.draft.has_model = True
            write_csv(curve_table([result]), run.files / "curve.csv")
            searches = [*result.analysis.problem.density.searches, *result.fit.searches]
            if trials := [row for search in searches for row in search.trials]:
                write_csv(pd.DataFrame(trials), run.files / "trials.csv")

    def add_answers(self) -> None:
        """The model of the rows, and what the questions ask."""
        goal = self.asked.questions.payoff
        with stage("Rows, groups and policies"):
            for result in self.results:
                run = self.runs[result.name]
                stored(result, goal.payoff if goal else None, self.asked.questions.store_units).write_rows(
                    run.files
                )
                self.answers[result.name] = answers = self.asked.answer(result)
                run.draft.log(metrics=answers.metrics())
                for name, table in answers.tables().items():
                    write_csv(table, run.files / name)
                for name, figure in answers.figures().items():
                    (run.files / f"{name}.png").write_bytes(png(figure))

    def add_diagnostics(self) -> None:
        """Complete and finish each run."""
        with stage("Diagnostics and reports", len(self.results)) as advance:
            for result in self.results:
                self._diagnose(self.runs[result.name], result)
                advance(1)
            if len(self.runs) > 1:
                write_csv(curve_table(self.results), self.top.files / "curve.csv")
                write_csv(self.summary(), self.top.files / "summary.csv")
                self._write_report(self.top, self.results, self.assessments)
                standings = self.standings()
                self.top.draft.describe(markdown_text(verdict(standings, {name: name for name in self.runs})))
        self.top.finish()

    def _diagnose(self, run: ActiveRun, result: Result) -> None:
        self.assessments.append(assessment := assess(result))
        log_assessment(run.draft, assessment)
        (run.files / "assessment.json").write_text(json.dumps(assessment.to_state()), encoding="utf-8")
        if assessment.block_losses:
            data = result.analysis.data
            yardstick = Yardstick.of(scorer_for(data), np.array(assessment.block_losses), data)
            (run.files / "yardstick.json").write_text(json.dumps(yardstick.to_state()), encoding="utf-8")
        run.draft.describe(run_description(result.curve, assessment.concerns, self.asked.questions))
        (run.files / "diagnostics").mkdir()
        for name, table in assessment.tables.items():
            write_csv(table, run.files / "diagnostics" / f"{name}.csv")
        (run.files / "curve.png").write_bytes(png(plot_horizons([each.curve for each in result.by_horizon])))
        self._write_report(run, [result], [assessment])
        run.finish()

    def _write_report(self, run: ActiveRun, results: list[Result], assessments: list[Diagnostics]) -> None:
        report = fit_report(results, assessments, answers=self.answers, data_name=self.data_name)
        (run.files / "report.html").write_text(report, encoding="utf-8")

    def standings(self) -> list[Standing]:
        pairs = zip(self.results, self.assessments, strict=True)
        return rank(Entry.of(result.name, result, assessment) for result, assessment in pairs)

    def shown_answers(self) -> Answers:
        return self.answers[fullest(self.answers, [each.key for each in self.standings()])]

    def figures(self) -> dict[str, Figure]:
        """The first-ranked estimator's, the answers', and an overlay of all."""
        places = [list(self.runs).index(each.key) for each in self.standings()]
        curves = {self.results[at].name: self.results[at].curve for at in places}
        lead = [each.curve for each in self.results[places[0]].by_horizon]
        own = {"curve": plot_horizons(lead), "diagnostics": self.assessments[places[0]].plot()}
        return (
            own
            | self.shown_answers().figures()
            | ({"estimators": plot_curves(curves)} if len(curves) > 1 else {})
        )

    def summary(self) -> pd.DataFrame:
        """In order of rank."""
        rows = [
            {"estimator": each.key, "run_id": run.id, "rank": each.rank, "verdict": each.verdict}
            | run.draft.metrics
            for each in self.standings()
            for run in [self.runs[each.key]]
        ]
        return pd.DataFrame(rows)

    def as_dict(self) -> dict[str, Any]:
        concerns = {
            result.name: each.concerns for result, each in zip(self.results, self.assessments, strict=True)
        }
        rows = self.summary().to_dict("records")
        runs = [row | {"concerns": list(map(asdict, concerns[row["estimator"]]))} for row in rows]
        return {"data": self.data_name, "notes": self.results[0].analysis.sample.notes, "runs": runs}

    def publish(self) -> str:
        """Once the runs are in the store: rank them among those already there, and link to their view."""
        run = next(iter(self.runs.values()))
        refresh_verdicts(run.id)
        return save_curves_view(self.top, run.draft)


def curve_table(results: Sequence[Result]) -> pd.DataFrame:
    """Each curve at the doses that were asked for, or else at every node."""
    tables = [
        pd.DataFrame(each.curve.curve(result.analysis.settings.doses)).assign(
            estimator=result.name, horizon=each.curve.horizon
        )
        for result in results
        for each in result.by_horizon
    ]
    return pd.concat(tables, ignore_index=True).drop(columns=[] if results[0].curve.horizon else "horizon")


@contextmanager
def fit_runs(
    analysis: Analysis,
    estimators: Mapping[str, Estimator],
    *,
    source: str | None,
    reading: Mapping[str, Any],
    experiment: str | None,
    adopt: bool,
    asked: Asked,
) -> Iterator[FitRuns]:
    """Start the runs, with their data and settings. `reading` holds the reader's options."""
    data_name, location = describe_source(source or "DataFrame")
    roles = {
        role: list(value) if isinstance(value, tuple) else value
        for role, value in asdict(analysis.data.roles).items()
    }
    questions = asked.questions.model_dump(mode="json", exclude_defaults=True)
    inputs = {"data": location if source else None, **reading, **roles} | questions
    several = len(estimators) > 1
    title, kind = (data_name[:100], "fits") if several else (next(iter(estimators)), "fit")
    with tracked_run(title, kind=kind, experiment=experiment, adopt=adopt) as top:
        runs = {name: top.child(name, kind="fit") if several else top for name in estimators}
        every = {name: resolved_settings(analysis, name, each) for name, each in estimators.items()}
        for name, run in runs.items():
            run.rename(f"{name} {run.id[:4]}")
            log_data(run.draft, analysis.data, data_name, location)
            log_settings(run.draft, every[name])
            run.draft.log(params={"questions": questions})
            write_config(inputs | every[name], run.files / "config.yaml")
            run.draft.send_values()
        if several:
            top.rename(f"{title} {top.id[:4]}")
            log_data(top.draft, analysis.data, data_name, location)
            options = {key: value for each in every.values() for key, value in each["options"].items()}
            together = next(iter(every.values())) | {"estimators": list(every), "options": options}
            write_config(inputs | together, top.files / "config.yaml")
        yield FitRuns(top, runs, data_name if source else "", asked)
