"""A study's results in the paper's shape: a row per scenario and a column per estimator."""

from math import floor, isfinite, log10
from typing import Any

import pandas as pd

from doselab.pipelines.report.wording import markdown_text
from doselab.pipelines.simulate.replicate import ERRORS
from doselab.pipelines.simulate.summary import Summary


def score_tables(summary: Summary) -> dict[str, pd.DataFrame]:
    """A table of text for each score that the study has, by title. The config's own score comes first."""
    config, cells = summary.study.config, summary.cells
    errors = [name for name in ERRORS if name != "paper_mse" or "stated" in summary.curves]
    others = [
        name
        for name in ("coverage", "band_coverage", "interval_width", "band_width", "flat_rejected")
        if cells[name].notna().any()
    ]
    tables = {
        f"{score}, mean ± Monte Carlo error over {config.replicates:,} replicates": _wide(summary, score)
        for score in dict.fromkeys([config.score, *errors, *others])
    }
    if summary.ranking is not None:
        title = "curve_mse of the estimator with the lowest curve_risk, over the best one's (regret)"
        tables[title] = summary.ranking.round(2).astype(str)
    return tables


def as_markdown(tables: dict[str, pd.DataFrame]) -> str:
    blocks = []
    for title, table in tables.items():
        rows = [
            map(markdown_text, table.columns),
            ["---"] * table.shape[1],
            *table.map(markdown_text).to_numpy(),
        ]
        blocks.append(f"{title}:\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows))
    return "\n".join(blocks)


def failure_lines(summary: Summary) -> list[str]:
    total = summary.study.config.replicates
    failed = summary.replicates[summary.replicates.error != ""]
    return [
        f"{estimator} failed on {len(rows):,} of {total:,} replicates of {scenario}, "
        f"which its means leave out. Replicate {rows.replicate.iloc[0]}: {rows.error.iloc[0]}"
        for (scenario, estimator), rows in failed.groupby(["scenario", "estimator"], sort=False)
    ]


def _wide(summary: Summary, score: str) -> pd.DataFrame:
    columns: dict[str, list[str]] = {"scenario": list(summary.study.scenarios)}
    for estimator, cells in summary.cells.groupby("estimator", sort=False):
        columns[estimator] = [_cell(cell, score) for cell in cells.to_dict("records")]
        if score == summary.study.config.score and cells.published.notna().any():
            columns[f"{estimator}, published"] = [
                f"{value:g}" if isfinite(value) else "" for value in cells.published
            ]
    return pd.DataFrame(columns)


def _cell(cell: dict[str, Any], score: str) -> str:
    mean, error = cell[score], cell[f"{score}_se"]
    if cell["failed"] == cell["replicates"]:
        return "all failed"
    text = f"{mean:.3g}"
    if 1e-7 < error < 1e7:
        places = max(1 - floor(log10(error)), 0)  # two figures of the error
        text = f"{mean:.{places}f} ± {error:.{places}f}"
    elif isfinite(error):
        text += f" ± {error:.2g}"
    return text + (f" ({cell['failed']:,} failed)" if cell["failed"] else "")
