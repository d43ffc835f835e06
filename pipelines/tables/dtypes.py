"""Numeric types for a table that is read before its columns have roles."""

from contextlib import suppress

import numpy as np
import pandas as pd

from doselab.models.arrays import Floats
from doselab.models.data.validation.cells import Cells
from doselab.models.data.validation.numerals import DecimalMarks, NumberReader, with_doubts
from doselab.models.errors import InputError

_EXACT = 2**53  # above it, floats skip whole numbers


def with_numbers(frame: pd.DataFrame, marks: DecimalMarks) -> pd.DataFrame:
    """Text becomes numbers where nothing is lost: not zip codes, long ids, or labels such as 1.1 and 1.10."""
    columns = {
        at: Cells.of(str(name), column)
        for at, (name, column) in enumerate(frame.items())
        if pd.api.types.is_string_dtype(column.dtype)
    }
    reader = NumberReader(columns.values(), marks)
    for at, cells in columns.items():
        if (values := _lossless_numbers(cells, reader)) is not None:
            frame.isetitem(at, values.astype(int) if (values % 1 == 0).all() else values)
        elif len(cells.text) and (reader.in_doubt or marks.declared == ","):
            frame.isetitem(at, with_doubts(cells))
    return frame


def _lossless_numbers(cells: Cells, reader: NumberReader) -> Floats | None:
    if cells.text.str.contains(r"\d").all() and not cells.text.str.match(r"0\d").any():
        with suppress(InputError):
            values = reader.read(cells)
            apart = len(np.unique(values[cells.text.index])) == cells.text.nunique()
            if apart and not (np.abs(values) >= _EXACT).any():
                return values
    return None
