"""`doselab diagnose`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from doselab.cli.arguments import (
    Encoding,
    Names,
    Prepare,
    flag,
    given,
    parse_assignments,
    preparation,
    role_flag,
    role_keys,
    trims,
)
from doselab.models.data.roles import OUTCOME_ROLES, takes_roles


@takes_roles(role_flag, without=OUTCOME_ROLES)
def diagnose(
    data: Annotated[str, Argument(metavar="[DATA]", help="A table, as for fit.", show_default=False)] = "",
    *,
    encoding: Encoding = "",
    prepare: Prepare = None,
    config: Annotated[str, flag("NAME|FILE", "A fit's config. Its outcome is not read.")] = "",
    density: Annotated[str, flag("NAME", "As for fit.")] = "",
    trim_dose: Annotated[str, flag("LOW,HIGH", "Keep the rows between these percentiles of the dose.")] = "",
    trim_gps: Annotated[str, flag("LOW,HIGH", "Keep the rows between these percentiles of the GPS.")] = "",
    set_: Annotated[Names, flag("KEY=VALUE", "Any key of a config: sheet=2024, atoms=[0].", "--set")] = None,
    out: Annotated[str, flag("DIR", "Also write report.html and the tables here.")] = "",
    **roles: Any,
) -> None:
    """Check balance, overlap and weights before looking at any outcome."""
    from doselab.configs.schema import override
    from doselab.pipelines.diagnose import run_diagnose
    from doselab.pipelines.fit.config import make_config

    flags: dict[str, Any] = {
        "data": data,
        "outcome": "(not read)",  # a fit's config must name one
        "encoding": encoding,
        **role_keys(roles),
        "prepare": preparation(prepare),
        "density": density,
        "trim": trims(trim_dose, trim_gps),
    }
    resolved = make_config(config, override(parse_assignments("--set", set_, example="seed=1"), given(flags)))
    run_diagnose(resolved, Path(out).expanduser() if out else None)
