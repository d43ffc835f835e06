"""`doselab demo`."""

from typing import Annotated

from typer import Option

from doselab.cli.fit import fit


def demo(
    out: Annotated[str, Option(metavar="DIR", help="Also write the results here.", show_default=False)] = "",
) -> None:
    """Fit every estimator to a public study of smoking and weight gain."""
    fit(config="nhefs", out=out)
    print("To get the table behind it, run `doselab data nhefs`.")
