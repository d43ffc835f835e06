"""Rows of cells, from a sheet or a text file: where the header is, and which rows are data."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import pandas as pd

from doselab.models.data.validation.cells import MISSING_WORDS, ROW, counted
from doselab.models.data.validation.labels import label_of
from doselab.models.data.validation.limits import check_size
from doselab.models.data.validation.names import Header
from doselab.models.errors import InputError
from doselab.pipelines.tables.request import ReadRequest, Table

HEAD_ROWS = 100  # the header is among them
_BATCH_CELLS = 500_000
_NUMBER = re.compile(r"\W{0,3}\d[\d\s.,']*([eE][+-]?\d+)?\W{0,2}")
_NOTE_MARK = re.compile(r"\s*([*†‡]|(notes?|sources?)\b|.*:\s*$)", re.IGNORECASE)

Row = Sequence[Any]
Numbered = tuple[int, Row]


def is_blank(cell: object) -> bool:
    return isinstance(cell, str) and not cell.strip()


def filled(row: Row) -> int:
    return sum(not is_blank(cell) for cell in row)


def header_of(row: Row) -> Header:
    """A sheet stores the name 2020 as a number."""
    return Header(cell.strip() if isinstance(cell, str) else label_of(cell) for cell in row)


def find_header(head: Sequence[Row], request: ReadRequest) -> tuple[int, int]:
    """The position of the row that holds most of the named columns, and how many it holds.

    Where none holds any, it is the first row that is more than half as full as the fullest.
    """
    counts = [
        header_of(row).count(request.columns) if request.columns and _has_words(row) else 0 for row in head
    ]
    sizes = [filled(row) for row in head]
    if any(counts):
        best = max(range(len(head)), key=lambda at: (counts[at], sizes[at]))
        return best, counts[best]
    return next((at for at, size in enumerate(sizes) if 2 * size > max(sizes)), 0), 0


def _has_words(row: Row) -> bool:
    return any(isinstance(cell, str) and re.search(r"[^\d\s.,eE+-]", cell) for cell in row)


def read_rows(names: Row, rows: Iterable[Numbered], request: ReadRequest) -> Table:
    """The requested columns of the rows below the header `names`."""
    header, notes = header_of(names), list[str]()
    positions, data = request.positions(header), _data_rows(names, rows, notes)
    parts, count = [], 0
    while batch := list(islice(data, max(_BATCH_CELLS // len(names), 1))):
        count += len(batch)
        check_size(count, len(positions))
        numbers, cells = zip(*batch, strict=True)
        columns = list(zip(*cells, strict=False))
        parts.append(pd.DataFrame({at: columns[at] for at in positions}, index=pd.Index(numbers, name=ROW)))
    if not parts:
        raise InputError("The table has a header but no rows below it.")
    return Table(pd.concat(parts).set_axis([header.names[at] for at in positions], axis=1), notes)


def _data_rows(names: Row, rows: Iterable[Numbered], notes: list[str]) -> Iterator[Numbered]:
    """Without empty rows, repeats of the header, and remarks below the last row of data."""
    named = max(at for at, name in enumerate(names) if not is_blank(name)) + 1
    width, remarks, numeric, after_gap = 0, list[Numbered](), list[int](), False
    for number, row in rows:
        if (is_gap := all(map(is_blank, row))) or row == names:
            after_gap |= is_gap
            continue
        alone = named > 1 and all(map(is_blank, islice(row, 1, None))) and _is_remark(row[0])
        if alone or (numeric and _is_footnote(row, numeric, after_gap or bool(remarks))):
            remarks.append((number, row))
            continue
        numeric, after_gap = numeric or [at for at, cell in enumerate(row) if at and is_number(cell)], False
        # Lines may end in spare separators, but all alike: one more in a single row has shifted its values.
        width = width or (len(row) if len(row) >= named and not filled(row[len(names) :]) else len(names))
        for at, cells in (*remarks, (number, row)):
            if len(cells) != width or filled(cells[len(names) :]):
                raise _misfit(at, cells, width)
            yield at, cells
        remarks.clear()
    if remarks:
        notes.append(
            f"Skipped {counted(len(remarks), 'line')} of text below the table, from row {remarks[0][0]}."
        )


def _is_remark(cell: object) -> bool:
    """A number alone, or an id, is a row that lacks its dose and must be counted as one."""
    return isinstance(cell, str) and not re.fullmatch(r"[\w.+-]*\d[\w.+-]*", cell.strip())


def _is_footnote(row: Row, numeric: list[int], apart: bool) -> bool:
    """It has no number where the data have theirs, and words there, or a mark first, or stands apart."""
    if any(at < len(row) and is_number(row[at]) for at in numeric):
        return apart and bool(_NOTE_MARK.match(str(row[0]))) and 2 * filled(row) <= len(row)
    words = [at for at, cell in enumerate(row) if is_words(cell)]
    return bool(words) and bool(apart or set(words) & set(numeric) or _NOTE_MARK.match(str(row[0])))


def is_number(cell: object) -> bool:
    return isinstance(cell, int | float) or bool(isinstance(cell, str) and _NUMBER.fullmatch(cell))


def is_words(cell: object) -> bool:
    is_text = isinstance(cell, str) and cell.strip().lower() not in MISSING_WORDS and not cell.startswith("#")
    return is_text and bool(re.search(r"[^\W\d]{3}", str(cell)))


def _misfit(number: int, row: Row, width: int) -> InputError:
    return InputError(
        f"Row {number} has {counted(len(row), 'field')} where {width} are expected, so its values cannot be "
        "matched to columns. Look for a cut-off line, or a separator in a value without quotes."
    )
