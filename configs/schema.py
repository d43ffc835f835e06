"""What a fit's YAML holds, and how any config is found and read."""

from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import ConfigDict, Field, create_model

from doselab.models.data.roles import ROLES, Role, Roles
from doselab.models.data.validation.names import as_roles
from doselab.models.errors import InputError, unknown
from doselab.models.estimands.questions import Questions
from doselab.models.options import Options
from doselab.models.settings import Settings

SHIPPED = Path(__file__).parent


class Reading(Options):
    """How to read a table, where its file leaves that open."""

    model_config = ConfigDict(coerce_numbers_to_str=True)  # YAML reads a column named 2019 as a number

    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None


def _role_key(role: Role) -> Any:
    kind: Any = tuple[str, ...] if role.several else str
    kind = float | tuple[float, ...] if role.content == "times" else kind
    return (kind, Field(min_length=1)) if role.required else (kind | None, None)


_RoleKeys: Any = create_model("_RoleKeys", __base__=Reading, **{role.name: _role_key(role) for role in ROLES})


class TableConfig(_RoleKeys):  # type: ignore[misc]
    """How to read a table, and a key for each role."""

    @property
    def reading(self) -> dict[str, Any]:
        return dict(self.model_dump(include=set(Reading.model_fields), exclude_none=True))

    @property
    def roles(self) -> Roles:
        return as_roles(self.model_dump(include={role.name for role in ROLES}))


class FitConfig(TableConfig, Settings, Questions):
    """The data, its roles, the statistical settings and the questions, as keys of one flat mapping."""

    data: str  # a file, a named source such as `nhefs`, or `sql:SELECT ...`
    experiment: str | None = None

    @property
    def settings(self) -> Settings:
        return Settings(**{name: getattr(self, name) for name in Settings.model_fields})

    @property
    def questions(self) -> Questions:
        return Questions(**{name: getattr(self, name) for name in Questions.model_fields})


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, where YAML would keep the last value in silence."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is set twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def find_config(name_or_path: str | Path) -> Path:
    """The file at that path, or else the shipped config of that name."""
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.yaml"))}
    if (path := Path(name_or_path).expanduser()).is_file():
        return path
    if str(name_or_path) in shipped:
        return shipped[str(name_or_path)]
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"There is no config file {path}.")
    raise unknown("config", str(name_or_path), shipped)


def load_config(name_or_path: str | Path) -> dict[str, Any]:
    """The keys and values of a config, not yet checked against a schema."""
    path = find_config(name_or_path)
    try:
        with path.open("rb") as stream:
            values = yaml.load(stream, _Loader)
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"Cannot read the config {path}: {error}") from None
    if not isinstance(values, dict):
        raise InputError(f"The config {path} must hold `key: value` lines.")
    return {str(key): value for key, value in values.items()}


def override(values: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """`values` with `changes` laid over them. Nested mappings are merged key by key."""
    merged = dict(values)
    for key, change in changes.items():
        both = isinstance(change, dict) and isinstance(merged.get(key), dict)
        merged[key] = override(merged[key], change) if both else change
    return merged
