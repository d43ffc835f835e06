"""A whole default fit in a new process, by each way in, with its time and its peak memory."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from time import perf_counter, sleep

import psutil

from benchmarks.spending import ROLES

PROJECT = Path(__file__).resolve().parents[1]
DOORS = {
    "python": "`DoseResponse().fit`, which records nothing",
    "cli": "`doselab fit`",
    "mlflow": "`mlflow run -e dr --env-manager local`",
}
IN_PYTHON = f"""
import sys, doselab
frame = doselab.read_table(sys.argv[1])
doselab.DoseResponse().fit(frame, **{ROLES}, covariates=list(frame.filter(regex="^x")))
"""


def through(door: str, table: Path, limit: float) -> tuple[float, int]:
    """Seconds, and the most bytes that its processes held together. It is ended at `limit` seconds."""
    log, peak = table.with_name("door.log"), 0
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])  # MLproject says `python`
    started = perf_counter()
    with log.open("wb") as output:
        process = psutil.Popen(
            [sys.executable, *_arguments(door, table)],
            cwd=table.parent,
            env=os.environ | {"PATH": path},
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        while process.poll() is None and perf_counter() - started < limit:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            sleep(0.05)
        if process.returncode:
            raise RuntimeError(f"{DOORS[door]} failed:\n{log.read_text()}")
        return perf_counter() - started, peak
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _arguments(door: str, table: Path) -> list[str]:
    roles = ROLES | {"covariates": "x*"}
    if door == "python":
        return ["-c", IN_PYTHON, str(table)]
    if door == "cli":
        return ["-m", "doselab", "fit", str(table), *(f"--{role}={name}" for role, name in roles.items())]
    parameters = [f"-P{role}={name}" for role, name in (roles | {"data": table}).items()]
    return ["-m", "mlflow", "run", str(PROJECT), "-e", "dr", "--env-manager", "local", *parameters]
