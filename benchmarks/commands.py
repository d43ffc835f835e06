"""What the command line costs beyond the statistics: `python -m benchmarks.commands`."""

import os
import subprocess
import sys
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

DOSELAB = ["-m", "doselab"]
FIT = [*DOSELAB, "fit", "nhefs.csv", "--dose", "smkintensity82_71", "--outcome", "wt82_71"]
FIT += ["--covariates", "age,sex,wt71,smokeintensity,smokeyrs"]
# The same fit, with the imports that a run cannot do without, and none of the cost of exiting.
BARE = """
import os, doselab, doselab.tracking, matplotlib.figure, mlflow, mlflow.store.tracking.sqlalchemy_store
doselab.DoseResponse().fit(
    doselab.read_table("nhefs.csv"), dose="smkintensity82_71", outcome="wt82_71",
    covariates=["age", "sex", "wt71", "smokeintensity", "smokeyrs"])
os._exit(0)
"""


def seconds(arguments: list[str], folder: str, store: str = "mlflow.db") -> float:
    environment = os.environ | {"MLFLOW_TRACKING_URI": f"sqlite:///{folder}/{store}"}
    started = perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, check=True, capture_output=True)
    return perf_counter() - started


def main() -> None:
    with TemporaryDirectory() as folder:
        seconds([*DOSELAB, "data", "nhefs"], folder)
        seconds(FIT, folder)  # fills the caches of numba and matplotlib
        rows = {
            "`doselab --help`": [seconds([*DOSELAB, "--help"], folder) for _ in range(9)],
            "a default fit in Python, with the imports of a run": [
                seconds(["-c", BARE], folder) for _ in range(3)
            ],
            "the same by `doselab fit`, existing store": [seconds(FIT, folder) for _ in range(3)],
            "the same by `doselab fit`, new store": [seconds(FIT, folder, f"{n}.db") for n in range(3)],
            "`doselab demo`": [seconds([*DOSELAB, "demo"], folder, "demo.db")],
        }
    print("| command | seconds |\n|---|---:|")
    for name, times in rows.items():
        print(f"| {name} | {median(times):.2f} |")


if __name__ == "__main__":
    main()
