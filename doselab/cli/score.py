"""`doselab score`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from doselab.cli.arguments import (
    PAYOFF,
    DecimalMark,
    Encoding,
    Names,
    Payoff,
    Sheet,
    flag,
    given,
    names,
    settings_of,
    split_numbers,
)


def score(
    model: Annotated[str, Argument(help="A saved model's folder, or a URI such as models:/NAME@champion.")],
    data: Annotated[str, Argument(help="A table's file, or `sql:SELECT ...`.")],
    out: Annotated[str, flag("FILE", "The .csv or .parquet file to write.")],
    doses: Annotated[str, flag("0,5,10", "Predict each row at these. By default, at its own dose.")] = "",
    recommend: Annotated[
        bool, Option("--recommend", help="Give each row its best dose, by the model's payoff.")
    ] = False,
    payoff: Payoff = "",
    horizon: Annotated[
        float | None, flag("TIME", "One of the model's horizons. By default, the last.")
    ] = None,
    keep: Annotated[
        Names, flag("A,B", "Columns to copy, such as ids. By default, all but the covariates.")
    ] = None,
    sheet: Sheet = "",
    decimal: DecimalMark = "",
    encoding: Encoding = "",
) -> None:
    """Predict or recommend for every row of a table, in batches. --payoff implies --recommend."""
    from doselab.pipelines.report.terminal import printable
    from doselab.pipelines.score import score_table

    lines = score_table(
        model,
        data,
        Path(out).expanduser(),
        doses=split_numbers("--doses", doses) if doses else None,
        goal=settings_of("--payoff", payoff, PAYOFF) if recommend or payoff else None,
        horizon=horizon,
        keep=names(keep),
        reading=given({"sheet": sheet, "decimal": decimal, "encoding": encoding}),
    )
    print(printable(f"Wrote {lines:,} lines to {out}"))
