"""Delimited text, in whatever encoding and with whatever separator."""

import csv
from collections.abc import Generator, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from charset_normalizer import from_bytes

from doselab.models.data.validation.limits import check_size
from doselab.models.data.validation.numerals import COMMAS_LIKELY
from doselab.models.errors import InputError
from doselab.pipelines.tables.bulk import read_regular
from doselab.pipelines.tables.grid import HEAD_ROWS, Numbered, find_header, header_of, read_rows
from doselab.pipelines.tables.request import Request, Table

SEPARATORS = ("\t", ";", "|", ",", " ")  # the likelier to turn up inside a value, the later
ENCODINGS = (
    *("utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
    *("cp932", "cp949", "cp950", "gb18030"),
)
BULK_LINES = 10_000
_LONGEST_FIELD = 100_000_000  # a map's polygon is a single field


@dataclass(frozen=True)
class _Layout:
    encoding: str
    separator: str
    head: list[Numbered]  # from the header on
    wrapped: bool  # some cell runs over several lines
    merit: tuple[int, int]  # the named columns that the header holds, and the rows that are as wide as it


def read_delimited(path: Path, request: Request) -> Table:
    csv.field_size_limit(_LONGEST_FIELD)
    lines, encodings = _survey(path)
    layout = _find_layout(path, encodings, request)
    header_row, names = layout.head[0]
    check_size(lines - header_row, len(request.positions(header_of(names))))
    table = None
    if lines >= BULK_LINES and layout.separator != " " and not layout.wrapped:
        table = read_regular(path, layout.encoding, layout.separator, layout.head, lines, request)
    if table is None:
        with closing(_rows(path, layout.encoding, layout.separator, header_row)) as rows:
            table = read_rows(names, rows, request)
    if layout.separator != ",":
        table.frame.attrs[COMMAS_LIKELY] = True
    return table


def _survey(path: Path) -> tuple[int, list[str]]:
    """The number of lines, and the encodings that fit, the likeliest first."""
    count, telling = 0, list[bytes]()
    with path.open("rb", buffering=1 << 20) as file:
        start = file.read(1 << 16)
        file.seek(0)
        for line in file:
            count += 1
            if not line.isascii() and len(telling) < 500:
                telling.append(line)
    # UTF-16 cannot be cut at a line's end, and ASCII lines say nothing of an encoding.
    evidence = start if start.count(0) > len(start) / 10 else b"".join(telling)
    matches = from_bytes(evidence, cp_isolation=list(ENCODINGS))
    fitting = [name for match in matches for name in match.could_be_from_charset]
    # A few accents fit many code pages equally well, and then the commonest is the best guess.
    return count, sorted(fitting, key=lambda name: (name != "utf_8", "utf" not in name, name != "cp1252"))


def _find_layout(path: Path, encodings: list[str], request: Request) -> _Layout:
    """The reading under which a row holds the named columns."""
    layouts = []
    for encoding in encodings:
        for separator in SEPARATORS:
            with suppress(InputError), closing(_rows(path, encoding, separator)) as rows:
                head = list(islice(rows, HEAD_ROWS))
                if any(row for _, row in head):
                    at, found = find_header([row for _, row in head], request)
                    width = len(head[at][1])
                    alike = sum(len(row) == width for _, row in head[at:]) if width > 1 else 0
                    wrapped = any("\n" in cell for _, row in head for cell in row)
                    layouts.append(_Layout(encoding, separator, head[at:], wrapped, (found, alike)))
        if all(name.isascii() for name in request.columns) and layouts:
            break
    if not layouts:
        raise InputError("The file is empty, or is not text. Export it again as CSV in UTF-8.")
    return max(layouts, key=lambda layout: layout.merit)


def _rows(path: Path, encoding: str, separator: str, header_row: int = 0) -> Generator[Numbered, None, None]:
    """Each row with its number. Given `header_row`, only those below it, and checked for stray quotes."""
    number = line = 0
    with path.open(encoding="utf_8_sig" if encoding == "utf_8" else encoding) as file:
        lines: Iterable[str] = map(_trimmed, file) if separator == " " else file
        try:
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            for number, row in enumerate(reader, 1):
                if 0 < header_row < number and reader.line_num > line + 1:
                    _refuse_swallowed_rows(row, number, separator)
                line = reader.line_num
                if number > header_row:
                    yield number, row
        except (UnicodeError, csv.Error) as error:
            raise InputError(
                f"The text cannot be read after row {number}: {error}. Export it again as CSV in UTF-8."
            ) from None


def _trimmed(line: str) -> str:
    return line.strip() + "\n"


def _refuse_swallowed_rows(row: list[str], number: int, separator: str) -> None:
    """A stray quote makes one cell of the lines that follow, and nothing else need look wrong."""
    for cell in row:
        # Commas followed by a space are prose, as in an address of several lines.
        if "\n" in cell and cell.replace(", ", "").count(separator) >= max(len(row) - 1, 2):
            raise InputError(
                f"Row {number} opens a quote that runs on through the next rows. Close it, or remove it."
            )
