"""`doselab fit`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from doselab.cli.arguments import (
    PAYOFF,
    DecimalMark,
    Encoding,
    Names,
    Payoff,
    Prepare,
    Sheet,
    flag,
    given,
    labels_of,
    names,
    parse_assignments,
    preparation,
    role_flag,
    role_keys,
    settings_of,
    split_numbers,
    trims,
)
from doselab.cli.output import AsJson, with_output
from doselab.models.data.roles import takes_roles


@takes_roles(role_flag)
def fit(
    data: Annotated[
        str,
        Argument(
            metavar="DATA",
            help="A table's file, `sql:SELECT ...`, nhefs or urban_niebler.",
            show_default=False,
        ),
    ] = "",
    *,
    sheet: Sheet = "",
    decimal: DecimalMark = "",
    encoding: Encoding = "",
    prepare: Prepare = None,
    config: Annotated[str, flag("NAME|FILE", "A shipped config or your own. Flags override it.")] = "",
    estimator: Annotated[
        Names, flag("A,B", "dr (default), linear, gbm, nn, ipw, unadjusted.", "--estimator", "--estimators")
    ] = None,
    learner: Annotated[
        str, flag("PATH", "A scikit-learn model as dr's outcome model: sklearn.ensemble.ExtraTreesRegressor.")
    ] = "",
    family: Annotated[str, flag("NAME", "dr's link: auto (default), gaussian, poisson, binomial.")] = "",
    density: Annotated[
        str, flag("NAME", "auto (default), normal, lognormal, gamma, tobit, kde, boosted.")
    ] = "",
    option: Annotated[
        Names, flag("NAME.KEY=VALUE", "A setting of an estimator or a density: ipw.degree=2.")
    ] = None,
    doses: Annotated[str, flag("0,5,10", "The doses to report. By default, a grid.")] = "",
    contrast: Annotated[str, flag("DOSE,BASELINE", "The headline contrast. By default, the quartiles.")] = "",
    scale: Annotated[str, flag("difference|ratio", "That of the headline, and of the groups' effects.")] = "",
    by: Annotated[Names, flag("A,B", "Columns whose groups each get a curve. A number is binned.")] = None,
    policy: Annotated[
        Names, flag("cap=10", "A change to the doses: cap, floor, shift or times. Repeat it for more.")
    ] = None,
    payoff: Payoff = "",
    label: Annotated[
        Names, flag("KEY=TEXT", "Words for plots and reports: dose, dose_unit, outcome or outcome_unit.")
    ] = None,
    store_units: Annotated[
        bool | None, Option(help="Keep a panel's units and their levels in the model.", show_default=False)
    ] = None,
    atoms: Annotated[
        str, flag("auto|none|0,5", "Doses with a mass of their own, where the curve may jump.")
    ] = "",
    trim_dose: Annotated[str, flag("LOW,HIGH", "Keep the rows between these percentiles of the dose.")] = "",
    trim_gps: Annotated[str, flag("LOW,HIGH", "Keep the rows between these percentiles of the GPS.")] = "",
    intervals: Annotated[
        bool | None, Option(help="Compute intervals and bands (default).", show_default=False)
    ] = None,
    level: Annotated[float | None, flag("P", "That of the intervals and bands (default 0.95).")] = None,
    resamples: Annotated[int | None, flag("N", "Resamples behind the intervals (default 200).")] = None,
    seed: Annotated[int | None, flag("N", "The seed of everything random (default 0).")] = None,
    set_: Annotated[Names, flag("KEY=VALUE", "Any key of a config: split.train=8000.", "--set")] = None,
    jobs: Annotated[
        int | None, Option(metavar="N", min=1, help="Local processes (default: every core).")
    ] = None,
    scheduler: Annotated[str, flag("ADDRESS", "A Dask scheduler to resample on.")] = "",
    experiment: Annotated[str, flag("NAME", "The MLflow experiment.")] = "",
    out: Annotated[str, flag("DIR", "Also write the curve, the answers and report.html here.")] = "",
    figures: Annotated[str, flag("png|svg|pdf", "Also write each figure to --out, in this format.")] = "",
    register: Annotated[str, flag("NAME", "Register the best-ranked run as a version of this model.")] = "",
    as_json: AsJson = False,
    **roles: Any,
) -> None:
    """Estimate dose-response curves from a table, as MLflow runs."""
    from doselab.configs.schema import override
    from doselab.models.runtime.workers import Workers
    from doselab.pipelines.fit.config import make_config

    flags: dict[str, Any] = {
        "data": data,
        "sheet": sheet,
        "decimal": decimal,
        "encoding": encoding,
        **role_keys(roles),
        "estimators": [name.strip() for name in names(estimator)],
        "prepare": preparation(prepare),
        "learner": learner,
        "family": family,
        "density": density,
        "options": parse_assignments("--option", option, example="ipw.degree=2", depth=2),
        "doses": doses and split_numbers("--doses", doses),
        "contrast": contrast and split_numbers("--contrast", contrast),
        "scale": scale,
        "by": names(by),
        "policy": [
            settings_of("--policy", each, "cap=10")
            for each in ";".join(policy or ()).split(";")
            if each.strip()
        ],
        "payoff": settings_of("--payoff", payoff, PAYOFF),
        "labels": labels_of(label),
        "store_units": store_units,
        "trim": trims(trim_dose, trim_gps),
        "intervals": intervals,
        "level": level,
        "resamples": resamples,
        "seed": seed,
        "experiment": experiment,
    }
    flags = given(flags)
    if atoms:
        words = {"auto": "auto", "none": None}
        flags["atoms"] = words[atoms.lower()] if atoms.lower() in words else split_numbers("--atoms", atoms)
    resolved = make_config(
        config, override(parse_assignments("--set", set_, example="intervals=false"), flags)
    )

    from doselab.pipelines.fit.job import run_fit  # after the checks above, since it brings in MLflow

    folder = Path(out).expanduser() if out else None
    workers = Workers(jobs, scheduler or None)
    with_output(
        as_json,
        lambda: run_fit(resolved, workers=workers, out=folder, figures=figures, register=register or None),
    )
