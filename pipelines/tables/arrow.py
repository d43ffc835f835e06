"""Parquet and Feather: one file, or a folder of Parquet parts."""

from functools import partial
from itertools import takewhile
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import dataset

from doselab.models.data.frames import as_frame
from doselab.models.data.validation.cells import ROW, listed
from doselab.models.data.validation.limits import check_size
from doselab.models.data.validation.names import Header
from doselab.models.errors import InputError
from doselab.pipelines.tables.request import ReadRequest, Table

# Their folders keep deleted and replaced rows, and only a log says which count.
_LOGS = {"Delta": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json"}


def _read(kind: str, format: str, path: Path, request: ReadRequest) -> Table:
    if path.is_dir():
        _refuse_logged_tables(path.resolve())
    try:
        parts = dataset.dataset(path, format=format, partitioning="hive")
        schemas = [part.physical_schema for part in parts.get_fragments()]
        later = dict.fromkeys(
            name for schema in schemas for name in schema.names if name not in parts.schema.names
        )
        header = Header([*parts.schema.names, *later])
        names = [header.names[at] for at in request.positions(header)]
        check_size(parts.count_rows(), len(names))
        shared = pa.schema([_shared_field(name, [parts.schema, *schemas]) for name in names])
        table = dataset.FileSystemDataset(
            list(parts.get_fragments()), shared, parts.format, parts.filesystem
        ).to_table()
    except pa.ArrowException as error:
        raise InputError(f"It cannot be read as {kind}: {error}") from None
    lacking = [repr(name) for name in names if 0 < sum(name in each.names for each in schemas) < len(schemas)]
    notes = [f"Some parts lack {listed(lacking)}, which is missing in their rows."] if lacking else []
    return Table(as_frame(table).set_axis(pd.RangeIndex(1, len(table) + 1, name=ROW)), notes)


read_parquet = partial(_read, "Parquet", "parquet")
read_feather = partial(_read, "Feather or Arrow", "ipc")


def _shared_field(name: str, schemas: list[pa.Schema]) -> pa.Field:
    """Of a type that holds every part's values: the wider number, or else text, which is read as usual."""
    own = [pa.schema([schema.field(name)]) for schema in schemas if name in schema.names]
    try:
        return pa.unify_schemas(own, promote_options="permissive").field(name).with_nullable(True)
    except (pa.ArrowTypeError, pa.ArrowInvalid):
        return pa.field(name, pa.large_string())


def _refuse_logged_tables(folder: Path) -> None:
    """The folder may be one partition of such a table, or its `data`."""
    inside = takewhile(lambda each: "=" in each.name or each.name == "data", [folder, *folder.parents])
    for root in [folder, *(each.parent for each in inside)]:
        for kind, log in _LOGS.items():
            if any(root.glob(log)):
                raise InputError(
                    f"It is part of a {kind} table, whose files hold deleted rows too. Read it with "
                    f"{kind}'s own library, and pass the frame or save it as one Parquet file."
                )
