"""From the records of a study to means, Monte Carlo errors and mean curves."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from doselab.models.arrays import Floats
from doselab.pipelines.simulate.journal import Journal
from doselab.pipelines.simulate.replicate import SCORES, Record
from doselab.pipelines.simulate.study import Study

CURVE_POINTS = 50
ALL_SCENARIOS = "all"


@dataclass(frozen=True, eq=False)
class Summary:
    """A study's results as tables."""

    study: Study
    replicates: pd.DataFrame  # a row per scenario, estimator and replicate
    cells: pd.DataFrame  # a row per scenario and estimator; a column `x_se` is the Monte Carlo error of `x`
    curves: pd.DataFrame  # each cell's mean curve against the truth
    ranking: pd.DataFrame | None

    def curve(self, scenario: str, estimator: str) -> pd.DataFrame:
        return self.curves[(self.curves.scenario == scenario) & (self.curves.estimator == estimator)]


def summarise(study: Study, journal: Journal) -> Summary:
    """Curves are read one at a time, so that memory holds only the scores."""
    cells = [(scenario, estimator) for scenario in study.scenarios for estimator in study.config.estimators]
    scores = [score_table(journal.records(*cell)) for cell in cells]
    replicates = pd.concat(scores, ignore_index=True)
    is_ranked = study.config.curve_risk and len(study.config.estimators) > 1
    return Summary(
        study,
        replicates,
        pd.DataFrame([_means(study, *cell, table) for cell, table in zip(cells, scores, strict=True)]),
        pd.concat([_mean_curve(journal, *cell) for cell in cells], ignore_index=True),
        rank_quality(replicates) if is_ranked else None,
    )


def score_table(records: Iterable[Record]) -> pd.DataFrame:
    rows = [
        (
            each.scenario,
            each.estimator,
            each.replicate,
            each.seed,
            *(each.scores.get(name, np.nan) for name in SCORES),
            each.error,
        )
        for each in records
    ]
    return pd.DataFrame(rows, columns=["scenario", "estimator", "replicate", "seed", *SCORES, "error"])


def rank_quality(replicates: pd.DataFrame) -> pd.DataFrame:
    """How the true error of the estimator with the least `curve_risk` compares with the least true error.

    `regret` is the geometric mean of their ratio, and `picked_best` the share of replicates where it is 1.
    """
    scored = replicates.dropna(subset=["curve_risk", "curve_mse"])
    samples = scored.groupby(["scenario", "replicate"], sort=False)
    top = scored.loc[samples.curve_risk.idxmin()[samples.size() > 1]]
    least = samples.curve_mse.transform("min")[top.index]
    logs = np.log(top.curve_mse / least).where(top.curve_mse > least, 0.0)
    groups = [*logs.groupby(top.scenario, sort=False), (ALL_SCENARIOS, logs)]
    rows = [(name, len(each), np.exp(each.mean()), (each == 0).mean()) for name, each in groups]
    return pd.DataFrame(rows, columns=["scenario", "replicates", "regret", "picked_best"])


def _means(study: Study, scenario: str, estimator: str, table: pd.DataFrame) -> dict[str, Any]:
    row: dict[str, Any] = {"scenario": scenario, "estimator": estimator}
    row |= {"replicates": len(table), "failed": int((table.error != "").sum())}
    for name in SCORES:
        row |= {name: table[name].mean(), f"{name}_se": table[name].sem()}
    return row | {"published": study.scenarios[scenario].published.get(estimator, np.nan)}


def _mean_curve(journal: Journal, scenario: str, estimator: str) -> pd.DataFrame:
    """The means over the doses that every replicate scored, with the estimate's spread around its truth."""
    ends = [
        (min(scored), max(scored))
        for each in journal.records(scenario, estimator)
        if (scored := each.curve.get("dose"))
    ]
    if not ends:
        return pd.DataFrame(
            columns=["scenario", "estimator", "dose", "estimate", "truth", "error_sd"]
        ).infer_objects()
    lows, highs = np.transpose(ends)
    doses = np.unique(np.linspace(lows.max(), highs.min(), CURVE_POINTS))
    totals: dict[str, Floats] = defaultdict(lambda: np.zeros(len(doses)))
    for record in journal.records(scenario, estimator):
        if curve := record.curve:
            order = np.argsort(curve["dose"])
            values = {
                name: np.interp(doses, np.take(curve["dose"], order), np.take(curve[name], order))
                for name in ("estimate", "truth", "stated")
                if name in curve
            }
            for name, value in (values | {"square": (values["estimate"] - values["truth"]) ** 2}).items():
                totals[name] += value
    means = {name: total / len(ends) for name, total in totals.items()}
    variance = means.pop("square") - (means["estimate"] - means["truth"]) ** 2
    labels = {"scenario": scenario, "estimator": estimator, "dose": doses}
    return pd.DataFrame(labels | means | {"error_sd": np.sqrt(np.maximum(variance, 0))})
