"""Groups, policies and rows against the truth.

python -m benchmarks.decisions.run SET SAMPLES CSV [--scale TIMES] [--peers CSV]

It adds the samples that CSV lacks, and prints its tables.
"""

import argparse
import logging
from itertools import product
from multiprocessing import Pool
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.decisions.questions import ask_all, fit
from benchmarks.decisions.rows import DESIGNS, SETS

ALONE_SAMPLES = 10
COLUMNS = [
    "design",
    "seed",
    "question",
    "z",
    "square",
    "covers",
    "width",
    "power",
    "wider",
    "levels",
    "differences",
    "share",
]


def one_sample(task: tuple[int, str, float]) -> pd.DataFrame:
    seed, name, scale = task
    frame = DESIGNS[name].draw(seed, round(scale * DESIGNS[name].rows))
    with threadpool_limits(1):
        records = ask_all(name, frame, fit(frame), alone=seed < ALONE_SAMPLES)
    return pd.DataFrame(records).assign(seed=seed).reindex(columns=COLUMNS)


def print_tables(records: pd.DataFrame, peers: pd.DataFrame | None) -> None:
    means = records.groupby(["question", "design"], sort=False).mean()
    by_question = means.assign(ratio=means.width / means.square**0.5).groupby("question", sort=False)
    summary = {
        "covers": by_question.covers.mean(),
        "least": by_question.covers.min(),
        "largest bias in SEs": by_question.z.agg(lambda z: z.abs().max()),
        "width over root MSE": by_question.ratio.mean(),
        "power": by_question.power.mean(),
        "most over a fit alone": by_question.wider.max(),
    }
    print(pd.DataFrame(summary).round(3).to_string(na_rep=""))
    by_design = {
        "same effect rejected": means.power["same effect"],
        "share of the gain": means.share["recommend"],
        "personalising wins": means.power["personalising"],
        "rows cover": means.covers["row's level"],
    }
    if peers is not None:
        own = records[records.seed.isin(peers.seed)].groupby("design")[["levels", "differences"]].mean()
        theirs = peers.groupby(["peer", "design"]).mean()
        by_design["levels: LightGBM's MSE over ours"] = theirs.levels["boosted"] / own.levels
        by_design["differences: the better peer's"] = (
            theirs.differences.groupby("design").min() / own.differences
        )
    print((table := pd.DataFrame(by_design)).round(3).to_string())
    if peers is not None:
        print(np.exp(np.log(table.iloc[:, -2:]).mean()).round(2).to_string())


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("designs", choices=SETS)
    parser.add_argument("samples", type=int)
    parser.add_argument("out", type=Path)
    parser.add_argument("--scale", type=float, default=1, help="times each design's rows")
    parser.add_argument("--peers", type=pd.read_csv, help="what benchmarks.decisions.peers wrote")
    asked = parser.parse_args()
    logging.getLogger("doselab").setLevel(logging.ERROR)
    if not asked.out.exists():
        pd.DataFrame(columns=COLUMNS).to_csv(asked.out, index=False)
    done = set(pd.read_csv(asked.out)[["seed", "design"]].itertuples(index=False, name=None))
    tasks = [
        (*task, asked.scale)
        for task in product(range(asked.samples), SETS[asked.designs])
        if task not in done
    ]
    with Pool() as pool:
        for records in pool.imap_unordered(one_sample, tasks):
            records.to_csv(asked.out, mode="a", header=False, index=False)
    print_tables(pd.read_csv(asked.out), asked.peers)


if __name__ == "__main__":
    main()
