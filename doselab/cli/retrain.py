"""`doselab retrain`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from doselab.cli.arguments import Names, flag, parse_assignments
from doselab.cli.output import AsJson, with_output
from doselab.cli.promote import Alias, Force, Material, Reason
from doselab.models.constants import MATERIAL_CHANGE


def retrain(
    name: Annotated[str, Argument(help="The registered model.")],
    data: Annotated[str, Argument(help="The new table, as for fit.")],
    alias: Alias = "champion",
    reason: Reason = None,
    force: Force = False,
    material: Material = MATERIAL_CHANGE,
    set_: Annotated[
        Names, flag("KEY=VALUE", "A change to the champion's config: sheet=March.", "--set")
    ] = None,
    jobs: Annotated[
        int | None, Option(metavar="N", min=1, help="Local processes (default: every core).")
    ] = None,
    out: Annotated[str, flag("DIR", "Also write changes.html and the fit's files here.")] = "",
    as_json: AsJson = False,
) -> None:
    """Refit the champion's config on a new table, and promote it unless something has changed."""
    from doselab.models.runtime.workers import Workers
    from doselab.pipelines.registry import retrain as pipeline

    job = partial(
        pipeline.retrain,
        name,
        data,
        alias=alias,
        reason=reason,
        force=force,
        material=material,
        changes=parse_assignments("--set", set_, example="sheet=March"),
        workers=Workers(jobs),
        out=Path(out).expanduser() if out else None,
    )
    with_output(as_json, job)
