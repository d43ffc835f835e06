"""Rates, times to an event and panels against the truth, beside the textbook regression.

python -m benchmarks.layouts.run SET SAMPLES CSV [--scale TIMES] [--effect SIZE] [--questions] [--alone]

It adds the samples that CSV lacks, and prints its table. SET is part of a design's name or of its module's.
"""

import argparse
import logging
from functools import partial
from itertools import product
from multiprocessing import Pool
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.layouts.textbook import textbook_curve
from doselab import DoseResponse
from doselab.models.designs import DESIGNS, make_design
from doselab.models.estimands.curve import line_weights

NAMES = [name for name, path in DESIGNS.items() if any(k in path for k in ("rates_", "events_", "panels_"))]
BIAS_DOSES = [f"z{k}" for k in range(5)]
POLICY_SHIFT = 0.25  # in SDs of the dose


def covers(answer: pd.DataFrame, truth: Any) -> float:
    return float(np.mean((answer.lower <= truth) & (truth <= answer.upper)))


def one_sample(asked: argparse.Namespace, task: tuple[int, str]) -> dict[str, Any]:
    seed, name = task
    rows = round(asked.scale * make_design(name).rows)
    design: Any = make_design(name, {"rows": rows, "effect": asked.effect})
    table = design.table(np.random.default_rng([seed, rows]))
    roles = {"dose": "dose", "outcome": "outcome"} | design.roles
    roles.setdefault("covariates", [column for column in table if column not in roles.values()])
    with threadpool_limits(1):
        model = DoseResponse().fit(table, **roles)
        doses, fitted = np.linspace(*np.percentile(table.dose, [5, 95]), 25), model.result.curve
        curve, truth, slope = model.curve(doses), design.curve(doses), model.average_slope()
        line = line_weights(fitted.nodes, fitted.shares)
        true_slope = line @ design.curve(fitted.nodes)
        record = {
            "design": name,
            "seed": seed,
            "square": np.mean((curve.estimate - truth) ** 2),
            "shape_square": np.var(curve.estimate - truth),
            "covers": covers(curve, truth),
            "width": np.mean(curve.upper - curve.lower),
            **dict(zip(BIAS_DOSES, ((curve.estimate - truth) / curve.std_error)[::6], strict=True)),
            "slope_error": slope.estimate.item() - true_slope,
            "slope_se": slope.std_error.item(),
            "slope_covers": covers(slope, true_slope),
            "power": model.flat_p_value() < 0.05,
        }
        if not asked.alone:
            usual = textbook_curve(table, roles, np.append(doses, fitted.nodes))
            record["usual_square"] = np.mean((usual[:25] - truth) ** 2)
            record["usual_shape_square"] = np.var(usual[:25] - truth)
            record["usual_slope_error"] = line @ usual[25:] - true_slope
        return record | (_questions(design, table, model, doses) if asked.questions else {})


def _questions(design: Any, table: pd.DataFrame, model: DoseResponse, doses: Any) -> dict[str, float]:
    """The truths are those of the sample's own rows."""
    ends, side = doses[[-7, 6]], table[design.by]
    side = side > side.median() if side.dtype.kind in "fi" and side.nunique() > 4 else side
    effects = [-np.diff(design.average(rows, ends))[0] for _, rows in table.groupby(side)]
    dose, shift = table.dose.to_numpy(float), POLICY_SHIFT * table.dose.std()
    changes = design.mean(table, np.minimum(dose + shift, dose.max())) - design.mean(table, dose)
    weights = table[design.roles["exposure"]] if "exposure" in design.roles else None
    own = model.predict(some := table.head(300), ends[:1], ends[1])
    own_effects = np.subtract(*(design.mean(some, np.full(len(some), end)) for end in ends))
    return {
        "ratio": covers(model.contrast(*ends, scale="ratio"), np.divide(*design.curve(ends))),
        "groups": covers(model.contrast(*ends, by=side), np.array(effects)),
        "policy": covers(model.policy(shift=shift), np.average(changes, weights=weights)),
        "row's level": covers(own, design.mean(some, np.full(len(some), ends[0]))),
        "row's effect": covers(own.assign(lower=own.contrast_lower, upper=own.contrast_upper), own_effects),
    }


def summary(records: pd.DataFrame) -> pd.DataFrame:
    squares = records.filter(like="slope_error").pow(2).add_suffix("²")
    means = pd.concat([records, squares], axis=1).groupby("design").mean().reindex(NAMES).dropna(how="all")
    table = {
        "samples": records.design.value_counts(),
        "root MSE": means.square**0.5,
        "covers": means.covers,
        "width": means.width,
        "bias in SEs": means[BIAS_DOSES].abs().mean(axis=1),
        "largest": means[BIAS_DOSES].abs().max(axis=1),
        "slope covers": means.slope_covers,
        "its bias": means.slope_error / means.slope_se,
        "power": means.power,
    }
    if "usual_square" in means:
        table["MSE over textbook's"] = means.square / means.usual_square
        table["less the level"] = means.shape_square / means.usual_shape_square
        table["slope's error over its"] = (means["slope_error²"] / means["usual_slope_error²"]) ** 0.5
    return pd.DataFrame(table, means.index).join(
        means.loc[:, "ratio":"row's effect"] if "ratio" in means else []
    )


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("designs")
    parser.add_argument("samples", type=int)
    parser.add_argument("out", type=Path)
    parser.add_argument("--scale", type=float, default=1, help="times each design's rows")
    parser.add_argument("--effect", type=float, default=1, help="0 measures the flat test's size")
    parser.add_argument("--questions", action="store_true", help="ratios, groups, policies and rows too")
    parser.add_argument("--alone", action="store_true", help="without the textbook regression")
    asked = parser.parse_args()
    logging.getLogger("doselab").setLevel(logging.ERROR)
    done = set(pd.read_csv(asked.out).set_index(["seed", "design"]).index) if asked.out.exists() else set()
    names = [name for name in NAMES if asked.designs in name + DESIGNS[name]]
    tasks = [task for task in product(range(asked.samples), names) if task not in done]
    with Pool() as pool:
        for record in pool.imap_unordered(partial(one_sample, asked), tasks):
            pd.DataFrame([record]).to_csv(asked.out, mode="a", header=not asked.out.exists(), index=False)
    print(summary(pd.read_csv(asked.out)).to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
