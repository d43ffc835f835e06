"""The diagnostics' tables as a figure."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from doselab.models.diagnostics.balance import BALANCED, worst_first
from doselab.models.estimands.curve import LOW_OVERLAP
from doselab.pipelines.report.drawing import AMBER, COLOURS, GREY, literal
from doselab.pipelines.report.wording import covariate_label

SHOWN_COVARIATES = 20


def plot_diagnostics(tables: Mapping[str, pd.DataFrame]) -> Figure:
    figure = Figure((9, 5.5), layout="constrained")
    panels = figure.subplot_mosaic("BO;BC" if "calibration" in tables else "BO")
    _draw_balance(panels["B"], worst_first(tables["balance"]))
    _draw_overlap(panels["O"], tables["overlap"])
    if "calibration" in tables:
        _draw_calibration(panels["C"], tables["calibration"])
    for axes in panels.values():
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def _draw_balance(axes: Axes, balance: pd.DataFrame) -> None:
    shown = balance.head(SHOWN_COVARIATES)
    places, before = np.arange(len(shown)), np.maximum(shown["before"].abs(), shown["nonlinear_before"])
    axes.axvspan(0, BALANCED, color=COLOURS[2], alpha=0.12, lw=0, label="Balanced")
    axes.plot(before, places, "o", color=GREY, markerfacecolor="white", label="Before weighting")
    axes.plot(shown["remaining"], places, "o", color=COLOURS[0], label="After")
    axes.set_yticks(places)
    names = [literal(covariate_label(*pair), 30) for pair in shown[["covariate", "level"]].to_numpy()]
    for text, name in zip(
        axes.set_yticklabels([each["text"] for each in names], fontsize=8.5), names, strict=True
    ):
        text.update(name)
    worst = f", worst {len(shown)} of {len(balance)}" * (len(balance) > len(shown))
    axes.set(xlabel=f"Correlation with the dose{worst}", xlim=(0, None), ylim=(len(shown) - 0.5, -0.51))
    axes.legend(
        loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, fontsize=8.5, columnspacing=0.8
    )


def _draw_overlap(axes: Axes, overlap: pd.DataFrame) -> None:
    axes.axhspan(0, LOW_OVERLAP, color=AMBER, alpha=0.16, lw=0)
    axes.hlines(overlap["overlap"], overlap["dose_from"], overlap["dose_to"], color=COLOURS[0])
    axes.plot(
        (overlap["dose_from"] + overlap["dose_to"]) / 2, overlap["overlap"], "o", color=COLOURS[0], ms=4
    )
    axes.set(xlabel="Dose", ylabel="Overlap", ylim=(0, 1.05))
    axes.locator_params("x", nbins=4)
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _draw_calibration(axes: Axes, calibration: pd.DataFrame) -> None:
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=1)
    axes.plot(calibration["predicted"], calibration["observed"], "o", color=COLOURS[0], ms=4)
    axes.set(xlabel="Predicted percentile of the dose", ylabel="Held-out doses below it")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
