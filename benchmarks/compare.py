"""How long `doselab compare` takes over 5,000 runs: `python -m benchmarks.compare`.

Two real fits are copied row for row in the database, with their parameters, metrics, tags, datasets and
model links. Each copy has its own seed and block losses.
"""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from uuid import uuid4

import numpy as np

from benchmarks.background import free_port, running

RUNS = 5000
REPEATS = 3
DOSELAB = [sys.executable, "-m", "doselab"]
RUN_COLUMNS = {
    **dict.fromkeys(["runs", "params", "tags", "latest_metrics"], ("run_uuid",)),
    "inputs": ("source_id", "destination_id"),
}


def doselab(folder: Path, store: str, *arguments: str) -> str:
    environment = os.environ | {"MLFLOW_TRACKING_URI": store}
    return subprocess.check_output([*DOSELAB, *arguments], cwd=folder, env=environment, text=True)


def copy_runs(path: Path) -> None:
    random = np.random.default_rng(0)
    with closing(sqlite3.connect(path)) as database, database:
        fits = database.execute(
            "SELECT run_uuid, value FROM tags WHERE key = 'doselab.block_losses'"
        ).fetchall()
        copies = [(*fits[seed % len(fits)], seed, uuid4().hex) for seed in range(len(fits), RUNS)]
        for table, columns in RUN_COLUMNS.items():
            query = f"SELECT * FROM {table} WHERE ? IN ({', '.join(columns)})"
            rows = {fit: database.execute(query, [fit]).fetchall() for fit, _ in fits}
            copied = [
                [copy if cell == fit else cell for cell in row]
                for fit, _, _, copy in copies
                for row in rows[fit]
            ]
            database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(copied[0]))})", copied)
        for _, losses, seed, copy in copies:
            scaled = json.dumps((np.array(json.loads(losses)) * random.uniform(1, 2)).tolist())
            where = "WHERE run_uuid = ? AND key = ?"
            database.execute(f"UPDATE tags SET value = ? {where}", [scaled, copy, "doselab.block_losses"])
            database.execute(f"UPDATE params SET value = ? {where}", [seed, copy, "fit.seed"])


def seconds_to_compare(folder: Path, store: str) -> float:
    times = []
    for _ in range(REPEATS):
        started = perf_counter()
        output = doselab(folder, store, "compare", "--experiment", "many")
        times.append(perf_counter() - started)
        assert f"{RUNS:,}" in output, f"Not every run was read:\n{output}"
    return median(times)


def main() -> None:
    with TemporaryDirectory() as name:
        folder, store, port = Path(name), f"sqlite:///{name}/mlflow.db", free_port()
        doselab(
            folder, store, "fit", "--config", "nhefs", "--estimator", "linear,ipw", "--experiment", "many"
        )
        copy_runs(folder / "mlflow.db")
        print(f"| store | `compare` over {RUNS:,} runs, with start-up |\n|---|---:|")
        print(f"| SQLite | {seconds_to_compare(folder, store):.1f} s |", flush=True)
        server = [*DOSELAB, "server", "--store", store, "--port", port]
        with running(server, log=folder / "server.log", ready="Ready.", cwd=folder):
            print(
                f"| `doselab server` on it | {seconds_to_compare(folder, f'http://127.0.0.1:{port}'):.1f} s |"
            )


if __name__ == "__main__":
    main()
