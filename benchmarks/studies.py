"""What a simulation study costs beyond its fits: two workers against one, tracking, and memory.

    python benchmarks/studies.py [--replicates N] [--most-replicates N]

Each study runs in a new process, with a new store and nothing to resume.
"""

import argparse
import os
import resource
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import get_context
from tempfile import TemporaryDirectory
from threading import Thread
from time import perf_counter, sleep
from typing import Any

import psutil


@dataclass
class Cost:
    seconds: float = 0.0  # of the whole study, with the workers' start
    replicate_seconds: float = 0.0
    steady_rate: float = 0.0  # replicates a second, after the first fifth
    main_mb: float = 0.0
    worker_mb: float = 0.0


def run_here(folder: str, config: str | None, flags: dict[str, Any], jobs: int) -> Cost:
    os.environ |= {"MLFLOW_TRACKING_URI": f"sqlite:///{folder}/mlflow.db", "XDG_CACHE_HOME": folder}
    os.chdir(folder)
    from doselab.models.runtime.progress import listening
    from doselab.models.runtime.workers import Workers
    from doselab.pipelines.simulate.config import make_study_config
    from doselab.pipelines.simulate.run import run_study
    from doselab.pipelines.simulate.study import prepare
    from doselab.tracking.store.connection import connect

    cost = Cost()

    @contextmanager
    def timed(title: str, total: int | None) -> Iterator[Any]:
        began, finished = perf_counter(), []
        yield lambda steps: finished.append(perf_counter())
        if title == "Replicates":
            cost.replicate_seconds = perf_counter() - began
            steady = finished[len(finished) // 5 :]
            cost.steady_rate = (len(steady) - 1) / (steady[-1] - steady[0])

    def watch_workers() -> None:
        while True:
            for worker in psutil.Process().children():
                if memory := worker.as_dict(["memory_info"])["memory_info"] if worker.is_running() else None:
                    cost.worker_mb = max(cost.worker_mb, memory.rss / 2**20)
            sleep(0.5)

    connect()  # a store's tables are made once, not once a study
    Thread(target=watch_workers, daemon=True).start()
    started = perf_counter()
    with listening(timed):
        run_study(prepare(make_study_config(config, flags)), Workers(jobs))
    cost.seconds = perf_counter() - started
    cost.main_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
    return cost


def run(config: str | None, flags: dict[str, Any], jobs: int) -> Cost:
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(run_here, folder, config, flags, jobs).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=60, help="of table2, for the times")
    parser.add_argument("--most-replicates", type=int, default=2000, help="of a small design, for the memory")
    arguments = parser.parse_args()

    print(
        f"| `table2`, {arguments.replicates} replicates | time | samples a second once started | tracking |"
    )
    print("|---|---:|---:|---:|")
    one, two = costs = [run("table2", {"replicates": arguments.replicates}, jobs) for jobs in (1, 2)]
    for name, cost in zip(("one worker", "two workers"), costs, strict=True):
        outside = cost.seconds - cost.replicate_seconds
        tracking = f"{outside:.1f} s ({outside / cost.seconds:.1%})"
        print(f"| {name} | {cost.seconds:.1f} s | {cost.steady_rate:.2f} | {tracking} |")
    print(f"| gain | {one.seconds / two.seconds:.2f}× | {two.steady_rate / one.steady_rate:.2f}× | |")

    print("\n| replicates of `wu` at 200 rows | peak memory, main process | a worker |\n|---:|---:|---:|")
    small = {"designs": [{"design": "wu", "parameters": {"rows": 200}}], "estimators": ["linear"]}
    for replicates in (arguments.most_replicates // 10, arguments.most_replicates):
        cost = run(None, small | {"density": "normal", "intervals": False, "replicates": replicates}, 2)
        print(f"| {replicates:,} | {cost.main_mb:.0f} MB | {cost.worker_mb:.0f} MB |")


if __name__ == "__main__":
    main()
