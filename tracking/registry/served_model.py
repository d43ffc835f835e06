"""A fit as an MLflow model: its stored state, and the source files that evaluate it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from math import isfinite, nan
from pathlib import Path
from platform import python_version
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import yaml

from doselab.models.estimands.curve import FORMAT_VERSION
from doselab.models.rows.storage import CURVE, Stored
from doselab.tracking.registry.served_code import write_code

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import LoggedModel, Run
    from mlflow.models import ModelSignature

MODEL_TYPE, MODEL_TAG = "dose-response", "doselab.model"
_SHOWN_METRICS = ("average_slope", "average_slope_se", "flat_p_value", "curve_risk", "test_mse")
_REQUIREMENTS = ("mlflow", "numpy", "pandas")
_ROW_REQUIREMENTS = ("pyarrow", "scipy", "threadpoolctl")  # MLflow needs them too


def log_model(
    client: MlflowClient, run_id: str, content: Stored, metrics: Mapping[str, float] = {}, started: int = 0
) -> str:
    """Log `content` as the run's model, and return its id. A second call finishes what the first began.

    `started` is the timestamp of the run's `metrics`, so that the model's are not a second copy on the run.
    """
    from mlflow.entities import LoggedModelOutput, LoggedModelStatus, Metric, RunTag

    run = client.get_run(run_id)
    words = [
        run.data.params.get("fit.estimator", "curve"),
        content.curve.outcome_name,
        "by",
        content.curve.dose_name,
    ]
    name = re.sub(r"[^\w-]+", "_", "-".join(word[:40] for word in words))
    model = find_model(client, run) or client.create_logged_model(
        run.info.experiment_id, name, source_run_id=run_id, model_type=MODEL_TYPE
    )
    if model.status != LoggedModelStatus.READY:
        if not (
            run.outputs and any(output.model_id == model.model_id for output in run.outputs.model_outputs)
        ):
            client.log_outputs(run_id, [LoggedModelOutput(model.model_id, step=0)])
        with TemporaryDirectory() as folder:
            save_model(
                content, Path(folder), run_id=run_id, model_id=model.model_id, model_uuid=model.model_id
            )
            client.log_model_artifacts(model.model_id, folder)
        shown = [key for key in _SHOWN_METRICS if isfinite(metrics.get(key, nan))]
        own = [Metric(key, metrics[key], started, 0, model_id=model.model_id) for key in shown]
        client.log_batch(run_id, own, tags=[RunTag(MODEL_TAG, model.model_uri)], synchronous=True)
        client.finalize_logged_model(model.model_id, LoggedModelStatus.READY)
    return str(model.model_id)


def find_model(client: MlflowClient, run: Run) -> LoggedModel | None:
    """The model that the run logged, whole or not."""
    found = client.search_logged_models([run.info.experiment_id], f"source_run_id = '{run.info.run_id}'")
    return next((model for model in found if model.model_type == MODEL_TYPE), None)


def save_model(content: Stored, folder: Path, **identity: Any) -> None:
    """Write the model's files.

    `mlflow.pyfunc.save_model` would also copy in the uv project of the working directory, which is the
    user's and would replace the model's requirements.
    """
    from mlflow import pyfunc
    from mlflow.models import Model

    curve, rows = content.curve, content.rows
    package = write_code(folder / "code", with_rows=bool(rows))
    _write_environment(folder, _REQUIREMENTS + _ROW_REQUIREMENTS * bool(rows))
    content.write(folder)
    about = {"format_version": FORMAT_VERSION, "dose": curve.dose_name, "outcome": curve.outcome_name}
    about |= {"covariates": rows.covariates} if rows else {}
    model = Model(signature=_signature(content), metadata=about, **identity)
    pyfunc.add_to_model(
        model, package, data=CURVE, code="code", conda_env="conda.yaml", python_env="python_env.yaml"
    )
    model.save(str(folder / "MLmodel"))


def _write_environment(folder: Path, requirements: tuple[str, ...]) -> None:
    pins = [f"{name}=={version(name)}" for name in requirements]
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


def _signature(content: Stored) -> ModelSignature:
    """It declares no inputs, because MLflow would then drop every other column, ids included."""
    from mlflow.models import ModelSignature
    from mlflow.types.schema import ColSpec, ParamSchema, ParamSpec, Schema

    def outputs(names: list[str], required: bool) -> list[Any]:
        kinds = {name: "boolean" if name.endswith(("supported", "imputed")) else "double" for name in names}
        return [ColSpec(kind, name, required) for name, kind in kinds.items()]

    interval = ["std_error", "lower", "upper"]
    curve = ["dose", "estimate", *interval, "band_lower", "band_upper", "supported", "overlap"]
    slope = ["slope_step", "slope", *(f"slope_{name}" for name in [*interval, "supported"])]
    contrast = ["baseline", "contrast", *(f"contrast_{name}" for name in [*interval, "supported"])]
    of_rows = ["imputed", "gain", "payoff"] * bool(content.rows)
    params = [ParamSpec("recommend", "boolean", False), ParamSpec("budget", "double", None)]
    params += [ParamSpec("horizon", "double", content.curve.horizon)] * bool(content.curve.horizon)
    params += [ParamSpec(name, "double", float(value)) for name, value in asdict(content.payoff).items()]
    columns = outputs(curve + slope, not content.rows) + outputs(contrast + of_rows, False)
    return ModelSignature(outputs=Schema(columns), params=ParamSchema(params))
