"""Figures of curves. They use no pyplot and no global state, and draw users' text literally."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import AutoLocator, LogLocator, PercentFormatter
from mpl_toolkits.axes_grid1 import make_axes_locatable  # type: ignore[import-untyped]

from doselab.models.arrays import Floats, Mask
from doselab.models.estimands.curve import LOW_OVERLAP, Columns, Curve
from doselab.pipelines.report.drawing import AMBER, COLOURS, GREY, literal, readable_ticks
from doselab.pipelines.report.wording import capital, stretches

HISTOGRAM_BARS = 30
Place = Axes | SubFigure | None


def plot_curve(curve: Curve, axes: Place = None) -> Figure:
    """The curve with its interval and band, and the dose distribution beneath."""
    (main, strip), table = _panels(axes), curve.curve(curve.nodes)
    _shade(main, curve, table, "band_", COLOURS[0], 0.13, f"{curve.confidence} band, whole curve")
    _shade(main, curve, table, "", COLOURS[0], 0.25, f"{curve.confidence} interval, one dose")
    _draw_line(main, curve, table, COLOURS[0], "Estimate")
    _finish(main, strip, curve, capital(curve.measure))
    main.set_ylim(_vertical_range([(curve, table)], "band_"))
    return _with_legend(main, *main.get_legend_handles_labels())


def plot_curves(curves: Mapping[str, Curve], axes: Place = None) -> Figure:
    """Several curves of one outcome. The interval, the marks and the doses beneath are the first one's."""
    main, strip = _panels(axes)
    (first, table), *others = [(curve, curve.curve(curve.nodes)) for curve in curves.values()]
    _shade(main, first, table, "", COLOURS[0], 0.15)
    lines = [
        _draw_line(main, *pair, colour) for pair, colour in zip([(first, table), *others], cycle(COLOURS))
    ]
    _finish(main, strip, first, capital(first.measure))
    main.set_ylim(_vertical_range([(first, table)], "", others))
    marks, meanings = main.get_legend_handles_labels()
    return _with_legend(main, [*lines, *marks], [*curves, *meanings])


def plot_horizons(curves: Sequence[Curve], axes: Place = None) -> Figure:
    """The risk by each horizon, with its interval. The marks are those of the last."""
    if len(curves) == 1:
        return plot_curve(curves[0], axes)
    (main, strip), last = _panels(axes), curves[-1]
    pairs = [(curve, curve.curve(curve.nodes)) for curve in curves[::-1]]
    for (curve, table), colour in zip(pairs, cycle(COLOURS)):
        _shade(main, curve, table, "", colour, 0.15)
        _draw_line(main, curve, table, colour, f"By {curve.horizon:g}")
    _finish(main, strip, last, f"Risk of {last.outcome_label}")
    main.set_ylim(_vertical_range(pairs, ""))
    return _with_legend(main, *main.get_legend_handles_labels())


def plot_contrast(
    curve: Curve, baseline: float, scale: Literal["difference", "ratio"], axes: Place = None
) -> Figure:
    """Each dose against a reference dose, with its interval. Ratios get a logarithmic axis."""
    table, is_ratio = curve.contrast(curve.nodes, baseline, scale), scale == "ratio"
    if np.isnan(table["estimate"]).all():
        raise ValueError(f"The baseline {baseline:g} is outside the observed doses.")
    main, strip = _panels(axes)
    _shade(main, curve, table, "", COLOURS[0], 0.25, f"{curve.confidence} interval")
    main.axhline(float(is_ratio), color=GREY, linewidth=1)
    _draw_line(main, curve, table, COLOURS[0], "Estimate")
    label = f"{capital(curve.measure)}, {'over' if is_ratio else 'less'} that at {baseline:g}"
    _finish(main, strip, curve, label, scale)
    if is_ratio:  # a mean that cannot be told from zero leaves the interval no end
        logs = {name: np.log(table[name].clip(1e-3, 1e3)) for name in ("estimate", "lower", "upper")}
        _logarithmic_axis(main, *np.exp(_vertical_range([(curve, logs)], "")))
    else:
        main.set_ylim(_vertical_range([(curve, table)], ""))
    return _with_legend(main, *main.get_legend_handles_labels())


def dose_title(curve: Curve) -> str:
    return _with_unit(curve.dose_label, curve.labels.get("dose_unit"))


def _with_unit(label: str, unit: str | None) -> str:
    return f"{label} ({unit})" if unit else label


def _shown(curve: Curve) -> Mask:
    return np.asarray(curve.supported | ~curve.supported[: len(curve.grid)].any())


def _shade(
    axes: Axes, curve: Curve, table: Columns, prefix: str, colour: str, alpha: float, label: str = ""
) -> None:
    """Only where there are enough data. Beyond, it would dwarf the rest or be cut off."""
    lower, upper, shown = (
        each[: len(curve.grid)] for each in (table[f"{prefix}lower"], table[f"{prefix}upper"], _shown(curve))
    )
    if np.isfinite(lower).any():
        axes.fill_between(
            curve.grid, lower, upper, shown.tolist(), color=colour, alpha=alpha, lw=0, label=label or None
        )


def _cell_edges(grid: Floats) -> Floats:
    return np.concatenate([grid[:1], (grid[1:] + grid[:-1]) / 2, grid[-1:]])


def _panels(axes: Place) -> tuple[Axes, Axes]:
    if not isinstance(axes, Axes):
        main, strip = (axes or Figure((7, 4.8), layout="constrained")).subplots(
            2, sharex=True, height_ratios=(5, 1)
        )
        return main, strip
    # The strip takes its room from the axes, so the user's own layout stays as it is.
    return axes, make_axes_locatable(axes).append_axes("bottom", "18%", pad=0.12, sharex=axes)


def _draw_line(axes: Axes, curve: Curve, table: Columns, colour: str, label: str | None = None) -> Any:
    """`table` has a row for each node."""
    size = len(curve.grid)
    estimates = table["estimate"][:size]
    axes.plot(curve.grid, estimates, color=colour, linewidth=1.2, linestyle=":")
    solid = np.where(curve.supported[:size], estimates, np.nan)
    [line] = axes.plot(curve.grid, solid, color=colour, linewidth=2, label=label)
    for node, atom in enumerate(curve.atoms, start=size):
        axes.vlines(atom, table["lower"][node], table["upper"][node], color=colour, linewidth=1.5)
        face = colour if curve.supported[node] and curve.overlap[node] >= LOW_OVERLAP else "white"
        axes.plot(atom, table["estimate"][node], "o", color=colour, markerfacecolor=face, zorder=4)
    return line


def _finish(main: Axes, strip: Axes, first: Curve, label: str, scale: str = "level") -> None:
    size, edges = len(first.grid), _cell_edges(first.grid)
    leaning = first.supported & (first.overlap < LOW_OVERLAP)
    # A dose between two nodes is supported only when both are. Low overlap marks a node's whole cell.
    cells = [
        (edges[low], edges[high + 1])
        for low, high in np.array(stretches(np.arange(size, dtype=float), leaning[:size], widened=False), int)
    ]
    reach = np.ptp(first.nodes) / 100
    cells += [(atom - reach, atom + reach) for atom in first.atoms[leaning[size:]]]
    for ranges, colour, meaning in (
        (stretches(first.grid, ~first.supported[:size], widened=True), GREY, "Too little data"),
        (cells, AMBER, "Low overlap"),
    ):
        for number, (low, high) in enumerate(ranges):
            main.axvspan(
                low, high, color=colour, alpha=0.2, lw=0, zorder=0, label=None if number else meaning
            )
    unit = (
        "percentage points" if first.is_risk and scale == "difference" else first.labels.get("outcome_unit")
    )
    main.yaxis.label.update(literal(_with_unit(label, None if scale == "ratio" else unit), 32))
    main.tick_params(axis="x", labelbottom=False, length=0)
    readable_ticks(main.xaxis)
    readable_ticks(main.yaxis)
    if first.is_risk:
        main.yaxis.set_major_formatter(PercentFormatter(1, symbol="%" * (scale == "level")))
    main.spines[["top", "right"]].set_visible(False)
    main.grid(color="#e3e6ea", linewidth=0.6)
    main.set_axisbelow(True)
    _draw_doses(strip, first)


def _logarithmic_axis(axes: Axes, low: float, high: float) -> None:
    """With plain labels, and even ones where the range holds too few powers of ten."""
    axes.set(yscale="log", ylim=(low, high))
    if high < 1000 * low:
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)) if high > 8 * low else AutoLocator())
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()


def _vertical_range(
    shaded: Sequence[tuple[Curve, Columns]], prefix: str, plain: Sequence[tuple[Curve, Columns]] = ()
) -> tuple[float, float]:
    """Room for all that is shaded, and for every supported estimate."""
    parts = [table["estimate"][_shown(curve)] for curve, table in (*shaded, *plain)]
    parts += [table[prefix + end][_shown(curve)] for curve, table in shaded for end in ("lower", "upper")]
    low, high = np.nanmin(values := np.concatenate(parts)), np.nanmax(values)
    margin = 0.06 * (high - low) or 0.05 * abs(high) or 1.0
    return float(low - margin), float(high + margin)


def _draw_doses(strip: Axes, curve: Curve) -> None:
    size = len(curve.grid)
    edges = np.linspace(curve.grid[0], curve.grid[-1], HISTOGRAM_BARS + 1)
    reached = np.interp(edges, _cell_edges(curve.grid), np.cumsum([0, *curve.shares[:size]]))
    strip.bar(
        edges[:-1], 100 * np.diff(reached), np.diff(edges), align="edge", color=GREY, ec="white", lw=0.5
    )
    tallest = 100 * np.diff(reached).max()
    for atom, share in zip(curve.atoms, curve.shares[size:], strict=True):
        # A heavy atom is cut short, or it would flatten the bars. Its label goes in the lane above them.
        strip.plot(
            [atom, atom], [0, min(100 * share, tallest)], "-o", color="#333333", markersize=4, markevery=[1]
        )
        side = "left" if atom <= curve.grid[0] else "right" if atom >= curve.grid[-1] else "center"
        words = f"{share:.0%} at {atom:g}" if len(curve.atoms) < 3 else f"{share:.0%}"
        strip.text(atom, 1.2 * tallest, words, fontsize=8, ha=side, va="bottom")
    strip.set_ylim(0, tallest * (2 if len(curve.atoms) else 1.1))
    strip.xaxis.label.update(literal(dose_title(curve), 50))
    strip.set_ylabel(f"% of\n{curve.counted}", fontsize=8)
    strip.tick_params(axis="y", labelsize=8)
    strip.spines[["top", "right"]].set_visible(False)


def _with_legend(axes: Axes, handles: list[Any], labels: list[str]) -> Figure:
    place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": 2}
    # The text goes in afterwards, because a legend hides labels that begin with an underscore.
    legend = axes.legend(
        handles,
        ["label"] * len(handles),
        frameon=False,
        fontsize=8.5,
        columnspacing=1,
        handlelength=1.4,
        borderaxespad=0.1,
        **place,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.update(literal(label, 24))
    figure = axes.get_figure(root=True)
    assert figure is not None
    return figure
