"""The one reader: from a file or a query to a frame, and on to a `Sample`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from doselab.models.data.preparation import Preparation
from doselab.models.data.roles import Roles
from doselab.models.data.sample import Sample
from doselab.models.data.validation import validate
from doselab.models.data.validation.names import as_names, split_names
from doselab.models.errors import InputError
from doselab.models.runtime.progress import stage
from doselab.pipelines.tables.dtypes import with_numbers
from doselab.pipelines.tables.files import read_file
from doselab.pipelines.tables.request import URL_VARIABLE, ReadRequest, Table

__all__ = ["load_table", "read_source", "read_table", "split_names"]

QUERY_PREFIX = "sql:"


def read_table(
    source: str | Path,
    *,
    columns: Sequence[str] | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a file or a query as `doselab fit` does, into a frame indexed by row number.

    A column with a doubtful cell stays text, so that a fit which uses it can name the cell.

    Parameters
    ----------
    source
        The path of a text, Parquet, Feather, workbook, Stata, SPSS, SAS or R file, or `sql:SELECT ...`.
    columns
        Names or patterns of the columns to read. By default, all.
    sheet
        The sheet of a workbook, or the data frame of an .rda file. By default, the one that holds `columns`.
    decimal
        The decimal mark, "." or ",", where the cells leave it open.
    encoding
        That of a text file, such as "cp1252". By default it is detected.

    Examples
    --------
    >>> _ = Path("trial.csv").write_text("dose;gain\\n1,5;52\\n2;61\\n")
    >>> read_table("trial.csv")["dose"].tolist()
    [1.5, 2.0]
    """
    table = read_source(source, ReadRequest(columns=tuple(as_names(columns)), sheet=sheet, encoding=encoding))
    return with_numbers(table.frame, table.marks(decimal))


def load_table(
    source: str | Path | pd.DataFrame,
    roles: Roles,
    prepare: Preparation | None = None,
    *,
    also: Sequence[str] = (),
    decimal: str | None = None,
    **reading: str | None,
) -> tuple[Sample, Table]:
    """Read the columns that have a role, and `also` those, and validate them.

    `reading` is as for `read_table`.
    """
    numbers, labels = tuple(roles.columns("numbers")), tuple(roles.columns("labels"))
    request = ReadRequest(
        columns=(*numbers, *roles.columns("either"), *labels, *also),
        numbers=numbers,
        labels=labels,
        **reading,
    )
    with stage("Reading the table"):
        table = Table(source) if isinstance(source, pd.DataFrame) else read_source(source, request)
        sample = validate(table.frame, roles, prepare, table.marks(decimal))
    return replace(sample, notes=(*table.notes, *sample.notes)), table


def read_source(source: str | Path, request: ReadRequest) -> Table:
    if str(source).lower().startswith(QUERY_PREFIX):
        from doselab.pipelines.tables.sql import read_query

        return read_query(str(source)[len(QUERY_PREFIX) :], request)
    if re.match(r"[\w+]{2,}://", str(source)):
        raise InputError(
            "The data must be a local file or a query, not a URL. Download the file, or put the database's "
            f"URL in {URL_VARIABLE} and give 'sql:SELECT ...'."
        )
    return read_file(Path(source).expanduser(), request)
