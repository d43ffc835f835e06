"""Numeric types for a table that is read before its columns have roles."""

from contextlib import suppress

import numpy as np
import pandas as pd

from doselab.models.data.validation.cells import Cells
from doselab.models.data.validation.numerals import COMMAS_LIKELY, NumberReader
from doselab.models.errors import InputError

_EXACT = 2**53  # above it, floats skip whole numbers


def with_numbers(frame: pd.DataFrame, decimal: str | None) -> pd.DataFrame:
    """Text becomes numbers where nothing is lost: not zip codes, long ids, or labels such as 1.1 and 1.10."""
    columns = {
        at: Cells.of(str(name), column)
        for at, (name, column) in enumerate(frame.items())
        if pd.api.types.is_string_dtype(column.dtype)
    }
    reader = NumberReader(columns.values(), decimal, COMMAS_LIKELY in frame.attrs)
    for at, cells in columns.items():
        if not cells.text.str.contains(r"\d").all() or cells.text.str.match(r"0\d").any():
            continue
        with suppress(InputError):
            values = reader.read(cells)
            apart = len(np.unique(values[cells.text.index])) == cells.text.nunique()
            if apart and not (np.abs(values) >= _EXACT).any():
                frame.isetitem(at, values.astype(int) if (values % 1 == 0).all() else values)
    if reader.in_doubt or decimal == ",":  # the columns that proved it are numbers now
        frame.attrs[COMMAS_LIKELY] = True
    return frame
