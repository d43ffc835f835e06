"""Parquet: one file, or a folder of parts."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import dataset

from doselab.models.data.validation.cells import ROW
from doselab.models.data.validation.limits import check_size
from doselab.models.data.validation.names import Header
from doselab.models.errors import InputError
from doselab.pipelines.tables.request import ReadRequest, Table


def read_parquet(path: Path, request: ReadRequest) -> Table:
    try:
        parts = dataset.dataset(path, format="parquet", partitioning="hive")
        header = Header(parts.schema.names)
        names = [header.names[at] for at in request.positions(header)]
        check_size(parts.count_rows(), len(names))
        table = parts.to_table(columns={name: dataset.field(name) for name in names})
    except pa.ArrowException as error:
        raise InputError(f"It cannot be read as Parquet: {error}") from None
    # As floats, long ids with a gap among them would run together.
    frame = table.to_pandas(
        ignore_metadata=True, split_blocks=True, types_mapper={pa.int64(): pd.Int64Dtype()}.get
    )
    return Table(frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name=ROW)))
