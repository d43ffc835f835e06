"""The base of every group of settings, and the tables that find a component by name."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from doselab.models.errors import InputError, unknown


class Options(BaseModel):
    """Frozen, keyword-only settings. A wrong key or value raises `InputError`, which names it."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise InputError(" ".join(map(_describe, error.errors()))) from None

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, Mapping):
            for key in values:
                if key not in cls.model_fields:
                    raise unknown("option", str(key), cls.model_fields)
        return values


def _describe(fault: Mapping[str, Any]) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "missing":
        return f"Option {key!r} is required."
    if fault["type"] == "value_error":
        return f"{key}: {fault['ctx']['error']}" if key else str(fault["ctx"]["error"])
    return f"Option {key!r} is {fault['input']!r}. {fault['msg']}."


def build(kind: str, table: Mapping[str, str], name: str, options: Mapping[str, Any]) -> Any:
    """Import the class that `table` lists under `name`, and make it with `options`."""
    if name not in table:
        raise unknown(kind, name, table)
    component = resolve_name(table[name])
    try:
        return component(**options)
    except InputError as error:
        raise error.within(name) from None
