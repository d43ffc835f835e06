"""Figures of curves. They use no pyplot and no global state, and draw users' text literally."""

from collections.abc import Mapping
from io import BytesIO
from itertools import cycle
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from doselab.models.arrays import Floats, Mask
from doselab.models.curve import LOW_OVERLAP, Curve

COLOURS = ("#0b5cad", "#d55e00", "#00875f", "#b0509a", "#8a6d00", "#3aa0d8", "#555555", "#b3122e")
GREY, AMBER = "#8a929c", "#f0b429"
HISTOGRAM_BARS = 30
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def plot_curve(curve: Curve, axes: Axes | None = None) -> Figure:
    """The curve with its interval and band, and the dose distribution beneath."""
    main, strip = _panels(axes)
    table = curve.curve(curve.grid)
    if np.isfinite(table["std_error"]).any():
        shade: dict[str, Any] = {"color": COLOURS[0], "linewidth": 0}
        band, interval = (table["band_lower"], table["band_upper"]), (table["lower"], table["upper"])
        main.fill_between(curve.grid, *band, alpha=0.13, label="95% band, whole curve", **shade)
        main.fill_between(curve.grid, *interval, alpha=0.25, label="95% interval, one dose", **shade)
    _draw_line(main, curve, COLOURS[0], "Estimate")
    _finish(main, strip, [curve], ("band_lower", "band_upper"))
    return _with_legend(main, *main.get_legend_handles_labels())


def plot_curves(curves: Mapping[str, Curve], axes: Axes | None = None) -> Figure:
    """Several curves of one outcome. The interval, the marks and the doses beneath are the first one's."""
    main, strip = _panels(axes)
    first = next(iter(curves.values()))
    table = first.curve(first.grid)
    main.fill_between(first.grid, table["lower"], table["upper"], color=COLOURS[0], alpha=0.15, linewidth=0)
    lines = [_draw_line(main, curve, colour) for curve, colour in zip(curves.values(), cycle(COLOURS))]
    _finish(main, strip, list(curves.values()), ("lower", "upper"))
    marks, meanings = main.get_legend_handles_labels()
    return _with_legend(main, [*lines, *marks], [*curves, *meanings])


def png(figure: Figure, dpi: int = 150) -> bytes:
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi, metadata={"Software": None})
    return buffer.getvalue()


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e3e6ea", linewidth=0.6)
    axes.set_axisbelow(True)


def stretches(grid: Floats, marked: Mask) -> list[tuple[float, float]]:
    """The dose ranges that runs of marked nodes stand for. Each reaches halfway to its neighbours."""
    edges = _cell_edges(grid)
    changes = np.flatnonzero(np.diff(np.concatenate([[False], marked, [False]])))
    return [(float(edges[start]), float(edges[stop])) for start, stop in changes.reshape(-1, 2)]


def _cell_edges(grid: Floats) -> Floats:
    return np.concatenate([grid[:1], (grid[1:] + grid[:-1]) / 2, grid[-1:]])


def _panels(axes: Axes | None) -> tuple[Axes, Axes]:
    main = axes or new_figure(8, 5).add_subplot()
    # An inset shares out the space of any axes, so the user's own layout stays as it is.
    strip = main.inset_axes((0, -0.19, 1, 0.16), sharex=main)
    return main, strip


def _draw_line(axes: Axes, curve: Curve, colour: str, label: str | None = None) -> Any:
    size = len(curve.grid)
    estimates = curve.estimates[:size]
    axes.plot(curve.grid, estimates, color=colour, linewidth=1.2, linestyle=":")
    solid = np.where(curve.supported[:size], estimates, np.nan)
    [line] = axes.plot(curve.grid, solid, color=colour, linewidth=2, label=label)
    for node, atom in enumerate(curve.atoms, start=size):
        at = curve.curve([atom])
        axes.vlines(atom, at["lower"], at["upper"], color=colour, linewidth=1.5)
        face = colour if curve.supported[node] and curve.overlap[node] >= LOW_OVERLAP else "white"
        axes.plot(atom, curve.estimates[node], "o", color=colour, markerfacecolor=face, zorder=4)
    return line


def _finish(main: Axes, strip: Axes, curves: list[Curve], bounds: tuple[str, str]) -> None:
    first = curves[0]
    supported, overlap = first.supported[: len(first.grid)], first.overlap[: len(first.grid)]
    for marked, colour, label in (
        (~supported, GREY, "Too little data"),
        (supported & (overlap < LOW_OVERLAP), AMBER, "Low overlap: leans on the model"),
    ):
        for number, (low, high) in enumerate(stretches(first.grid, marked)):
            main.axvspan(low, high, color=colour, alpha=0.16, lw=0, zorder=0, label=None if number else label)
    main.set_ylim(_vertical_range(curves, bounds))
    main.set_ylabel(fill(f"Mean {first.outcome_name}", 45), **LITERAL)
    main.tick_params(axis="x", labelbottom=False, length=0)
    main.ticklabel_format(useOffset=False, scilimits=(-5, 7))
    tidy(main)
    _draw_doses(strip, first)


def _vertical_range(curves: list[Curve], bounds: tuple[str, str]) -> tuple[float, float]:
    """Room for the supported estimates, and for the first curve's bounds short of where they explode."""
    shown = [curve.supported if curve.supported.any() else ~curve.supported for curve in curves]
    values = np.concatenate([curve.estimates[nodes] for curve, nodes in zip(curves, shown, strict=True)])
    low, high = values.min(), values.max()
    table = curves[0].curve(curves[0].nodes[shown[0]])
    lower, upper = (table[bound] for bound in bounds)
    if np.isfinite(lower).all():
        reach = max(high - low, 2 * np.median(upper - lower))
        low, high = np.clip(lower.min(), low - reach, low), np.clip(upper.max(), high, high + reach)
    margin = 0.06 * (high - low) or 0.05 * abs(high) or 1.0
    return float(low - margin), float(high + margin)


def _draw_doses(strip: Axes, curve: Curve) -> None:
    size = len(curve.grid)
    edges = np.linspace(curve.grid[0], curve.grid[-1], HISTOGRAM_BARS + 1)
    reached = np.interp(edges, _cell_edges(curve.grid), np.cumsum([0, *curve.shares[:size]]))
    strip.bar(
        edges[:-1], 100 * np.diff(reached), np.diff(edges), align="edge", color=GREY, ec="white", lw=0.5
    )
    strip.vlines(curve.atoms, 0, 100 * curve.shares[size:], color="#333333", linewidth=1.5)
    strip.plot(curve.atoms, 100 * curve.shares[size:], "o", color="#333333", markersize=4, clip_on=False)
    strip.set_ylim(bottom=0)
    strip.set_xlabel(fill(curve.dose_name, 90), **LITERAL)
    strip.set_ylabel("% of rows", fontsize=8)
    strip.tick_params(axis="y", labelsize=8)
    strip.spines[["top", "right"]].set_visible(False)


def _with_legend(axes: Axes, handles: list[Any], labels: list[str]) -> Figure:
    place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": 3}
    # The text goes in afterwards, because a legend hides labels that begin with an underscore.
    legend = axes.legend(handles, ["label"] * len(handles), frameon=False, fontsize=8.5, **place)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=fill(label, 36), **LITERAL)
    figure = axes.get_figure(root=True)
    assert figure is not None
    return figure
