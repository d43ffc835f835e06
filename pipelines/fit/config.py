"""From a config file and flags to a fit's config, and from a fit back to the config that reruns it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from doselab.configs.schema import SHIPPED, FitConfig, TableConfig, find_config, load_config, override
from doselab.models.analysis import Analysis
from doselab.models.data.preparation import Preparation
from doselab.models.data.roles import ROLES
from doselab.models.data.sample import Sample
from doselab.models.densities import DENSITIES
from doselab.models.errors import InputError
from doselab.models.estimators.base import Estimator
from doselab.pipelines.report.terminal import tell
from doselab.pipelines.tables import load_table
from doselab.pipelines.tables.datasets import resolve_source
from doselab.pipelines.tables.request import Table
from doselab.tracking.store.redaction import redact

_REQUIRED = {"data": "DATA"} | {role.name: role.flag for role in ROLES if role.required}


def make_config(name_or_path: str | None, flags: dict[str, Any]) -> FitConfig:
    """The config's values, overridden by `flags`. A file that it names is first looked for beside it."""
    values: dict[str, Any] = {}
    if name_or_path:
        values, folder = load_config(name_or_path), find_config(name_or_path).parent
        if "designs" in values:
            raise InputError(f"That config describes a study. Run it with: doselab simulate {name_or_path}")
        if folder != SHIPPED and is_file(folder / str(values.get("data"))):
            values["data"] = str(folder / str(values["data"]))
    values = override(values, flags)
    if set(values) <= set(FitConfig.model_fields):  # otherwise the misspelt key is the better message
        for key, flag in (
            _REQUIRED | ({} if values.get("fixed_effects") else {"covariates": "--covariates"})
        ).items():
            if values.get(key) in (None, "", []):
                raise InputError(f"Missing {flag}. Give it on the command line, or as `{key}` in a --config.")
    return FitConfig(**values)


def stored_config(run_id: str, flags: dict[str, Any]) -> FitConfig:
    from doselab.tracking.runs.queries import read_artifact  # it brings in MLflow

    if (content := read_artifact(run_id, "config.yaml")) is None:
        raise InputError(f"The run {run_id} has lost its config.yaml.")
    return make_config(None, override(yaml.safe_load(content), flags))


def read_sample(
    source: str, table: TableConfig, prepare: Preparation, also: Sequence[str] = (), **changes: Any
) -> tuple[Sample, Table]:
    """Read and validate a table, and tell the user what that did to it. `changes` replace its roles."""
    sample, read = load_table(
        resolve_source(source), replace(table.roles, **changes), prepare, also=also, **table.reading
    )
    for note in sample.notes:
        tell(f"Note: {note}")
    return sample, read


def input_files(source: str) -> list[Path]:
    return [Path(source).expanduser()] if is_file(source) else []


def is_file(source: str | Path) -> bool:
    try:
        return Path(source).expanduser().is_file()
    except (OSError, RuntimeError):  # a long query is no valid path
        return False


def describe_source(source: str) -> tuple[str, str]:
    """A short name for the data, and where to find them from any directory."""
    if is_file(source):
        return Path(source).name, str(Path(source).expanduser().absolute())
    return redact(source), redact(source)


def resolved_settings(analysis: Analysis, name: str, estimator: Estimator) -> dict[str, Any]:
    """The settings of this estimator's fit alone, with every default spelt out."""
    options = {name: estimator.model_dump(mode="json")}
    # An object such as ConditionalKDE stands for a density that has a name.
    kind = type(analysis.density)
    names = [key for key, path in DENSITIES.items() if path.endswith(f":{kind.__name__}")]
    density = names[0] if names and kind.__module__.startswith("doselab.") else "custom"
    if density != "custom":
        options[density] = analysis.density.model_dump(mode="json")
    shared = analysis.settings.model_dump(mode="json", exclude={"options", "learner", "family"})
    return shared | {"estimators": [name], "density": density, "options": options}


def write_config(values: dict[str, Any], path: Path) -> None:
    data = "" if values.get("data") else "DATA "
    text = yaml.safe_dump(values, sort_keys=False, allow_unicode=True, default_flow_style=None)
    path.write_text(f"# Rerun with: doselab fit {data}--config {path.name}\n{text}", encoding="utf-8")
