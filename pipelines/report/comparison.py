"""The report of a comparison of recorded runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from doselab.models.curve import Curve
from doselab.models.diagnostics import Concern
from doselab.models.diagnostics.assessment import is_blocked
from doselab.models.diagnostics.ranking import Standing
from doselab.pipelines.report.effect import (
    contrast_of,
    disagreement,
    effect_sentence,
    main_contrast,
    qualifications,
    scale_of,
)
from doselab.pipelines.report.page import picture, render

NAMED_TIES = 4


@dataclass(frozen=True, kw_only=True)
class Section:
    """The best few runs of one group: those on the same data, with the same scorer."""

    title: str
    details: str
    verdict: str
    table: pd.DataFrame  # by run id, from best to worst
    settings: pd.DataFrame  # the settings that differ, by run id
    concerns: dict[str, list[Concern]]  # by run id
    hidden: int  # runs of the group that rank below the table's
    curves: dict[str, Curve] = field(default_factory=dict)  # by run id
    notes: list[str] = field(default_factory=list)


def verdict(standings: Sequence[Standing], labels: Mapping[str, str]) -> str:
    """What one group's ranking comes to."""
    best, tied = labels[standings[0].key], [labels[each.key] for each in standings[1:] if each.tied]
    if standings[0].rank is None:
        return "None of these has a score, so they are not ranked."
    if sum(each.rank is not None for each in standings) == 1:
        return f"Only {best} has a score on these data, so there is nothing to rank it against."
    if not tied:
        return f"{best} ranks first, and the others are worse by more than chance explains."
    *others, last = (
        tied if len(tied) <= NAMED_TIES else [*tied[: NAMED_TIES - 1], f"{len(tied) - NAMED_TIES + 1:,} more"]
    )
    names = f"{', '.join(others)} and {last}" if others else last
    return f"{best} ranks first, but is tied with {names}: these data cannot tell them apart."


def comparison_report(sections: Sequence[Section], preface: Sequence[str]) -> str:
    return render("comparison.html", groups=[_drawn(section) for section in sections], preface=preface)


def _drawn(section: Section) -> dict[str, object]:
    if not section.curves:
        return {"section": section, "picture": None, "effects": {}}
    lead = min(section.curves, key=lambda run: is_blocked(section.concerns[run]))
    curve, labels = section.curves[lead], section.table["run"]
    dose, baseline = main_contrast(curve)
    tied = {
        labels[run]: each
        for run, each in section.curves.items()
        if section.table["verdict"][run] == "tied" and not is_blocked(section.concerns[run])
    }
    return {
        "section": section,
        "scale": scale_of(curve),
        "disagreement": disagreement(curve, tied, dose, baseline),
        "lead": lead,
        "picture": picture({labels[run]: section.curves[run] for run in (lead, *section.curves)}),
        "sentence": effect_sentence(curve, dose, baseline),
        "qualifications": qualifications(curve, dose, baseline),
        "effects": {run: contrast_of(each, dose, baseline) for run, each in section.curves.items()},
    }
