"""Figures of groups, policies and payoffs."""

from collections.abc import Callable, Hashable, Sequence
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from doselab.models.arrays import Floats
from doselab.models.estimands.best_dose import Payoff
from doselab.models.estimands.curve import Curve
from doselab.models.estimands.groups import Groups
from doselab.pipelines.report.drawing import COLOURS, GREY, literal, readable_ticks
from doselab.pipelines.report.figures import Figures
from doselab.pipelines.report.plots import dose_title, plot_curve


def plot_groups(groups: Groups, draw: Callable[..., Figure] = plot_curve) -> Figure:
    """A panel for each group, on one scale."""
    count = len(groups.curves)
    across = 2 if count in (2, 4) else 3
    figure = Figure((9, 3.3 * ceil(count / across) + 0.4), layout="constrained")
    panels = figure.subfigures(ceil(count / across), across, squeeze=False).flat
    meanings: dict[str, Any] = {}
    mains = []
    for number, (label, curve) in enumerate(groups.curves.items()):
        draw(curve, axes=panels[number])
        main, strip = panels[number].axes
        main.get_legend().remove()
        marks, texts = main.get_legend_handles_labels()
        meanings |= dict(zip(texts, marks, strict=True))
        main.set_title("", loc="left", fontsize=9.5).update(
            literal(group_title(groups, label), 110 // across)
        )
        main.set_ylabel("" if number % across else main.get_ylabel(), fontsize=9)
        strip.set_ylabel("" if number % across else strip.get_ylabel(), fontsize=8)
        mains.append(main)
    _share_scale(mains)
    figure.legend(
        list(meanings.values()), list(meanings), loc="outside upper left", ncols=5, frameon=False, fontsize=8
    )
    return figure


def group_figures(groups: Groups) -> dict[str, Figure]:
    """By title, on one scale, for a page to arrange."""
    figures = {group_title(groups, label): plot_curve(curve) for label, curve in groups.curves.items()}
    _share_scale([figure.axes[0] for figure in figures.values()])
    return figures


def group_title(groups: Groups, label: Hashable) -> str:
    return f"{groups.name}: {label} ({groups.sizes[label]:,} rows)"


def _share_scale(panels: Sequence[Axes]) -> None:
    ranges = np.array([axes.get_ylim() for axes in panels])
    for axes in panels:
        axes.set_ylim(ranges.min(), ranges.max())


def plot_policies(policies: pd.DataFrame, curve: Curve) -> Figure:
    """Each policy's effect with its interval. An unsupported one is hollow."""
    figure = Figure((7, 1.2 + 0.4 * len(policies)), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(policies))
    axes.axvline(0, color=GREY, linewidth=1)
    axes.hlines(places, policies["lower"], policies["upper"], color=COLOURS[0])
    faces = np.where(policies["supported"], COLOURS[0], "white")
    axes.scatter(policies["estimate"], places, c=faces, edgecolors=COLOURS[0], zorder=3)
    axes.set_yticks(places, policies["policy"])
    axes.set_ylim(len(policies) - 0.5, -0.5)
    axes.xaxis.label.update(literal(Figures(curve).heading(f"Change in {curve.measure}"), 40))
    readable_ticks(axes.xaxis)
    if curve.is_risk:
        axes.xaxis.set_major_formatter(PercentFormatter(1, symbol=""))
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def plot_payoff(curve: Curve, payoff: Payoff, best: pd.Series, recommended: Floats | None) -> Figure:
    """The payoff of one dose for all. `recommended` is the share of the rows that each node is best for."""
    figure, table = Figure((8, 4.5), layout="constrained"), curve.curve(doses := curve.nodes)
    main, strip = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    shown, grid, atoms = curve.supported, slice(len(curve.grid)), slice(len(curve.grid), None)
    names = ("estimate", "band_lower", "band_upper")
    estimate, low, high = np.where(shown, [payoff(table[name], doses) for name in names], np.nan)
    shade: dict[str, Any] = {"color": COLOURS[0], "alpha": 0.15, "lw": 0}
    main.fill_between(curve.grid, low[grid], high[grid], label=f"{curve.confidence} band", **shade)
    main.plot(curve.grid, estimate[grid], color=COLOURS[0], linewidth=2)
    main.vlines(curve.atoms, low[atoms], high[atoms], color=COLOURS[0])
    main.plot(curve.atoms, estimate[atoms], "o", color=COLOURS[0])
    main.plot(best["dose"], best["estimate"], "o", color=COLOURS[1], label="Best dose for all")
    main.axvspan(
        best["dose_lower"], best["dose_upper"], color=COLOURS[1], alpha=0.08, lw=0, label="May be as good"
    )
    main.set_ylabel("Mean payoff")
    readable_ticks(main.xaxis)
    readable_ticks(main.yaxis)
    main.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, fontsize=8.5)
    edges = np.linspace(doses[shown].min(), doses[shown].max(), 31)
    strip.hist(curve.nodes, edges, weights=100 * curve.shares, color=GREY, label="Observed")
    if recommended is not None:
        strip.hist(
            curve.nodes,
            edges,
            weights=100 * recommended,
            histtype="step",
            color=COLOURS[1],
            label="Recommended",
        )
    strip.legend(loc="lower left", bbox_to_anchor=(0, 0.95), ncols=2, frameon=False, fontsize=8.5)
    strip.set_ylabel(f"% of\n{curve.counted}", fontsize=8)
    strip.xaxis.label.update(literal(dose_title(curve), 50))
    for axes in (main, strip):
        axes.spines[["top", "right"]].set_visible(False)
    return figure
