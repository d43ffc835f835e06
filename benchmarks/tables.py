"""Time and memory from a file to a validated sample: python -m benchmarks.tables [ROWS]."""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from doselab.models.data.roles import Roles
from doselab.pipelines.tables import load_table

COVARIATES = 100


def write_tables(folder: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    names = ["dose", "outcome", *(f"x{number}" for number in range(COVARIATES))]
    table = pa.table({name: random.normal(size=rows).round(4) for name in names})
    csv.write_csv(table, folder / "table.csv")
    parquet.write_table(table, folder / "table.parquet")


def measure(path: Path, covariates: str) -> str:
    wall, cpu = perf_counter(), process_time()
    sample, _ = load_table(path, Roles(dose="dose", outcome="outcome", covariates=(covariates,)))
    wall, cpu = perf_counter() - wall, process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return (
        f"| {path.suffix} | {len(sample):,} | {len(sample.columns)} | {wall:.1f} | {cpu:.1f} | {peak:.1f} |"
    )


def main(rows: int) -> None:
    print(f"| format | rows | covariates used, of {COVARIATES} | seconds | CPU seconds | peak GiB |")
    print("|---|---|---|---|---|---|")
    # A process for each task, so that the peak memory is its own.
    pool = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with TemporaryDirectory() as folder, pool:
        pool.submit(write_tables, Path(folder), rows).result()
        for name in ("table.csv", "table.parquet"):
            for covariates in ("x?", "x*"):
                print(pool.submit(measure, Path(folder, name), covariates).result(), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
