"""Files that the user takes away."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

from doselab.models.errors import DoselabError, InputError

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_csv(frame: "pd.DataFrame", path: Path, append: bool = False) -> None:
    """Write `frame` as UTF-8. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = frame.rename(columns=_as_text)
    for position, dtype in enumerate(safe.dtypes):
        if dtype.kind not in "biufmM":
            safe.isetitem(position, safe.iloc[:, position].astype(object).map(_as_text))
    safe.to_csv(path, index=False, mode="a" if append else "w", header=not append)


def _as_text(value: object) -> object:
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return value


def prepare_folder(folder: Path, names: Iterable[str], inputs: Iterable[str | Path] = ()) -> None:
    """Before the work starts, make sure that `names` can be written in `folder`, over none of `inputs`."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
        existing = [folder / name for name in names if (folder / name).exists()]
        for path in existing:
            path.open("ab").close()
    except OSError as error:
        raise InputError(f"Cannot write in the folder {folder}: {error}. Choose another.") from None
    for source in map(Path, inputs):
        for path in existing:
            if source.exists() and path.samefile(source):
                raise InputError(f"Writing {path} would overwrite your input. Choose another --out.")


@contextmanager
def writing_in(folder: Path, comfort: str = "") -> Iterator[None]:
    """The folder may have gone, or its disk filled, since `prepare_folder`."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise DoselabError(f"Cannot write in {folder}: {error}. {comfort}".strip()) from None
