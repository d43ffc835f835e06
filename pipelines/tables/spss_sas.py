"""SPSS and SAS files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pyreadstat

from doselab.models.data.validation import limits
from doselab.models.data.validation.names import Header
from doselab.models.errors import InputError
from doselab.pipelines.tables.request import ReadRequest, Table
from doselab.pipelines.tables.value_labels import labelled_table


def _read(kind: str, read: Callable[..., Any], path: Path, request: ReadRequest) -> Table:
    """SPSS's declared missing values and SAS's special ones are missing."""
    read = partial(read, path, encoding=request.encoding, dates_as_pandas_datetime=True)
    try:
        about = read(metadataonly=True)[1]
        header = Header(about.column_names)
        names = [header.names[at] for at in request.positions(header)]
        limits.check_size(about.number_rows or 0, len(names))
        # A transport file does not say how many rows it has.
        frame, about = read(usecols=names, row_limit=min(limits.MAX_ROWS, limits.MAX_CELLS // len(names)) + 1)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        advice = " Give its --encoding, such as cp1252." * ("encod" in str(error) or "codec" in str(error))
        raise InputError(f"It cannot be read as {kind} file: {error}.{advice}") from None
    limits.check_size(len(frame), len(names))
    texts = frame.select_dtypes(["str", object]).columns
    frame[texts] = frame[texts].mask(frame[texts] == "")
    return labelled_table(frame, about.variable_value_labels, request)


read_spss = partial(_read, "an SPSS", pyreadstat.read_sav)
read_sas = partial(_read, "a SAS", pyreadstat.read_sas7bdat)


def read_transport(path: Path, request: ReadRequest) -> Table:
    if path.stat().st_size % 80:  # the library would give the rows that are left
        raise InputError("It is cut off, or no SAS transport file: those come in records of 80 bytes.")
    return _read("a SAS transport", pyreadstat.read_xport, path, request)
