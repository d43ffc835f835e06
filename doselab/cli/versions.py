"""`doselab versions`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from doselab.cli.arguments import flag
from doselab.cli.output import AsJson, with_output


def versions(
    name: Annotated[str, Argument(help="The registered model.")],
    out: Annotated[str, flag("DIR", "Write versions.html, with their curves, and versions.csv here.")] = "",
    as_json: AsJson = False,
) -> None:
    """List a registered model's versions, with each one's effect."""
    from doselab.pipelines.registry.history import show_versions

    with_output(as_json, lambda: show_versions(name, Path(out).expanduser() if out else None))
