"""How large a text file is, found a block at a time, so that one too large is refused at once."""

from collections.abc import Iterator
from typing import IO

from doselab.models.data.validation.limits import check_size
from doselab.models.errors import InputError
from doselab.pipelines.tables.grid import HEAD_ROWS

BLOCK_BYTES = 1 << 20
LONGEST_LINE = 50_000_000  # a map's polygon is a single field


class TextMeter:
    def __init__(self) -> None:
        self._feeds = self._returns = self._unended = 0

    @property
    def lines(self) -> int:
        return max(self._feeds, self._returns) + bool(self._unended)

    def add(self, block: bytes) -> None:
        self._feeds += block.count(b"\n")
        self._returns += 0 if self._feeds else block.count(b"\r")
        last = max(block.rfind(b"\n"), block.rfind(b"\r"))
        self._unended = len(block) - last - 1 + (self._unended if last < 0 else 0)
        if self._unended > LONGEST_LINE:
            raise InputError(
                f"Line {self.lines:,} is over {LONGEST_LINE:,} bytes long, which is the limit. "
                "The file may be no table, or may have lost its line ends."
            )
        check_size(self.lines - HEAD_ROWS, 1)


def blocks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.read(BLOCK_BYTES), b"")
