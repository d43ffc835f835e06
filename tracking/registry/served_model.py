"""A curve as an MLflow model: its state as JSON, and the two source files that evaluate it."""

from __future__ import annotations

import json
from hashlib import sha256
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from platform import python_version
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import yaml

from doselab.models.estimands.curve import FORMAT_VERSION, Curve

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import LoggedModel, Run
    from mlflow.models import ModelSignature

MODEL_NAME = "curve"
_REQUIREMENTS = ("mlflow", "numpy", "pandas")


def log_model(client: MlflowClient, run_id: str, curve: Curve) -> str:
    """Log `curve` as the run's model, and return its id. A second call finishes what the first began."""
    from mlflow.entities import LoggedModelOutput, LoggedModelStatus

    run = client.get_run(run_id)
    model = find_model(client, run) or client.create_logged_model(
        run.info.experiment_id, MODEL_NAME, source_run_id=run_id, model_type="dose-response"
    )
    if model.status != LoggedModelStatus.READY:
        if not (
            run.outputs and any(output.model_id == model.model_id for output in run.outputs.model_outputs)
        ):
            client.log_outputs(run_id, [LoggedModelOutput(model.model_id, step=0)])
        with TemporaryDirectory() as folder:
            save_model(curve, Path(folder), run_id=run_id, model_id=model.model_id, model_uuid=model.model_id)
            client.log_model_artifacts(model.model_id, folder)
        client.finalize_logged_model(model.model_id, LoggedModelStatus.READY)
    return str(model.model_id)


def find_model(client: MlflowClient, run: Run) -> LoggedModel | None:
    """The model that the run logged, whole or not."""
    wanted = f"source_run_id = '{run.info.run_id}' AND name = '{MODEL_NAME}'"
    return next(iter(client.search_logged_models([run.info.experiment_id], wanted)), None)


def save_model(curve: Curve, folder: Path, **identity: Any) -> None:
    """Write the model's files.

    `mlflow.pyfunc.save_model` would also copy in the uv project of the working directory, which is the
    user's and would replace the model's three requirements.
    """
    from mlflow import pyfunc
    from mlflow.models import Model

    package = _write_code(folder / "code")
    _write_environment(folder)
    (folder / "curve.json").write_text(json.dumps(curve.to_state()), encoding="utf-8")
    about = {"format_version": FORMAT_VERSION, "dose": curve.dose_name, "outcome": curve.outcome_name}
    model = Model(signature=_signature(), metadata=about, **identity)
    pyfunc.add_to_model(
        model, package, data="curve.json", code="code", conda_env="conda.yaml", python_env="python_env.yaml"
    )
    model.save(str(folder / "MLmodel"))


def _write_code(folder: Path) -> str:
    """Python imports a name once, so the package is named for its content: each model runs its own code."""
    sources = {
        "__init__.py": (files("doselab.tracking.registry") / "served_loader.py").read_bytes(),
        "curve.py": (files("doselab.models.estimands") / "curve.py").read_bytes(),
    }
    package = "doselab_curve_" + sha256(b"".join(sources.values())).hexdigest()[:16]
    (folder / package).mkdir(parents=True)
    for name, source in sources.items():
        (folder / package / name).write_bytes(source)
    return package


def _write_environment(folder: Path) -> None:
    pins = [f"{name}=={version(name)}" for name in _REQUIREMENTS]
    conda = {
        "channels": ["conda-forge"],
        "dependencies": [f"python={python_version()}", "pip", {"pip": pins}],
    }
    virtual = {
        "python": python_version(),
        "build_dependencies": ["pip"],
        "dependencies": ["-r requirements.txt"],
    }
    (folder / "requirements.txt").write_text("\n".join(pins) + "\n")
    (folder / "conda.yaml").write_text(yaml.safe_dump({"name": "doselab-curve"} | conda))
    (folder / "python_env.yaml").write_text(yaml.safe_dump(virtual))


def _signature() -> ModelSignature:
    from mlflow.models import ModelSignature
    from mlflow.types.schema import AnyType, ColSpec, Schema

    def outputs(names: list[str], required: bool) -> list[Any]:
        return [
            ColSpec("boolean" if name.endswith("supported") else "double", name, required) for name in names
        ]

    interval = ["std_error", "lower", "upper"]
    curve = ["dose", "estimate", *interval, "band_lower", "band_upper", "supported", "overlap"]
    slope = ["slope_step", "slope", *(f"slope_{name}" for name in [*interval, "supported"])]
    contrast = ["baseline", "contrast", *(f"contrast_{name}" for name in [*interval, "supported"])]
    # `double` would refuse integer doses in Python, and `long` would cut 1.7 to 1 over REST.
    inputs = Schema([ColSpec(AnyType(), "dose"), ColSpec(AnyType(), "baseline", required=False)])
    return ModelSignature(inputs, Schema(outputs(curve + slope, True) + outputs(contrast, False)))
