"""Figures of curves. They use no pyplot and no global state, and draw users' text literally."""

import warnings
from collections.abc import Mapping, Sequence
from io import BytesIO
from itertools import cycle
from textwrap import fill
from typing import Any, Literal

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import AutoLocator, LogLocator
from mpl_toolkits.axes_grid1 import make_axes_locatable  # type: ignore[import-untyped]

from doselab.models.arrays import Floats
from doselab.models.estimands.curve import LOW_OVERLAP, Columns, Curve
from doselab.pipelines.report.wording import capital, stretches

COLOURS = ("#0b5cad", "#d55e00", "#00875f", "#b0509a", "#8a6d00", "#3aa0d8", "#555555", "#b3122e")
GREY, AMBER = "#8a929c", "#f0b429"
HISTOGRAM_BARS = 30
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
Place = Axes | SubFigure | None


def plot_curve(curve: Curve, axes: Place = None) -> Figure:
    """The curve with its interval and band, and the dose distribution beneath."""
    main, strip = _panels(axes)
    table = curve.curve(curve.grid)
    if np.isfinite(table["std_error"]).any():
        shade: dict[str, Any] = {"color": COLOURS[0], "linewidth": 0}
        band, interval = (table["band_lower"], table["band_upper"]), (table["lower"], table["upper"])
        main.fill_between(
            curve.grid, *band, alpha=0.13, label=f"{curve.confidence} band, whole curve", **shade
        )
        main.fill_between(
            curve.grid, *interval, alpha=0.25, label=f"{curve.confidence} interval, one dose", **shade
        )
    _draw_line(main, curve, curve.curve(curve.nodes), COLOURS[0], "Estimate")
    _finish(main, strip, curve, capital(curve.measure))
    main.set_ylim(_range_of_curves([curve], ("band_lower", "band_upper")))
    return _with_legend(main, *main.get_legend_handles_labels())


def plot_curves(curves: Mapping[str, Curve], axes: Place = None) -> Figure:
    """Several curves of one outcome. The interval, the marks and the doses beneath are the first one's."""
    main, strip = _panels(axes)
    first = next(iter(curves.values()))
    table = first.curve(first.grid)
    main.fill_between(first.grid, table["lower"], table["upper"], color=COLOURS[0], alpha=0.15, linewidth=0)
    lines = [
        _draw_line(main, curve, curve.curve(curve.nodes), colour)
        for curve, colour in zip(curves.values(), cycle(COLOURS))
    ]
    _finish(main, strip, first, capital(first.measure))
    main.set_ylim(_range_of_curves(list(curves.values()), ("lower", "upper")))
    marks, meanings = main.get_legend_handles_labels()
    return _with_legend(main, [*lines, *marks], [*curves, *meanings])


def plot_horizons(curves: Sequence[Curve], axes: Place = None) -> Figure:
    """The risk by each horizon, with its interval. The marks are those of the last."""
    if len(curves) == 1:
        return plot_curve(curves[0], axes)
    (main, strip), last = _panels(axes), curves[-1]
    for curve, colour in zip(curves[::-1], cycle(COLOURS)):
        table = curve.curve(curve.grid)
        main.fill_between(curve.grid, table["lower"], table["upper"], color=colour, alpha=0.15, linewidth=0)
        _draw_line(main, curve, curve.curve(curve.nodes), colour, f"By {curve.horizon:g}")
    _finish(main, strip, last, f"Risk of {last.outcome_name}, with {last.confidence} intervals")
    ranges = np.array([_range_of_curves([curve], ("lower", "upper")) for curve in curves])
    main.set_ylim(ranges.min(), ranges.max())
    return _with_legend(main, *main.get_legend_handles_labels())


def plot_contrast(
    curve: Curve, baseline: float, scale: Literal["difference", "ratio"], axes: Place = None
) -> Figure:
    """Each dose against a reference dose, with its interval. Ratios get a logarithmic axis."""
    table, size, is_ratio = curve.contrast(curve.nodes, baseline, scale), len(curve.grid), scale == "ratio"
    if np.isnan(table["estimate"]).all():
        raise ValueError(f"The baseline {baseline:g} is outside the observed doses.")
    main, strip = _panels(axes)
    estimates, lower, upper = (table[name] for name in ("estimate", "lower", "upper"))
    if np.isfinite(lower).any():
        shade: dict[str, Any] = {"color": COLOURS[0], "linewidth": 0, "alpha": 0.25}
        main.fill_between(
            curve.grid, lower[:size], upper[:size], label=f"{curve.confidence} interval", **shade
        )
    main.axhline(float(is_ratio), color=GREY, linewidth=1)
    _draw_line(main, curve, table, COLOURS[0], "Estimate")
    label = f"{capital(curve.measure)}, {'over' if is_ratio else 'less'} that at {baseline:g}"
    _finish(main, strip, curve, label)
    shown = (curve.supported | ~curve.supported.any()) & np.isfinite(estimates)
    figures = np.array([estimates, lower, upper])[:, shown]
    if is_ratio:
        _logarithmic_axis(main, *np.exp(_vertical_range(*np.log(np.maximum(figures, 1e-300)))))
    else:
        main.set_ylim(_vertical_range(*figures))
    return _with_legend(main, *main.get_legend_handles_labels())


def png(figure: Figure, dpi: int = 150) -> bytes:
    return _saved(figure, format="png", dpi=dpi, metadata={"Software": None})


def svg(figure: Figure) -> bytes:
    """Its text stays text, so a browser draws scripts that matplotlib's own font lacks."""
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "doselab"}):
        return _saved(figure, format="svg", metadata={"Creator": None, "Date": None})


def _saved(figure: Figure, **options: Any) -> bytes:
    with BytesIO() as buffer, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(buffer, **options)
        return buffer.getvalue()


def wrapped(text: str, width: int) -> str:
    """Wrapped, and without the control characters that an SVG cannot hold."""
    return fill("".join(c if c.isprintable() else " " for c in text), width, max_lines=3, placeholder="…")


def _cell_edges(grid: Floats) -> Floats:
    return np.concatenate([grid[:1], (grid[1:] + grid[:-1]) / 2, grid[-1:]])


def _panels(axes: Place) -> tuple[Axes, Axes]:
    if not isinstance(axes, Axes):
        main, strip = (axes or Figure((8, 5), layout="constrained")).subplots(
            2, sharex=True, height_ratios=(5.5, 1)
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


def _finish(main: Axes, strip: Axes, first: Curve, label: str) -> None:
    supported = first.supported[: len(first.grid)]
    leaning = supported & (first.overlap[: len(first.grid)] < LOW_OVERLAP)
    # A dose between two nodes is supported only when both are.
    for ranges, colour, meaning in (
        (stretches(first.grid, ~supported, widened=True), GREY, "Too little data"),
        (stretches(first.grid, leaning, widened=False), AMBER, "Low overlap: leans on the model"),
    ):
        for number, (low, high) in enumerate(ranges):
            main.axvspan(
                low, high, color=colour, alpha=0.16, lw=0, zorder=0, label=None if number else meaning
            )
    main.set_ylabel(wrapped(label, 45), **LITERAL)
    main.tick_params(axis="x", labelbottom=False, length=0)
    main.ticklabel_format(useOffset=False, scilimits=(-5, 7))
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


def _range_of_curves(curves: list[Curve], bounds: tuple[str, str]) -> tuple[float, float]:
    """That of the supported estimates, and of the first curve's bounds."""
    shown = [curve.supported if curve.supported.any() else ~curve.supported for curve in curves]
    values = np.concatenate([curve.estimates[nodes] for curve, nodes in zip(curves, shown, strict=True)])
    table = curves[0].curve(curves[0].nodes[shown[0]])
    return _vertical_range(values, *(table[bound] for bound in bounds))


def _vertical_range(values: Floats, lower: Floats, upper: Floats) -> tuple[float, float]:
    """Room for the values, and for their bounds short of where they explode."""
    low, high = values.min(), values.max()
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
    top = 130 * np.diff(reached).max()
    for atom, share in zip(curve.atoms, curve.shares[size:], strict=True):
        # A heavy atom is cut short and labelled, or it would flatten the bars.
        height, side = min(100 * share, 0.9 * top), 1 if atom < curve.grid[-1] else -1
        strip.plot([atom, atom], [0, height], "-o", color="#333333", markersize=4, markevery=[1])
        place: dict[str, Any] = {"textcoords": "offset points", "ha": "left" if side > 0 else "right"}
        strip.annotate(
            f"{share:.0%} at exactly {atom:g}", (atom, 0.8 * top), (5 * side, 0), fontsize=8, **place
        )
    strip.set_ylim(0, top)
    strip.set_xlabel(wrapped(curve.dose_name, 90), **LITERAL)
    strip.set_ylabel(f"% of {curve.counted}", fontsize=8)
    strip.tick_params(axis="y", labelsize=8)
    strip.spines[["top", "right"]].set_visible(False)


def _with_legend(axes: Axes, handles: list[Any], labels: list[str]) -> Figure:
    place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": 3}
    # The text goes in afterwards, because a legend hides labels that begin with an underscore.
    legend = axes.legend(handles, ["label"] * len(handles), frameon=False, fontsize=8.5, **place)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=wrapped(label, 36), **LITERAL)
    figure = axes.get_figure(root=True)
    assert figure is not None
    return figure
