"""The paper's figure: estimated curves against the truth."""

from collections.abc import Sequence
from itertools import cycle
from math import ceil
from textwrap import fill
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from doselab.pipelines.report.drawing import COLOURS, GREY, LITERAL, png
from doselab.pipelines.simulate.summary import Summary

COLUMNS = 3
MOST_PANELS = 36


def curves_figure(summary: Summary, scenarios: Sequence[str], estimators: Sequence[str]) -> bytes:
    """A PNG of each scenario's mean curves above their errors, which a steep curve would hide."""
    scenarios = scenarios[:MOST_PANELS]
    columns, rows = min(len(scenarios), COLUMNS), ceil(len(scenarios) / COLUMNS)
    figure = Figure(figsize=(max(3.8 * columns, 5.5), 5 * rows + 0.3), layout="constrained")
    grid = figure.add_gridspec(2 * rows, columns, height_ratios=[3, 2] * rows)
    colours = dict(zip(summary.study.config.estimators, cycle(COLOURS)))
    legend: dict[str, Any] = {}
    for place, scenario in enumerate(scenarios):
        row, column = divmod(place, COLUMNS)
        above = figure.add_subplot(grid[2 * row, column])
        below = figure.add_subplot(grid[2 * row + 1, column], sharex=above)
        curves = {name: curve for name in estimators if len(curve := summary.curve(scenario, name))}
        legend |= _draw(above, below, curves, colours)
        above.set_title(fill(scenario, 40), fontsize=10, **LITERAL)
        if not column:
            above.set_ylabel("Mean curve")
            below.set_ylabel("Error, mean ± 1 SD")
    if legend:
        figure.legend(legend.values(), list(legend), loc="outside upper center", ncols=6, frameon=False)
    return png(figure, dpi=100)


def _draw(
    above: Axes, below: Axes, curves: dict[str, pd.DataFrame], colours: dict[str, str]
) -> dict[str, Any]:
    lines = {}
    for name, curve in curves.items():
        style: dict[str, Any] = {"color": colours[name], "marker": "o" if len(curve) == 1 else ""}
        error = curve.estimate - curve.truth
        [lines[name]] = above.plot(curve.dose, curve.estimate, **style)
        below.plot(curve.dose, error, **style)
        spread = error - curve.error_sd, error + curve.error_sd
        below.fill_between(curve.dose, *spread, color=colours[name], alpha=0.12, linewidth=0)
    for curve in list(curves.values())[:1]:
        marker = "_" if len(curve) == 1 else ""
        [lines["truth"]] = above.plot(curve.dose, curve.truth, "k--", linewidth=1.2, marker=marker, ms=20)
        if "stated" in curve and curve.stated.notna().all():
            [lines["as the paper states it"]] = above.plot(curve.dose, curve.stated, ":", color=GREY)
    below.axhline(0, color="black", linewidth=1.2, linestyle="--")
    below.set_xlabel("Dose")
    above.tick_params(labelbottom=False)
    for axes in (above, below):
        axes.spines[["top", "right"]].set_visible(False)
    return lines
