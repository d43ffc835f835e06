"""Elasticities and the best dose against the truth: python -m benchmarks.decisions.best_dose [SAMPLES]."""

import sys
from functools import partial
from multiprocessing import Pool

import numpy as np
import pandas as pd
from scipy.special import expit
from threadpoolctl import threadpool_limits

from doselab import DoseResponse
from doselab.models.arrays import Floats

ROWS = (400, 5000)
UNIT_COST = 3


def chance(price: Floats | float, income: Floats, loyal: Floats) -> Floats:
    """Of a sale. Loyal customers mind the price less."""
    return expit(0.8 * income + 0.5 * loyal - (0.55 - 0.25 * loyal) * (price - 7))


def demand(price: float) -> float:
    points, weights = np.polynomial.hermite_e.hermegauss(30)
    return float(
        np.array([0.7, 0.3]) @ chance(price, points, np.array([[0.0], [1]])) @ weights / weights.sum()
    )


def profit(price: float) -> float:
    return (price - UNIT_COST) * demand(price)


def one_sample(rows: int, seed: int) -> list[dict[str, object]]:
    rng = np.random.default_rng([seed, rows])
    income, loyal = rng.normal(size=rows), 1.0 * (rng.random(rows) < 0.3)
    price = np.exp(2 + 0.12 * income + 0.25 * rng.normal(size=rows))
    sold = rng.random(rows) < chance(price, income, loyal)
    frame = pd.DataFrame({"income": income, "loyal": loyal, "price": price, "sold": sold})
    with threadpool_limits(1):
        model = DoseResponse().fit(frame, dose="price", outcome="sold", covariates=["income", "loyal"])
    best, ratio = model.best_dose(-UNIT_COST, 1).iloc[0], model.contrast(9, 6, "ratio").iloc[0]
    elasticity = model.slope(8, scale="elasticity").iloc[0]
    answers = {
        "ratio": (ratio, demand(9) / demand(6), 1),
        "elasticity": (elasticity, 8 * (demand(8.01) - demand(7.99)) / 0.02 / demand(8), 0),
        "payoff at the chosen dose": (best, profit(best.dose), 0),
        "best dose": (
            pd.Series({"estimate": best.dose, "lower": best.dose_lower, "upper": best.dose_upper}),
            max(np.linspace(4, 15, 221), key=profit),
            np.nan,
        ),
    }
    return [
        {
            "answer": name,
            "square": (found.estimate - truth) ** 2,
            "covers": found.lower <= truth <= found.upper,
            "width": found.upper - found.lower,
            "power": np.nan if np.isnan(null) else float(not found.lower <= null <= found.upper),
        }
        for name, (found, truth, null) in answers.items()
    ]


def main(samples: int) -> None:
    print("| answer | rows | root MSE | covers | width | power |\n|---|---:|---:|---:|---:|---:|")
    with Pool() as pool:
        for rows in ROWS:
            records = pool.map(partial(one_sample, rows), range(samples))
            means = (
                pd.DataFrame([each for sample in records for each in sample])
                .groupby("answer", sort=False)
                .mean()
            )
            for name, row in means.iterrows():
                power = "" if np.isnan(row.power) else f"{row.power:.0%}"
                figures = f"{row.square**0.5:.2g} | {row.covers:.1%} | {row.width:.2g}"
                print(f"| {name} | {rows:,} | {figures} | {power} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
