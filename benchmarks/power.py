"""The flat test and the average slope, beside least squares that is told the shape and the confounders' form.

python -m benchmarks.power [--samples N] [--rows N ...] [--only CASE ...]
"""

import argparse
from collections.abc import Callable
from functools import partial
from multiprocessing import Pool
from typing import NamedTuple

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import expit
from threadpoolctl import threadpool_limits

from doselab.models.analysis import Analysis
from doselab.models.arrays import Floats
from doselab.models.data.sample import Sample
from doselab.models.settings import Settings

Z = 2.8  # the effect's size in standard errors, which gives least squares a power of 80%


class Case(NamedTuple):
    shape: Callable[[Floats], Floats] = np.asarray
    dose: Callable[[Floats], Floats] = np.asarray  # from a normal one
    noise: Callable[[Floats], Floats] = np.ones_like  # its SD at each dose
    clusters: int = 0
    binary: bool = False


CASES = {
    "trend": Case(),
    "trend, skewed dose": Case(dose=lambda normal: np.exp(0.8 * normal)),
    "trend, skewed dose, noise grows with it": Case(dose=lambda normal: np.exp(0.8 * normal), noise=np.sqrt),
    "trend, many zeros": Case(dose=lambda normal: normal.clip(0)),
    "trend, yes/no outcome": Case(binary=True),
    "hump": Case(shape=lambda t: np.exp(-(t**2))),
    "jump": Case(shape=lambda t: 1.0 * (t > 0.5)),
    "trend, 5 clusters": Case(clusters=5),
    "trend, 10 clusters": Case(clusters=10),
}


def draw(case: Case, rows: int, z: float, seed: int) -> tuple[Sample, float, float]:
    """A sample, its true average slope, and the p-value of least squares."""
    rng = np.random.default_rng([seed, rows, int(z)])
    x, cluster = rng.normal(size=(5, rows)), rng.integers(case.clusters or 1, size=rows)
    shifts = 0.5 * rng.normal(size=(2, case.clusters or 1))[:, cluster] * bool(case.clusters)
    t = case.dose(0.6 * x[0] - 0.4 * x[1] + 0.3 * (x[2] ** 2 - 1) + shifts[0] + rng.normal(size=rows))
    levels = [cluster == k for k in range(case.clusters or 1)]
    known = np.column_stack([x[0], x[1], x[2] ** 2, np.sin(x[3]), *levels])
    shape, baseline = case.shape(t), x[0] + 0.5 * x[1] + 0.5 * (x[2] ** 2 - 1) + np.sin(x[3])
    effect = shape * z / np.linalg.norm(sm.OLS(shape, known).fit().resid)
    if case.binary:
        effect *= 2.4  # about 1 / √(p (1 − p))
        y, curve = (
            1.0 * (rng.random(rows) < expit(effect + baseline)),
            expit(effect[:, None] + baseline[:500]).mean(axis=1),
        )
    else:
        y, curve = effect + baseline + shifts[1] + case.noise(t) * rng.normal(size=rows), effect
    family = sm.families.Binomial() if case.binary else None
    told = sm.GLM(y, np.column_stack([shape, known]), family, var_weights=case.noise(t) ** -2).fit()
    sample = Sample.from_arrays(x.T, t, y, clusters=cluster if case.clusters else None)
    return sample, np.polyfit(t, curve, 1)[0], told.pvalues[0]


def one_sample(name: str, rows: int, z: float, seed: int) -> dict[str, float]:
    """It skips validation, which refuses fewer than 10 clusters."""
    sample, truth, told = draw(CASES[name], rows, z, seed)
    with threadpool_limits(1):
        [result] = Analysis(sample, Settings(), quick_overlap=True).fit()
    estimate, _, lower, upper = (column.item() for column in result.curve.average_slope().values())
    return {
        "rejects": result.curve.flat_p_value() < 0.05,
        "told": told < 0.05,
        "square": (estimate - truth) ** 2,
        "covers": lower <= truth <= upper,
        "width": upper - lower,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000])
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    print(
        "| case | rows | null rejected | power | least squares' power | slope's root MSE | covers | width |"
    )
    print("|---" + "|---:" * 7 + "|")
    with Pool() as pool:
        for rows in arguments.rows:
            for name in arguments.only:
                null, weak = (
                    pd.DataFrame(
                        pool.map(partial(one_sample, name, rows, z), range(arguments.samples))
                    ).mean()
                    for z in (0, Z)
                )
                shares = f"{null.rejects:.1%} | {weak.rejects:.0%} | {weak.told:.0%}"
                slope = f"{weak.square**0.5:.2g} | {weak.covers:.0%} | {weak.width:.2g}"
                print(f"| {name} | {rows:,} | {shares} | {slope} |", flush=True)


if __name__ == "__main__":
    main()
