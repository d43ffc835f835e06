"""The package that a model ships: copies of doselab's own modules, so that prediction is written once."""

import re
from hashlib import sha256
from importlib.resources import files
from pathlib import Path

LOADER, ROWS = "doselab.tracking.registry.served_loader", "doselab.tracking.registry.served_rows"
_IMPORT = r"from (doselab[\w.]+) import"


def write_code(folder: Path, with_rows: bool) -> str:
    """Python imports a name once, so the package is named for its content: each model runs its own code."""
    sources = _with_imports([LOADER, ROWS] if with_rows else [LOADER])
    copies = {
        "__init__" if module == LOADER else _flat(module): re.sub(
            _IMPORT, lambda found: f"from .{_flat(found[1])} import", source
        )
        for module, source in sorted(sources.items())
    }
    package = "doselab_curve_" + sha256("".join(copies.values()).encode()).hexdigest()[:16]
    (folder / package).mkdir(parents=True)
    for name, source in copies.items():
        (folder / package / f"{name}.py").write_text(source, encoding="utf-8")
    return package


def _with_imports(modules: list[str]) -> dict[str, str]:
    """The source of these modules, and of all that they import at their top level."""
    sources: dict[str, str] = {}
    while modules:
        if (module := modules.pop()) not in sources:
            package, _, name = module.rpartition(".")
            sources[module] = (files(package) / f"{name}.py").read_text(encoding="utf-8")
            modules += re.findall(f"^{_IMPORT}", sources[module], re.MULTILINE)
    return sources


def _flat(module: str) -> str:
    return module.removeprefix("doselab.").replace(".", "_")
