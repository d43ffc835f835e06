"""The report of a comparison of recorded runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

import pandas as pd

from doselab.models.diagnostics.assessment import Concern
from doselab.models.diagnostics.ranking import Standing
from doselab.models.estimands.curve import Curve
from doselab.pipelines.report.effect import Headline
from doselab.pipelines.report.page import picture, render

MOST_NAMED = 5
DRAWN_CURVES = 6


@dataclass(frozen=True, kw_only=True)
class Section:
    """The best few runs of one group: those on the same data, with the same scorer."""

    title: str
    details: str
    verdict: str
    table: pd.DataFrame  # by run id, in order of rank
    settings: pd.DataFrame  # the settings that differ, by run id
    concerns: dict[str, list[Concern]]  # by run id
    hidden: int  # runs of the group that rank below the table's
    curves: dict[str, Curve] = field(default_factory=dict)  # by run id
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Variants:
    """The first run of each group that asks one question of other covariates or rows. They have no order."""

    title: str
    shared: list[str]  # the covariates that all adjust for
    table: pd.DataFrame  # by run id
    curves: dict[str, Curve] = field(default_factory=dict)


def verdict(standings: Sequence[Standing], labels: Mapping[str, str]) -> str:
    """What one group's ranking comes to."""
    first, *rest = standings
    name, rest = labels[first.key], [each for each in rest if each.rank]
    if first.rank is None:
        return "None of these has a score, so they are not ranked."
    if not rest:
        return f"Only {name} has a score on these data, so there is nothing to rank it against."
    if first.blocked:
        return f"Each of these has a serious concern, so none is fit to use. {name} ranks first among them."
    tied = [each for each in rest if each.verdict == "tied"]
    if tied:
        why = "being doubly robust" if any(each.risk < first.risk for each in tied) else "its lower score"
        finding = f"{name} is tied with {_named(tied, labels)}: these data cannot tell them apart. "
        finding += f"It is chosen for {why}."
    elif all(each.blocked for each in rest):
        finding = f"{name} is chosen."
    else:
        finding = f"{name} is chosen: {_named([each for each in rest if not each.blocked], labels)} scored "
        finding += "worse by more than chance explains."
    if blocked := [each for each in rest if each.blocked]:
        finding += f" A serious concern rules out {_named(blocked, labels)}, whatever the score."
    return finding


def _named(standings: Sequence[Standing], labels: Mapping[str, str]) -> str:
    names = [labels[each.key] for each in standings]
    if len(names) > MOST_NAMED:
        names[MOST_NAMED - 1 :] = [f"{len(names) - MOST_NAMED + 1:,} more"]
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def comparison_report(
    sections: Sequence[Section], variants: Sequence[Variants], preface: Sequence[str]
) -> str:
    return render(
        "comparison.html",
        groups=[(each, *_drawn(each.curves, each.table)) for each in sections],
        variants=[(each, *_drawn(each.curves, each.table)) for each in variants],
        preface=preface,
    )


def _drawn(by_id: Mapping[str, Curve], table: pd.DataFrame) -> tuple[Headline | None, str]:
    if not (curves := {table["run"][run_id]: curve for run_id, curve in by_id.items()}):
        return None, ""
    return Headline(curves, table.set_index("run")["verdict"]), picture(
        dict(islice(curves.items(), DRAWN_CURVES))
    )
