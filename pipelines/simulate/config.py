"""From a config file and flags to a study's config."""

import sys
from pathlib import Path
from typing import Any

from doselab.configs.schema import SHIPPED, find_config, load_config, override
from doselab.configs.study_schema import DesignGrid, StudyConfig
from doselab.models.errors import InputError
from doselab.pipelines.fit.config import is_file


def make_study_config(
    name_or_path: str | None,
    flags: dict[str, Any],
    *,
    parameters: dict[str, Any] | None = None,
    grid: dict[str, Any] | None = None,
) -> StudyConfig:
    """The config's values, overridden by `flags`. `parameters` and `grid` apply to every design.

    The user's own designs and data are looked for beside the config, and in the working directory.
    """
    values: dict[str, Any] = {}
    folders = [Path.cwd()]
    if name_or_path:
        path = find_config(name_or_path)
        values = {"name": path.stem} | load_config(path)
        if "dose" in values and "designs" not in values:
            raise InputError(f"{path.name} describes a fit. Run it with: doselab fit --config {name_or_path}")
        if path.parent != SHIPPED:
            folders.insert(0, path.parent.absolute())
            if isinstance(data := values.get("data"), dict) and is_file(folders[0] / str(data.get("source"))):
                data["source"] = str(folders[0] / str(data["source"]))
    elif "designs" not in flags:
        raise InputError("Name a config (table1, table2, benchmark, rehearsal or a file), or give --design.")
    config = StudyConfig(**override(values, flags))
    if any(":" in entry.design or "." in entry.design for entry in config.designs):
        # Last, so that no file there can stand in for a library.
        sys.path += [str(folder) for folder in folders if str(folder) not in sys.path]
    changes: dict[str, Any] = {}
    if "name" not in config.model_fields_set:
        changes["name"] = ", ".join(entry.name or entry.design for entry in config.designs)
    if parameters or grid:
        changes["designs"] = tuple(_changed(entry, parameters or {}, grid or {}) for entry in config.designs)
    return config.model_copy(update=changes)


def _changed(entry: DesignGrid, parameters: dict[str, Any], grid: dict[str, Any]) -> DesignGrid:
    """Published figures belong to the design as it was, so they go."""
    return DesignGrid(
        design=entry.design,
        name=entry.name,
        parameters={key: value for key, value in entry.parameters.items() if key not in grid} | parameters,
        grid={key: values for key, values in entry.grid.items() if key not in parameters} | grid,
    )
