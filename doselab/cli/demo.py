"""`doselab demo`."""

from typing import Annotated

from typer import Option

from doselab.cli.fit import fit


def demo(
    out: Annotated[str, Option(metavar="DIR", help="Also write the results here.", show_default=False)] = "",
) -> None:
    """Fit every estimator to a public study of smoking and weight gain."""
    fit(config="nhefs", out=out)
    print("Next: `doselab compare --experiment nhefs` ranks the runs; `doselab data nhefs` saves the table.")
