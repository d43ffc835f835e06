"""What a fit prints."""

from pathlib import Path

import pandas as pd

from doselab.models.analysis import Result
from doselab.models.diagnostics.assessment import Concern
from doselab.pipelines.fit.runs import FitRuns
from doselab.pipelines.report.answers import Answers
from doselab.pipelines.report.comparison import verdict
from doselab.pipelines.report.effect import Headline
from doselab.pipelines.report.figures import Figures, round_percentiles
from doselab.pipelines.report.terminal import print_table, printable
from doselab.pipelines.report.wording import capital
from doselab.tracking.store.connection import is_server, store_address

_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)


def print_curves(results: list[Result]) -> None:
    analysis = results[0].analysis
    density = analysis.problem.density.name
    dropped = f" ({analysis.data.dropped_rows:,} dropped)" if analysis.data.dropped_rows else ""
    rows = f"{len(analysis.sample):,} rows{dropped}"
    table, curve = _curves(results), results[0].curve
    # Four significant figures would hide the whole effect in an outcome near 100,000, or a dose of years.
    figures = Figures(curve)
    formats = dict.fromkeys(table.columns.difference(["supported", "overlap"]), figures.level)
    print_table(
        table,
        f"{capital(curve.measure)} if everyone got this {curve.dose_label}, "
        f"from {rows} and the {density} density",
        formats | {"dose": figures.dose, "overlap": "{:.2f}".format},
    )
    if table.isna().any(axis=None):
        print(f"A dose with none observed around it has no estimate. The curve runs from {figures.span()}.")
    for note in analysis.sample.notes[len(analysis.data.notes) :]:  # the reader's own were shown at once
        print(printable(note))


def print_findings(fit: FitRuns) -> None:
    print()
    results, standings = {result.name: result for result in fit.results}, fit.standings()
    print_table(_scores(fit))
    if len(standings) > 1:
        print(f"\n{verdict(standings, {name: name for name in results})}")
    curves = {each.key: results[each.key].curve for each in standings}
    headline = Headline(curves, {each.key: each.verdict for each in standings}, fit.asked.questions)
    finding = " ".join([headline.sentence, *headline.qualifications, headline.disagreement])
    print(printable(f"\n{headline.leader}: {finding.strip()}"))
    _print_answers(fit.shown_answers())
    _print_concerns(fit)


def _print_answers(answers: Answers) -> None:
    ends, figures = ["estimate", "lower", "upper"], answers.written
    shares = dict.fromkeys(["moved", "overlap"], "{:.2f}".format)
    formats = dict.fromkeys(ends, figures.effect) | dict.fromkeys(["at_dose", "at_baseline"], figures.level)
    title = figures.heading(
        f"The {answers.questions.scale} of {' against '.join(map(figures.dose, answers.contrast))}"
    )
    if answers.earlier:
        table = answers.horizons()[["horizon", "at_dose", "at_baseline", *ends, "supported"]]
        print_table(table, f"\n{title}, by each horizon", formats)
    for groups in answers.groups:
        table = answers.effects(groups)[["group", "rows", *ends, "supported", "overlap"]]
        print_table(table.astype({"group": str}), f"\n{title}, by {groups.name}", formats | shares)
        print(printable(answers.group_sentence(groups)))
    if len(answers.policies):
        table, figures = (
            answers.policies[["policy", *ends, "moved", "supported", "overlap"]],
            answers.written_policies,
        )
        title = figures.heading(f"\nThe change in {answers.curve.measure}")
        print_table(table, title, dict.fromkeys(ends, figures.change) | shares)
    if sentences := answers.decision_sentences():
        print(f"\n{printable(' '.join(sentences))}")


def _curves(results: list[Result]) -> pd.DataFrame:
    """Several estimators side by side, or a single one in full."""
    doses = results[0].analysis.settings.doses or round_percentiles(results[0].curve, _LEVELS)
    tables = {result.name: pd.DataFrame(result.curve.curve(doses)) for result in results}
    first = tables[results[0].name]
    if len(results) == 1:
        intervals = ["lower", "upper", "band_lower", "band_upper"]
        return first.drop(columns=["std_error", *intervals * bool(first["std_error"].isna().all())])
    estimates = {name: table["estimate"] for name, table in tables.items()}
    return pd.DataFrame(
        {"dose": first["dose"], **estimates, "supported": first["supported"], "overlap": first["overlap"]}
    )


def _scores(fit: FitRuns) -> pd.DataFrame:
    verdicts = ["verdict"] * (len(fit.results) > 1)
    scores = fit.summary().reindex(columns=["estimator", *verdicts, "curve_risk", "test_mse", "run_id"])
    return scores.rename(columns={"curve_risk": "score"}) if fit.results[0].curve.is_risk else scores


def _print_concerns(fit: FitRuns) -> None:
    """Each concern once, with the estimators that it applies to."""
    raised_by: dict[Concern, list[str]] = {}
    for result, assessment in zip(fit.results, fit.assessments, strict=True):
        for concern in assessment.concerns:
            raised_by.setdefault(concern, []).append(result.name)
    if raised_by:
        print("\nWhat could make it wrong:")
    for concern, names in raised_by.items():
        prefix = "" if len(names) == len(fit.results) else f"{', '.join(names)}: "
        print(printable(f"- {prefix}{'Serious. ' * concern.blocking}{concern.message}"))


def print_where(link: str, out: Path | None, files: list[str]) -> None:
    print()
    if out:
        print(printable(f"Wrote {', '.join(files[:-1])} and {files[-1]} in {out}"))
    opening = "open" if is_server(store_address()) else "run `doselab server` here and open"
    print(f"Recorded in {store_address()}. To see the curves, {opening}\n  {link}")
