"""Groups and policies on awkward tables: python -m benchmarks.decisions.awkward [SAMPLES].

In each, a dose of one more unit adds 0.2 to the outcome, and 0.45 in a minority of 15%.
"""

import logging
import sys
from itertools import product
from multiprocessing import Pool

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import norm
from threadpoolctl import threadpool_limits

from benchmarks.decisions.questions import Record, scored
from doselab import DoseResponse

KINDS = ("plain", "clusters", "weights", "gaps", "lost outcomes", "group not adjusted for", "wrong model")
ROWS, MINORITY = 1500, 0.15


class RightDensity:
    """That of the kind "wrong model"."""

    def fit(self, x: np.ndarray, doses: np.ndarray) -> None:
        self.slopes = np.linalg.lstsq(self._terms(x), doses)[0]
        self.spread = np.std(doses - self._terms(x) @ self.slopes)

    def density(self, doses: np.ndarray, x: np.ndarray) -> np.ndarray:
        return norm.pdf(doses, self._terms(x) @ self.slopes, self.spread)

    def _terms(self, x: np.ndarray) -> np.ndarray:
        return np.column_stack([np.ones(len(x)), x[:, 0], x[:, 1] ** 2])


def draw(kind: str, rng: np.random.Generator) -> pd.DataFrame:
    site = rng.integers(60, size=ROWS)
    a, b, shock, noise = rng.normal(size=(4, ROWS))
    if kind == "clusters":
        shock, noise = (0.8 * own + 0.6 * rng.normal(size=60)[site] for own in (shock, noise))
    minority, dose = 1 * (rng.random(ROWS) < MINORITY), 0.6 * a + shock
    outcome = a + 0.5 * b**2 + (0.2 + 0.25 * minority) * dose + noise
    if kind == "wrong model":  # the linear outcome model lacks this confounder, and the density has it
        dose = dose + 0.4 * (b**2 - 1)
        outcome = a + b**2 + (0.2 + 0.25 * minority) * dose + noise
    frame = pd.DataFrame({"a": a, "b": b, "minority": minority, "dose": dose, "outcome": outcome})
    if kind == "gaps":
        frame["a"] = frame.a.mask(rng.random(ROWS) < 0.3 * expit(b))
    if kind == "lost outcomes":
        frame["outcome"] = frame.outcome.mask(rng.random(ROWS) < 0.5 * expit(a))
    return frame.assign(site=site, weight=rng.lognormal(0, 0.7, ROWS), coin=rng.integers(3, size=ROWS))


def one_sample(task: tuple[str, int]) -> list[Record]:
    kind, seed = task
    frame = draw(kind, np.random.default_rng([seed, KINDS.index(kind)]))
    roles = {"clusters": {"cluster": "site"}, "weights": {"weights": "weight"}}.get(kind, {})
    covariates = ["a", "b", *["minority"] * (kind != "group not adjusted for")]
    wrong = {"options": {"dr": {"outcome_model": "linear"}}, "density": RightDensity()}
    with threadpool_limits(1):
        model = DoseResponse(**wrong if kind == "wrong model" else {}).fit(
            frame, dose="dose", outcome="outcome", covariates=covariates, **roles
        )
        slope = 0.2 + 0.25 * MINORITY
        records = [scored("shift", model.policy(shift=0.5).iloc[0], 0.5 * slope)]
        if kind != "wrong model":
            excess = np.hypot(0.6, 1) / np.sqrt(2 * np.pi)
            records += [
                scored("cap", model.policy(cap=0).iloc[0], -slope * excess),
                scored("minority", model.contrast(1, -1, by="minority").iloc[1], 0.9),
                {
                    "question": "same effect, by minority",
                    "power": float(model.same_effect_p_value("minority") < 0.05),
                },
                {
                    "question": "same effect, by chance",
                    "power": float(model.same_effect_p_value("coin") < 0.05),
                },
            ]
        if kind in ("plain", "clusters", "weights", "gaps", "lost outcomes"):
            records.append(
                scored(
                    "for_population",
                    model.for_population(frame.query("minority == 1")).contrast(1, -1).iloc[0],
                    0.9,
                )
            )
    return [{"kind": kind} | record for record in records]


def main(samples: int) -> None:
    logging.getLogger("doselab").setLevel(logging.ERROR)
    with Pool() as pool:
        records = [
            each for sample in pool.imap(one_sample, product(KINDS, range(samples))) for each in sample
        ]
    means = pd.DataFrame(records).groupby(["question", "kind"]).mean()
    print(
        means.assign(square=means.square**0.5)
        .rename(columns={"square": "root MSE"})
        .round(3)
        .to_string(na_rep="")
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
