"""The reports of a retraining, and of a model's versions."""

from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from doselab.models.estimands.curve import Curve
from doselab.pipelines.report.effect import Headline
from doselab.pipelines.report.page import picture, render

if TYPE_CHECKING:
    from doselab.pipelines.registry.gate import Checks

DRAWN_VERSIONS = 8


class History(NamedTuple):
    name: str
    table: pd.DataFrame  # a row for each version, newest first
    curves: dict[str, Curve]  # those that share the latest one's dose and outcome

    def picture(self) -> str:
        return picture(dict(islice(self.curves.items(), DRAWN_VERSIONS))) if self.curves else ""


def versions_report(history: History) -> str:
    return render("versions.html", history=history)


def changes_report(checks: "Checks", history: History, outcome: str, champion: str, data_name: str) -> str:
    curves = {"the new fit": found.new, champion: found.old} if (found := checks.succession) else {}
    return render(
        "changes.html",
        checks=checks,
        history=history,
        outcome=outcome,
        champion=champion,
        data_name=data_name,
        headline=Headline(curves, dict.fromkeys(curves, "")) if curves else None,
        overlay=picture(curves) if curves else "",
        shifts=found.shifts if found else None,
    )
