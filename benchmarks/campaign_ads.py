"""Run the campaign-ads studies, and redraw the pictures and tables of docs/campaign-ads.md.

python benchmarks/campaign_ads.py [CONFIG ...]
"""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from matplotlib.figure import Figure

from doselab.configs.schema import load_config
from doselab.models.estimands.curve import Curve
from doselab.pipelines.report.drawing import COLOURS, GREY, png
from doselab.pipelines.report.wording import stretches
from doselab.tracking.runs.queries import find_fits, load_curve

DOCS = Path(__file__).resolve().parents[1] / "docs"
STUDIES = ("urban_niebler", "urban_niebler_clustered")
CLAIMS = ((0, 13_000, 25), (13_000, 22_379, 28))  # from, to, and the paper's figure in thousands of dollars


def with_interval(value: float, lower: float, upper: float) -> str:
    return f"{value:z.0f} ({lower:z.0f} to {upper:z.0f})".replace("-", "−")


def average(curve: Curve, low: float, high: float, *, less_zero: bool) -> str:
    """The curve's mean over evenly spread doses, with its 95% interval."""
    doses = np.linspace(low, high, 1000)
    weights = np.array([np.interp(doses, curve.grid, unit).mean() for unit in np.eye(len(curve.grid))])
    weights = np.concatenate([weights, -1.0 * less_zero * (curve.atoms == 0)])
    value, margin = (
        weights @ curve.estimates,
        curve.point_critical * np.sqrt(weights @ curve.covariance @ weights),
    )
    return with_interval(value, value - margin if less_zero else max(value - margin, 0), value + margin)


def table(curves: dict[str, Curve]) -> str:
    lines = [
        "| thousands of dollars | level, no ads | level, up to 13,000 | level, above "
        "| increase, up to 13,000 | increase, above | p, flat curve |",
        "|---|---|---|---|---|---|---|",
    ]
    claimed = " | ".join(str(claim) for *_, claim in CLAIMS)
    lines.append(f"| the paper, read either way | | {claimed} | {claimed} | |")
    for name, curve in curves.items():
        zero, flat = curve.curve([0]), curve.flat_p_value()
        cells = [
            with_interval(zero["estimate"][0], zero["lower"][0], zero["upper"][0]),
            *(average(curve, low, high, less_zero=less) for less in (False, True) for low, high, _ in CLAIMS),
            "< 0.001" if flat < 0.001 else f"{flat:.2g}",
        ]
        lines.append(f"| `{name}` | {' | '.join(cells)} |")
    return "\n".join(lines)


def picture(curves: dict[str, Curve]) -> Figure:
    figure = Figure((10, 5.6), layout="constrained")
    panels = figure.subplots(2, len(curves), sharex=True, sharey="row")
    for (name, curve), level, increase in zip(curves.items(), *panels, strict=True):
        ads, blue = curve.grid / 1000, COLOURS[0]
        values, zero, gains = curve.curve(curve.grid), curve.curve([0]), curve.contrast(curve.grid, 0)
        band = values["band_lower"], values["band_upper"]
        level.fill_between(ads, *band, color=blue, alpha=0.13, lw=0, label="95% band, whole curve")
        level.vlines(0, zero["lower"], zero["upper"], color="black")
        level.plot(0, zero["estimate"], "o", color="black", label="No ads")
        level.set_title(name)
        increase.axhline(0, color="black", lw=0.7)
        increase.set_xlabel("Thousands of ads")
        for axes, shown in ((level, values), (increase, gains)):
            interval = shown["lower"], shown["upper"]
            axes.fill_between(ads, *interval, color=blue, alpha=0.25, lw=0, label="95% interval, one dose")
            axes.plot(ads, shown["estimate"], color=blue)
            starts, ends, claims = np.array(CLAIMS).T
            axes.hlines(claims, starts / 1000, ends / 1000, COLOURS[1], "--", label="The paper's 25 and 28")
            for low, high in stretches(curve.grid, ~values["supported"], widened=True):
                axes.axvspan(low / 1000, high / 1000, color=GREY, alpha=0.2, lw=0, label="Too little data")
            axes.spines[["top", "right"]].set_visible(False)
    panels[0, 0].set(ylabel="Contributions, $1,000", ylim=(0, 90))
    panels[1, 0].set(ylabel="Increase over no ads, $1,000", ylim=(-80, 60))
    legend = {label: mark for mark, label in zip(*panels[0, 0].get_legend_handles_labels(), strict=True)}
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=5, frameon=False)
    return figure


def publish(study: str) -> str:
    """Draw the study's newest runs in the tracking store, and put their table in the page."""
    config = load_config(study)
    newest = {run.estimator: run for run in reversed(find_fits(experiment=config["experiment"]))}
    curves = {name: load_curve(newest[name].id) for name in config["estimators"]}
    (DOCS / "images" / f"{study}.png").write_bytes(png(picture(curves), dpi=90))
    page, start, end = DOCS / "campaign-ads.md", f"<!-- {study} -->", f"<!-- end of {study} -->"
    text = re.sub(f"(?s){start}.*{end}", f"{start}\n\n{table(curves)}\n\n{end}", page.read_text("utf-8"))
    page.write_text(text, "utf-8")
    return table(curves)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=STUDIES, metavar="CONFIG", help=" or ".join(STUDIES))
    with TemporaryDirectory() as folder:
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{folder}/mlflow.db"
        timings = ["| config | seconds, from start to report |", "|---|---|"]
        for study in parser.parse_args().studies:
            started = perf_counter()
            command = [sys.executable, "-m", "doselab", "fit", "--config", study]
            subprocess.run(command, cwd=folder, stdout=sys.stderr, check=True)
            timings.append(f"| `{study}` | {perf_counter() - started:.0f} |")
            print(f"{study}\n\n{publish(study)}\n", flush=True)
    print(*timings, sep="\n")


if __name__ == "__main__":
    main()
