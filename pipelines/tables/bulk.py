"""Large text files at Arrow's speed. Any irregularity sends the file back to the row-by-row reader."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from doselab.models.arrays import Mask
from doselab.models.data.validation.cells import ROW
from doselab.pipelines.tables.grid import Numbered, header_of, is_number, is_words
from doselab.pipelines.tables.request import ReadRequest, Table

FOOTNOTE_ROWS = 20
_POINT_FOR_CERTAIN = re.compile(r"-?(0\.\d+|\d+\.(\d{1,2}|\d{4,}))([eE][+-]?\d+)?")


def read_regular(
    path: Path, encoding: str, separator: str, head: Sequence[Numbered], lines: int, request: ReadRequest
) -> Table | None:
    """The table, if each line below the header `head[0]` is one row of its width."""
    (header_row, names), rows = head[0], [row for _, row in head[1:] if len(row) == len(head[0][1])]
    header = header_of(names)
    positions, labels = request.positions(header), header.find(request.labels)
    decimals = [
        at
        for at in positions
        if at not in labels and any(_POINT_FOR_CERTAIN.fullmatch(row[at]) for row in rows)
    ]
    # Floats take less memory than their text. One column stays text, as proof of the table's decimal mark.
    for floats in ([at for at in decimals[1:] if at], []):
        loaded = sorted({0, *positions})
        with suppress(pa.ArrowInvalid, UnicodeError):
            table = csv.read_csv(
                str(path),
                csv.ReadOptions(
                    skip_rows=header_row,
                    column_names=[str(at) for at in range(len(names))],
                    encoding=encoding,
                    block_size=1 << 22,
                ),
                csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
                csv.ConvertOptions(
                    include_columns=[str(at) for at in loaded],
                    column_types={
                        str(at): pa.float64() if at in floats else pa.large_string() for at in loaded
                    },
                    null_values=["", "NA", "."],
                ),
            )
            if table.num_rows != lines - header_row or _is_irregular(table, str(names[0])):
                return None
            frame = table.select([str(at) for at in positions]).to_pandas(split_blocks=True)
            frame.index = pd.RangeIndex(header_row + 1, lines + 1, name=ROW)
            empty = _empty_rows(table)
            frame = frame[~empty] if empty.any() else frame
            if _may_end_in_footnotes(frame):
                return None
            return Table(frame.set_axis([header.names[at] for at in positions], axis=1))
    return None


def _is_irregular(table: pa.Table, first_name: str) -> bool:
    """Arrow takes a quote after a space as part of the value, and a repeated header as data."""
    texts = [column for column in table.columns if column.type != pa.float64()]
    repeated = bool(first_name) and pc.any(pc.equal(table.column(0), first_name)).as_py()
    return repeated or any(pc.any(pc.starts_with(column, ' "')).as_py() for column in texts)


def _empty_rows(table: pa.Table) -> Mask:
    """The first column is always loaded, so that a row with nothing but its id is not taken for empty."""
    empty = np.ones(table.num_rows, bool)
    for column in table.columns:
        empty &= np.asarray(column.is_null() if column.type == pa.float64() else pc.equal(column, ""))
        if not empty.any():
            break
    return empty


def _may_end_in_footnotes(frame: pd.DataFrame) -> bool:
    if frame.empty:
        return False
    numeric = frame.iloc[:1].map(is_number).to_numpy()[0]
    last = frame.iloc[-FOOTNOTE_ROWS:, numeric]
    return bool(
        numeric.any()
        and (last.map(is_words).any(axis=None) or not any(map(is_number, last.iloc[-1].dropna())))
    )
