"""Stata files."""

import re
import struct
from pathlib import Path

import numpy as np
import pandas as pd

from doselab.models.data.validation.cells import Cells
from doselab.models.data.validation.limits import check_size
from doselab.models.data.validation.names import Header
from doselab.models.errors import InputError
from doselab.pipelines.tables.request import ReadRequest, Table
from doselab.pipelines.tables.value_labels import labelled_table

_CHUNK_CELLS = 5_000_000
_DATE_FORMAT = re.compile(r"%-?(?:t([cCdwmqh])|d)")  # %d is the older %td; a %ty year is a plain number
_STEPS_A_YEAR = {"w": 52, "m": 12, "q": 4, "h": 2}


def read_stata(path: Path, request: ReadRequest) -> Table:
    """Stata's own missing values, . and .a to .z, are missing."""
    try:
        with pd.read_stata(path, iterator=True, convert_categoricals=False, convert_dates=False) as reader:
            header = Header(reader.variable_labels())
            # pandas has no public way to the name of a variable's labels, its format, or the number of rows.
            label_sets, rows = dict(zip(header.names, reader._lbllist, strict=True)), reader._nobs
            formats = dict(zip(header.names, reader._fmtlist, strict=True))
            names = [header.names[at] for at in request.positions(header)]
            check_size(rows, len(names))
            step = max(_CHUNK_CELLS // len(header.names), 1)
            chunks = [reader.read(step, columns=names).copy() for _ in range(0, max(rows, 1), step)]
            labels = reader.value_labels()
    except InputError:
        raise
    except (ValueError, struct.error, StopIteration) as error:
        raise InputError(f"It cannot be read as a Stata file: {error}") from None
    meanings = {name: labels.get(label_sets[name], {}) for name in names}
    frame, numbers = (
        (table := labelled_table(pd.concat(chunks), meanings, request)).frame,
        header.resolve(request.numbers),
    )
    for name in names:
        dated = _DATE_FORMAT.match(formats[name])
        if dated and name not in numbers and pd.api.types.is_numeric_dtype(frame[name]):
            frame[name] = _as_dates(frame[name], dated[1] or "d")
    return table


def _as_dates(counts: pd.Series, unit: str) -> pd.Series:
    """Stata counts from 1960. pandas would convert every column or none, and a dose must stay a number."""
    steps = np.floor(counts.to_numpy(float))
    per_year = _STEPS_A_YEAR.get(unit) or 365.25 * (1 if unit == "d" else 86_400_000)
    Cells.of(str(counts.name), counts).refuse(
        (steps < -1959 * per_year) | (steps > 8040 * per_year),
        f"That is no date in the column's format, %t{unit}. Correct the cell or the format.",
    )
    if unit == "w":  # each year starts its first week anew
        years = np.datetime64("1960") + (steps // 52).astype("timedelta64[Y]")
        stamps = years + (steps % 52 * 7).astype("timedelta64[D]")
    elif unit in _STEPS_A_YEAR:
        stamps = np.datetime64("1960-01") + (steps * (12 // per_year)).astype("timedelta64[M]")
    else:  # the leap seconds of %tC, under half a minute in all, stay in
        stamps = np.datetime64("1960-01-01") + steps.astype(f"timedelta64[{'D' if unit == 'd' else 'ms'}]")
    return pd.Series(stamps.astype("datetime64[ms]"), counts.index)
