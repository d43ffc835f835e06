"""A compressed table as a plain file, since every reader needs to seek or to read twice."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import BadZipFile, ZipFile

import pyarrow as pa

from doselab.models.errors import InputError
from doselab.models.runtime.signals import signals_raising
from doselab.pipelines.tables.text_size import TextMeter, blocks

MAX_UNPACKED_BYTES = 20 * 10**9

_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": partial(pa.input_stream, compression="zstd"),
    ".zip": ZipFile,
}


@contextmanager
def unpacked(path: Path, is_text: Callable[[str], bool]) -> Iterator[tuple[Path, str]]:
    """The plain file, and the name that tells its format."""
    if not (opener := _OPENERS.get(path.suffix.lower())):
        yield path, path.name
        return
    with signals_raising(), TemporaryDirectory(prefix="doselab-") as folder, ExitStack() as stack:
        try:
            packed, name = stack.enter_context(opener(path)), path.stem
            if isinstance(packed, ZipFile):
                packed = stack.enter_context(packed.open(name := _only_member(packed)))
            _copy(packed, plain := Path(folder, "table"), TextMeter() if is_text(name) else None)
        except (EOFError, RuntimeError, lzma.LZMAError, BadZipFile, zlib.error) as error:
            raise InputError(f"It cannot be unpacked: {error}") from None
        yield plain, name


def _only_member(archive: ZipFile) -> str:
    names = [name for name in archive.namelist() if name[-1] != "/" and not Path(name).name.startswith(".")]
    if len(names) != 1:
        raise InputError(f"The archive holds {len(names)} files. Unpack it, and name the table.")
    return names[0]


def _copy(packed: Any, target: Path, meter: TextMeter | None) -> None:
    with target.open("wb") as file:
        for block in blocks(packed):
            if meter:
                meter.add(block)
            file.write(block)
            if file.tell() > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"It unpacks to over {MAX_UNPACKED_BYTES:,} bytes, the limit. Export fewer columns."
                )
