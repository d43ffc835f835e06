"""What a served curve costs over MLflow models that compute nothing: `python -m benchmarks.serving`.

One of those returns the dose alone. The other returns a ready-made table as wide as the curve's answer,
so it pays for the same JSON.
"""

import json
import os
import sys
import warnings
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pandas as pd
import requests

from benchmarks.background import free_port, running
from doselab import DoseResponse

REQUESTS = {1: 600, 1000: 150}  # by rows
TRIVIAL = """
import numpy as np, pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

random = np.random.default_rng(0)
columns = {{name: random.random(1000) for name in {columns}}}
TABLE = pd.DataFrame({{name: x > 0.5 if name.endswith("supported") else x for name, x in columns.items()}})

class Trivial(PythonModel):
    def predict(self, context, model_input, params=None):
        return TABLE[: len(model_input)] if columns else model_input

set_model(Trivial())
"""


def save_models(folder: Path) -> list[Path]:
    from mlflow import pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema

    income, shock, noise = np.random.default_rng(0).normal(size=(3, 2000))
    frame = pd.DataFrame({"dose": income + shock, "outcome": 2 * income + shock + noise, "income": income})
    fitted = DoseResponse(estimator="ipw").fit(frame, dose="dose", outcome="outcome", covariates=["income"])
    fitted.save(folder / "curve")
    answer = list(pyfunc.load_model(str(folder / "curve")).predict({"dose": 0}))
    for name, columns in {"narrow": [], "wide": answer}.items():
        (source := folder / f"{name}.py").write_text(TRIVIAL.format(columns=columns))
        signature = ModelSignature(Schema([ColSpec("double", "dose")]))
        pyfunc.save_model(folder / name, python_model=str(source), signature=signature, pip_requirements=[])
    return [folder / name for name in ("curve", "wide", "narrow")]


def median_milliseconds(ports: list[int], rows: int) -> list[float]:
    """The servers take turns, so that a busy moment slows them all."""
    doses = np.random.default_rng(1).uniform(-2, 2, (rows, 1))
    body = json.dumps({"dataframe_split": {"columns": ["dose"], "data": doses.tolist()}})
    times: dict[int, list[float]] = {port: [] for port in ports}
    for _ in range(REQUESTS[rows]):
        for port in ports:
            url, started = f"http://127.0.0.1:{port}/invocations", perf_counter()
            requests.post(url, body, headers={"Content-Type": "application/json"}).raise_for_status()
            times[port].append(1000 * (perf_counter() - started))
    return [median(each[20:]) for each in times.values()]


def main() -> None:
    warnings.filterwarnings("ignore", module="mlflow")  # its advice on the trivial models
    # MLflow starts uvicorn by its name.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with TemporaryDirectory() as folder, ExitStack() as servers:
        ports = []
        for model in save_models(Path(folder)):
            ports.append(free_port())
            command = ["mlflow", "models", "serve", "-m", model, "--env-manager", "local", "-p", ports[-1]]
            log = model.with_suffix(".log")
            servers.enter_context(running(command, log=log, ready="Uvicorn running", cwd=folder))
        print("| rows | curve | trivial, same columns | added | trivial, one column | added |")
        print("|---:|---:|---:|---:|---:|---:|")
        for rows in REQUESTS:
            curve, *trivial = median_milliseconds(ports, rows)
            others = " | ".join(f"{each:.1f} ms | {curve / each - 1:+.0%}" for each in trivial)
            print(f"| {rows:,} | {curve:.1f} ms | {others} |")


if __name__ == "__main__":
    main()
