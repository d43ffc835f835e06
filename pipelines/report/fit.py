"""The report of a fit, and of a design that has no outcome yet."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from doselab.models.analysis import Analysis, Result
from doselab.models.diagnostics.assessment import Assessment
from doselab.models.diagnostics.balance import worst_first
from doselab.models.diagnostics.digest import data_digest
from doselab.models.diagnostics.ranking import Entry, rank
from doselab.pipelines.report.answers import Answers, fullest
from doselab.pipelines.report.comparison import verdict
from doselab.pipelines.report.decision_plots import group_figures
from doselab.pipelines.report.effect import Headline
from doselab.pipelines.report.figures import round_percentiles
from doselab.pipelines.report.page import image_source, picture, render
from doselab.pipelines.report.sensitivity import stated_sensitivity
from doselab.pipelines.report.wording import digits_for

TABLE_PERCENTILES = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)


def fit_report(
    results: Sequence[Result],
    assessments: Sequence[Assessment],
    *,
    answers: Mapping[str, Answers] | None = None,
    data_name: str = "",
) -> str:
    """The results of one analysis. It leads with the one that ranks first."""
    fits = {result.name: (result, each) for result, each in zip(results, assessments, strict=True)}
    standings = rank(Entry.of(name, *fit) for name, fit in fits.items())
    curves = {each.key: fits[each.key][0].curve for each in standings}
    answering = fullest(answers or {}, list(curves))
    shown = (answers or {}).get(answering)
    headline = Headline(
        curves, {each.key: each.verdict for each in standings}, shown.questions if shown else None
    )
    (result, assessment), curve = fits[headline.leader], headline.curve
    doses = result.analysis.settings.doses or round_percentiles(curve, TABLE_PERCENTILES)
    return render(
        "fit.html",
        **_shared(result.analysis, assessment, data_name),
        estimator=result.name,
        options=result.estimator.model_dump(),
        adjusts_by=result.estimator.adjusts_by,
        headline=headline,
        picture=picture(curve),
        levels=pd.DataFrame(curve.curve(doses)),
        sensitivity=stated_sensitivity(result, *headline.doses),
        rivals=[(each, fits[each.key][1].concerns) for each in standings],
        answers=shown,
        answering=answering,
        pictures=_pictures(shown.figures(with_groups=False) if shown else {}),
        group_pictures=[_pictures(group_figures(each)) for each in (shown.groups if shown else ())],
        verdict=verdict(standings, {name: name for name in fits}),
        overlay=picture(curves) if len(curves) > 1 else None,
    )


def _pictures(figures: Mapping[str, Figure]) -> dict[str, str]:
    return {name: image_source(figure) for name, figure in figures.items()}


def design_report(analysis: Analysis, assessment: Assessment, *, data_name: str = "") -> str:
    return render("design.html", **_shared(analysis, assessment, data_name))


def _shared(analysis: Analysis, assessment: Assessment, data_name: str) -> dict[str, Any]:
    return {
        "data_name": data_name,
        "digest": data_digest(analysis.data),
        "sample": analysis.sample,
        "dose_digits": digits_for(analysis.problem.nodes) + 1,
        "roles": analysis.data.roles,
        "notes": analysis.data.notes,
        "settings": analysis.settings,
        "other_population": analysis.population is not None,
        "density": analysis.problem.density.name,
        "assessment": assessment,
        "balance": worst_first(assessment.tables["balance"]),
    }
