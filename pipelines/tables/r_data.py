"""R's .rds and .rda files. No code in them is run."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rdata.conversion import DEFAULT_CLASS_MAP, convert
from rdata.parser import parse_data

from doselab.models.data.validation.limits import check_size
from doselab.models.data.validation.names import Header
from doselab.models.errors import InputError, unknown
from doselab.pipelines.tables.request import ReadRequest, Table
from doselab.pipelines.tables.value_labels import labelled_table


class _Frame(dict[str, Any]):
    """A data frame's columns, which keep their labels until it is known which are wanted."""


def read_r(path: Path, request: ReadRequest) -> Table:
    try:
        with warnings.catch_warnings(
            action="ignore"
        ):  # of each class that it passes over, such as a tibble's
            parsed = parse_data(path.read_bytes(), extension=".rds")
            stored = convert(parsed, constructor_dict=_CLASSES, default_encoding=request.encoding or "utf-8")
    except Exception as error:  # the parser has no exception of its own
        raise InputError(f"It cannot be read as an R file: {error or type(error).__name__}.") from None
    columns = _chosen(stored, request)
    header = Header(columns)
    wanted = {header.names[at]: columns[header.names[at]] for at in request.positions(header)}
    for name, values in wanted.items():
        if np.ndim(values) != 1 or isinstance(values, list | dict):
            raise InputError(
                f"The column {name!r} holds a list or a matrix. Make it plain, as by as.vector()."
            )
    frame = pd.DataFrame({name: _as_column(values) for name, values in wanted.items()})
    check_size(*frame.shape)
    labels = {name: getattr(values, "attrs", {}).get("labels", {}) for name, values in wanted.items()}
    return labelled_table(frame, labels, request)


def _chosen(stored: Any, request: ReadRequest) -> _Frame:
    """Of a workspace's frames, the one that holds the named columns."""
    objects = stored if isinstance(stored, dict) and not isinstance(stored, _Frame) else {"": stored}
    if not (frames := {str(name): each for name, each in objects.items() if isinstance(each, _Frame)}):
        raise InputError("It holds no data frame.")
    if request.sheet is not None:
        if request.sheet not in frames:
            raise unknown("data frame", request.sheet, filter(None, frames))
        return frames[request.sheet]
    merits = {name: Header(frame).count(request.columns) for name, frame in frames.items()}
    best = [name for name, merit in merits.items() if merit == max(merits.values())]
    if len(best) > 1 and (merits[best[0]] or not request.columns):
        raise InputError(f"It holds the data frames {', '.join(map(repr, best))}. Choose one with --sheet.")
    return frames[best[0]]


def _as_column(values: Any) -> pd.Series:
    """NA is a mask in whole numbers and logicals."""
    if isinstance(values, np.ma.MaskedArray):
        return pd.Series(np.ma.filled(values.astype(float), np.nan))
    return pd.Series(values)


def _labelled(values: Any, attributes: Mapping[str, Any]) -> pd.Series:
    """As the package haven keeps a column of SPSS, Stata or SAS."""
    column = _as_column(values)
    column = column.mask(column.isin(attributes.get("na_values", [])))
    column = column.mask(column.between(*attributes["na_range"])) if "na_range" in attributes else column
    if hasattr(named := attributes.get("labels"), "coords") and named is not None:
        column.attrs["labels"] = dict(
            zip(named.values.tolist(), map(str, named.coords[named.dims[0]].values), strict=True)
        )
    return column


def _stamps(seconds: Any, attributes: Mapping[str, Any]) -> pd.Series:
    """By the clock of their own time zone, if they name one."""
    stamps = pd.to_datetime(_as_column(seconds), unit="s", utc=True)
    return stamps.dt.tz_convert(str(attributes.get("tzone", [""])[0]) or "UTC").dt.tz_localize(None)


_CLASSES: Any = {
    **DEFAULT_CLASS_MAP,
    "data.frame": lambda columns, _: _Frame({str(name): values for name, values in columns.items()}),
    "haven_labelled": _labelled,
    "Date": lambda days, _: pd.to_datetime(_as_column(days), unit="D"),
    "POSIXct": _stamps,
    "integer64": lambda bits, _: pd.Series(bits.view(np.int64), dtype="Int64").replace(-(2**63), None),
}
