"""Any table that speaks Arrow, such as Polars's, as a pandas frame."""

from typing import Any, Protocol

import pandas as pd
import pyarrow as pa

from doselab.models.errors import InputError

# As floats, long ids with a gap among them would run together.
_EXACT = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


class AnyFrame(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


def as_frame(table: Any) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    try:
        if not hasattr(table, "__arrow_c_stream__") or hasattr(table, "collect"):
            raise TypeError
        arrow = table if isinstance(table, pa.Table) else pa.table(table)
    except (TypeError, pa.ArrowInvalid):
        raise InputError(
            f"The table must be a pandas DataFrame, or a Polars or Arrow one, not a {type(table).__name__}."
        ) from None
    arrow = arrow.cast(pa.schema([field.with_type(_readable(field.type)) for field in arrow.schema]))
    frame: pd.DataFrame = arrow.to_pandas(ignore_metadata=True, split_blocks=True, types_mapper=_EXACT.get)
    return frame


def as_series(column: Any, index: pd.Index) -> Any:
    """A Polars or Arrow column has no index, so it takes the table's. Anything else stays as it is."""
    is_arrow = hasattr(column, "__arrow_c_stream__") or hasattr(column, "__arrow_c_array__")
    if isinstance(column, pd.Series) or not is_arrow or len(column) != len(index):
        return column
    name = getattr(column, "name", "") or "group"
    return as_frame(
        pa.table({name: pa.chunked_array(column if hasattr(column, "__arrow_c_stream__") else [column])})
    )[name].set_axis(index)


def _readable(kind: pa.DataType) -> pa.DataType:
    """Polars's text and categories, as the types that pandas takes."""
    if pa.types.is_dictionary(kind):
        return pa.dictionary(pa.int32(), _readable(kind.value_type), kind.ordered)
    return pa.large_string() if pa.types.is_string_view(kind) else kind
