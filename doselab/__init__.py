"""Dose-response curves from observational data."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from doselab.dose_response import DoseResponse as DoseResponse
    from doselab.dose_response import diagnose as diagnose
    from doselab.models.densities.kde import ConditionalKDE as ConditionalKDE
    from doselab.models.errors import DoselabError as DoselabError
    from doselab.models.errors import InputError as InputError
    from doselab.models.estimands.curve import Curve as Curve
    from doselab.pipelines.tables import read_table as read_table
    from doselab.recording import record as record

__version__ = "0.1.0"

# A clone without symlinks, as on Windows, has text files in their place. The folders are beside this one.
if Path(__file__).with_name("models").is_file():
    __path__.append(str(Path(__file__).parents[1]))

# Each name is imported on first use, so that the command line starts at once.
_HOMES = {
    "ConditionalKDE": "models.densities.kde",
    "Curve": "models.estimands.curve",
    "DoseResponse": "dose_response",
    "DoselabError": "models.errors",
    "InputError": "models.errors",
    "diagnose": "dose_response",
    "read_table": "pipelines.tables",
    "record": "recording",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'doselab' has no attribute {name!r}")
    return getattr(import_module(f"doselab.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
