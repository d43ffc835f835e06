"""`doselab upload`."""

from pathlib import Path
from typing import Annotated

from typer import Argument


def upload(
    folders: Annotated[
        list[Path] | None,
        Argument(help="Kept runs to send to the present store, whichever they were meant for."),
    ] = None,
) -> None:
    """Send the runs that were kept on disk when the tracking store was lost."""
    from doselab.pipelines.upload import upload_kept

    upload_kept(folders or [])
