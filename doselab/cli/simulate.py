"""`doselab simulate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from doselab.cli.arguments import (
    Names,
    Prepare,
    flag,
    given,
    names,
    parse_assignments,
    preparation,
    role_flag,
    role_keys,
)
from doselab.models.data.roles import takes_roles
from doselab.models.errors import InputError


@takes_roles(role_flag)
def simulate(
    config: Annotated[
        str,
        Argument(
            metavar="CONFIG",
            help="table1, table2, benchmark, rehearsal or your own file.",
            show_default=False,
        ),
    ] = "",
    *,
    design: Annotated[Names, flag("A,MODULE:CLASS", "The designs, in place of a config's.")] = None,
    parameter: Annotated[Names, flag("KEY=VALUE", "A parameter of every design: rows=500.")] = None,
    grid: Annotated[Names, flag("KEY=A,B", "A parameter to vary: rows=500,2000.")] = None,
    replicates: Annotated[str, flag("N", "Samples for each scenario. Raising it extends a study.")] = "",
    estimator: Annotated[
        Names, flag("A,B", "The estimators (default dr).", "--estimator", "--estimators")
    ] = None,
    density: Annotated[str, flag("NAME", "As for fit, or oracle: the design's true density.")] = "",
    option: Annotated[Names, flag("NAME.KEY=VALUE", "A setting of an estimator or a density.")] = None,
    intervals: Annotated[bool | None, Option(help="Score intervals and bands.", show_default=False)] = None,
    curve_risk: Annotated[
        bool | None, Option(help="Check how well curve_risk ranks.", show_default=False)
    ] = None,
    seed: Annotated[int | None, flag("N", "The seed of the whole study (default 0).")] = None,
    set_: Annotated[Names, flag("KEY=VALUE", "Any key of a config: population=test.", "--set")] = None,
    data: Annotated[str, flag("DATA", "The table that a rehearsal is built on, with the roles above.")] = "",
    encoding: Annotated[str, flag("NAME", "As for fit.")] = "",
    prepare: Prepare = None,
    jobs: Annotated[str, flag("N", "Local processes (default: every core).")] = "",
    scheduler: Annotated[str, flag("ADDRESS", "A Dask scheduler to run the replicates on.")] = "",
    experiment: Annotated[str, flag("NAME", "The MLflow experiment.")] = "",
    out: Annotated[
        str, flag("DIR", "Also write summary.csv, replicates.csv, table.md and curves.png here.")
    ] = "",
    rerun: Annotated[int | None, flag("N", "Run replicate N alone, and record nothing.")] = None,
    scenario: Annotated[str, flag("NAME", "With --rerun: this scenario only.")] = "",
    **roles: Any,
) -> None:
    """Score estimators on designs whose curve is known. The same command resumes a study."""
    from doselab.configs.schema import override
    from doselab.models.runtime.workers import Workers
    from doselab.pipelines.simulate.config import make_study_config

    flags = {
        "designs": [name.strip() for name in names(design)],
        "data": given({"source": data, "encoding": encoding}) | role_keys(roles),
        "replicates": _count("--replicates", replicates),
        "estimators": [name.strip() for name in names(estimator)],
        "prepare": preparation(prepare),
        "density": density,
        "options": parse_assignments("--option", option, example="gbm.splits=3", depth=2),
        "intervals": intervals,
        "curve_risk": curve_risk,
        "seed": seed,
        "experiment": experiment,
    }
    if scenario and rerun is None:
        raise InputError("--scenario goes with --rerun. To study one design, use --design.")
    workers = Workers(_count("--jobs", jobs), scheduler or None)
    as_lists = [
        each if "=[" in each else each.replace("=", "=[", 1) + "]" * ("=" in each) for each in grid or ()
    ]
    resolved = make_study_config(
        config,
        override(parse_assignments("--set", set_, example="population=test"), given(flags)),
        parameters=parse_assignments("--parameter", parameter, example="rows=500"),
        grid=parse_assignments("--grid", as_lists, example="rows=500,2000"),
    )

    from doselab.pipelines.simulate import job  # after the checks above, since it brings in MLflow

    folder = Path(out).expanduser() if out else None
    if rerun is None:
        job.simulate(resolved, workers, folder)
    else:
        job.rerun(resolved, rerun, scenario or None, folder)


def _count(flag: str, text: str) -> int | None:
    """Taken as text, since MLproject passes an empty value for a parameter that was left out."""
    if text and not (text.isdecimal() and int(text) > 0):
        raise InputError(f"{flag} takes a whole number above 0, not {text!r}.")
    return int(text) if text else None
