"""`doselab data`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from doselab.models.errors import InputError, unknown


def data(
    name: Annotated[str, Argument(help="nhefs or urban_niebler.")],
    file: Annotated[Path | None, Argument(help="Where to write it (default: NAME.csv).")] = None,
) -> None:
    """Save one of the example tables as a CSV file."""
    from doselab.pipelines.report.exports import prepare_folder, write_csv
    from doselab.pipelines.report.terminal import printable, show_progress
    from doselab.pipelines.tables.datasets import DATASETS

    if name not in DATASETS:
        raise unknown("table", name, DATASETS)
    path = file or Path(f"{name}.csv")
    if path.exists():
        raise InputError(f"{path} exists already. Remove it, or name another file.")
    prepare_folder(path.parent, [])
    with show_progress():
        table = DATASETS[name]()
        write_csv(table, path)
    print(printable(f"Wrote {len(table):,} rows to {path}"))
