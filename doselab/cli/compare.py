"""`doselab compare`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from doselab.cli.output import AsJson, with_output


def compare(
    run_ids: Annotated[
        list[str] | None,
        Argument(
            metavar="[RUN_ID]...", help="Runs to compare. A parent stands for its fits.", show_default=False
        ),
    ] = None,
    *,
    experiment: Annotated[str, Option(metavar="NAME", help="Compare this experiment's fits.")] = "",
    filter: Annotated[
        str, Option(metavar="QUERY", help="An MLflow search, such as \"params.fit.estimator = 'dr'\".")
    ] = "",
    top: Annotated[int, Option(metavar="N", min=1, help="Runs to show for each data set.")] = 20,
    out: Annotated[str, Option(metavar="DIR", help="Write report.html and comparison.csv here.")] = "",
    as_json: AsJson = False,
) -> None:
    """Rank recorded fits by curve_risk, and show how they differ."""
    from doselab.pipelines.compare import run_compare

    job = partial(
        run_compare,
        experiment=experiment or None,
        filter=filter or None,
        run_ids=[run_id for value in run_ids or () for run_id in value.replace(",", " ").split()],
        top=top,
        out=Path(out).expanduser() if out else None,
    )
    with_output(as_json, job)
