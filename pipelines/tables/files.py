"""Which reader a file needs, once unpacked."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from doselab.models.errors import InputError
from doselab.pipelines.tables.request import Request, Table

MAX_UNPACKED_BYTES = 20 * 10**9

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_READERS = {
    **dict.fromkeys((".parquet", ".pq"), "parquet:read_parquet"),
    **dict.fromkeys(_WORKBOOKS, "excel:read_excel"),
    ".dta": "stata:read_stata",
}
_FOREIGN = (
    ".json",
    ".jsonl",
    ".sav",
    ".sas7bdat",
    ".xpt",
    ".rds",
    ".rdata",
    ".pkl",
    ".feather",
    ".h5",
    ".tar",
)
_UNPACKERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pa.input_stream(str(path), compression="zstd"),
}


def read_file(path: Path, request: Request) -> Table:
    if not path.exists():
        neighbours = sorted(other.name for other in path.parent.glob(f"*{path.suffix}") if other.is_file())
        raise InputError(f"There is no file at {str(path)!r}.{_nearest(path.name, neighbours)}")
    try:
        if path.suffix.lower() not in (".zip", *_UNPACKERS):
            return _read_plain(path, path.name, request)
        with TemporaryDirectory(prefix="doselab-") as folder:
            unpacked = Path(folder, "table")
            return _read_plain(unpacked, _unpack(path, unpacked), request)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    except (OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path.name} cannot be read: {error}") from None


def _nearest(name: str, known: list[str]) -> str:
    return "".join(f" Did you mean {match!r}?" for match in get_close_matches(name, known, n=1))


def _read_plain(path: Path, name: str, request: Request) -> Table:
    suffix = ".parquet" if path.is_dir() else Path(name).suffix.lower()
    if suffix in _FOREIGN:
        raise InputError(f"A {suffix} file cannot be read. Export it as CSV, Parquet, Excel or Stata.")
    if request.sheet is not None and suffix not in _WORKBOOKS:
        raise InputError("Only a workbook has sheets. Leave the sheet out.")
    if not path.is_file() and not path.is_dir():
        raise InputError("A pipe cannot be read twice, and the reader must. Save the table to a file.")
    reader = resolve_name(f"{__package__}.{_READERS.get(suffix, 'delimited:read_delimited')}")
    table: Table = reader(path, request)
    return table


def _unpack(path: Path, target: Path) -> str:
    """Write the content to `target`, and return the name that tells its format."""
    if path.suffix.lower() != ".zip":
        with _UNPACKERS[path.suffix.lower()](path) as packed:
            _copy(packed, target)
        return path.stem
    with zipfile.ZipFile(path) as archive:
        members = [
            m for m in archive.infolist() if not m.is_dir() and not Path(m.filename).name.startswith(".")
        ]
        if len(members) != 1:
            raise InputError(f"The archive holds {len(members)} files. Unpack it, and name the table.")
        try:
            with archive.open(members[0]) as packed:
                _copy(packed, target)
        except RuntimeError:
            raise InputError(
                "The archive is encrypted, or packed in an unknown way. Unpack it first."
            ) from None
        return members[0].filename


def _copy(packed: Any, target: Path) -> None:
    with target.open("wb") as file:
        while block := packed.read(1 << 20):
            file.write(block)
            if file.tell() > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"It unpacks to over {MAX_UNPACKED_BYTES:,} bytes, the limit. Export fewer columns."
                )
