"""Delimited text, in whatever encoding and with whatever separator."""

import codecs
import csv
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from charset_normalizer import from_path

from doselab.models.data.validation.limits import check_size
from doselab.models.errors import InputError
from doselab.pipelines.tables.bulk import read_regular
from doselab.pipelines.tables.grid import HEAD_ROWS, Numbered, filled, find_header, header_of, read_rows
from doselab.pipelines.tables.request import ReadRequest, Table
from doselab.pipelines.tables.row_names import has_row_names
from doselab.pipelines.tables.text_size import LONGEST_LINE, TextMeter, blocks

SEPARATORS = ("\t", ";", "|", ",", " ")  # the likelier to turn up inside a value, the later
BULK_LINES = 10_000
MOST_FIELDS = 200_000  # in a row, used or not


@dataclass(frozen=True)
class _Layout:
    separator: str
    head: list[Numbered]  # from the header on
    wrapped: bool  # some cell runs over several lines
    merit: tuple[int, int]  # the named columns that the header holds, and the rows that are as wide as it


def read_delimited(path: Path, request: ReadRequest) -> Table:
    csv.field_size_limit(LONGEST_LINE)
    meter = TextMeter()  # before the whole file is held in memory
    with path.open("rb") as file:
        for block in blocks(file):
            meter.add(block)
    lines, encoding = meter.lines, _encoding(path, request)
    if request.encoding or encoding.startswith(("utf", "ascii")):
        return _read(path, encoding, lines, request)
    guess = (
        f"The text was taken for {encoding}. If that garbles it, give --encoding, such as utf-8 or cp1252."
    )
    try:
        table = _read(path, encoding, lines, request)
    except InputError as error:
        raise type(error)(*error.args, f" {guess}") from None
    return replace(table, notes=[guess, *table.notes])


def _encoding(path: Path, request: ReadRequest) -> str:
    if request.encoding:
        try:
            "".encode(request.encoding)
        except LookupError:
            raise InputError(f"Unknown encoding {request.encoding!r}. Try cp1252, utf-8 or utf-16.") from None
        return codecs.lookup(request.encoding).name
    if (match := from_path(path).best()) is None:
        raise InputError("The file is not text. Export it again as CSV in UTF-8, or give its --encoding.")
    return codecs.lookup(match.encoding).name


def _read(path: Path, encoding: str, lines: int, request: ReadRequest) -> Table:
    layout = _find_layout(path, encoding, request)
    (header_row, names), notes = layout.head[0], []
    if has_row_names(
        [row for _, row in layout.head], layout.separator, _line(path, encoding, header_row + 1)
    ):
        notes = ["Each row has one field more than the header, which was taken for its name, as R writes it."]
        layout.head[0] = header_row, (names := ["", *names])
    check_size(lines - header_row, len(request.positions(header_of(names))))
    table = None
    if lines >= BULK_LINES and layout.separator != " " and not layout.wrapped:
        table = read_regular(path, encoding, layout.separator, layout.head, lines, request)
    if table is None:
        with closing(_rows(path, encoding, layout.separator, header_row)) as rows:
            table = read_rows(names, rows, request)
    return replace(table, notes=notes + table.notes, commas_likely=layout.separator != ",")


def _find_layout(path: Path, encoding: str, request: ReadRequest) -> _Layout:
    """The separator under which a row holds the named columns."""
    layouts = []
    for separator in SEPARATORS:
        with closing(_rows(path, encoding, separator)) as rows:
            head = list(_head(rows))
        if not any(filled(row) for _, row in head):
            raise InputError("The file is empty. Export it again as CSV in UTF-8.")
        at, found = find_header([row for _, row in head], request)
        width = len(head[at][1])
        alike = sum(len(row) == width for _, row in head[at:]) if width > 1 else 0
        wrapped = any("\n" in cell for _, row in head for cell in row)
        layouts.append(_Layout(separator, head[at:], wrapped, (found, alike)))
    return max(layouts, key=lambda layout: layout.merit)


def _head(rows: Iterable[Numbered]) -> Iterator[Numbered]:
    """The first rows, cut short. Under the wrong separator a polygon makes a row of millions of cells."""
    for at, (number, row) in enumerate(islice(rows, HEAD_ROWS)):
        if len(row) > MOST_FIELDS and not at:
            raise InputError(f"The first row has {len(row):,} fields, and the limit is {MOST_FIELDS:,}.")
        yield number, [cell[:1000] + "\n" * ("\n" in cell[1000:]) for cell in row[:MOST_FIELDS]]
        if len(row) > MOST_FIELDS:
            return


def _line(path: Path, encoding: str, number: int) -> str:
    with path.open(encoding=encoding, errors="replace") as file:
        return next(islice(file, number - 1, None), "")


def _rows(path: Path, encoding: str, separator: str, header_row: int = 0) -> Generator[Numbered, None, None]:
    """Each row with its number. Given `header_row`, only those below it, and checked for stray quotes."""
    number = line = 0
    with path.open(encoding="utf_8_sig" if encoding == "utf-8" else encoding) as file:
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
                f"The text cannot be read after row {number}: {error}. "
                "Give its --encoding, or export it again as CSV in UTF-8."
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
