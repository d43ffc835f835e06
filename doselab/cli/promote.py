"""`doselab promote`."""

from typing import Annotated

from typer import Argument, Option

from doselab.cli.output import AsJson, print_json
from doselab.models.constants import MATERIAL_CHANGE
from doselab.models.errors import InputError

Alias = Annotated[str, Option(help="The alias to move.")]
Reason = Annotated[str | None, Option(help="Why; recorded on the version beside the checks' findings.")]
Force = Annotated[bool, Option("--force", help="Promote despite failed checks. Needs --reason.")]
Material = Annotated[
    float, Option(metavar="SHARE", help="A change of the effect by more of its size needs --reason.")
]


def promote(
    name: Annotated[str, Argument(help="The registered model. It is created if new.")],
    run: Annotated[
        list[str] | None,
        Option(metavar="ID", help="This run, or the best under it. Repeat it for the best of several."),
    ] = None,
    experiment: Annotated[
        str | None, Option(metavar="NAME", help="The best-ranked run of this experiment.")
    ] = None,
    filter: Annotated[str | None, Option(help="Only the runs that match, in MLflow's search syntax.")] = None,
    version: Annotated[str | None, Option(metavar="N", help="This version. Default: the latest.")] = None,
    alias: Alias = "champion",
    reason: Reason = None,
    force: Force = False,
    material: Material = MATERIAL_CHANGE,
    rollback: Annotated[bool, Option("--rollback", help="Return the alias to its previous version.")] = False,
    as_json: AsJson = False,
) -> None:
    """Move an alias to a fit that passes its diagnostics and is no worse than the alias's holder."""
    from doselab.pipelines.registry import promote as pipeline
    from doselab.pipelines.report.terminal import printable, tell

    # An MLproject entry point passes an empty string for each parameter that was left out.
    run_ids = ",".join(run or ()).replace(",", " ").split()
    if version and not (version.isdecimal() and 0 < int(version) < 2**31):
        raise InputError(f"--version takes a version's number, not {version!r}.")
    if rollback and (run_ids or experiment or filter or version or force):
        raise InputError(
            "--rollback takes only --alias and --reason. To choose a version, use --version alone."
        )
    if rollback:
        done = pipeline.roll_back(name, alias=alias, reason=reason)
    else:
        done = pipeline.promote(
            name,
            run_ids=run_ids,
            experiment=experiment or None,
            filter=filter or None,
            number=int(version) if version else None,
            alias=alias,
            reason=reason,
            force=force,
            material=material,
        )
    if as_json:
        print_json(done.result)
        return
    holder, uri = done.version, f"models:/{name}@{alias}"
    state = "is already" if done.previous == holder else "is now"
    print(f"{uri} {state} version {holder.number} ({holder.estimator}, run {holder.run_id}).")
    print(printable(done.reason))
    tell(f"Serve it with: mlflow models serve -m '{uri}' --env-manager local --port 5001")
