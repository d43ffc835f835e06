"""The one reader: from a file or a query to a frame, and on to a `Sample`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from doselab.models.data.sample import Sample
from doselab.models.data.validation import validate
from doselab.models.data.validation.names import as_names, split_names
from doselab.models.errors import InputError
from doselab.models.runtime.progress import stage
from doselab.pipelines.tables.dtypes import with_numbers
from doselab.pipelines.tables.files import read_file
from doselab.pipelines.tables.request import URL_VARIABLE, Request, Table

__all__ = ["load_sample", "read_table", "split_names"]

QUERY_PREFIX = "sql:"


def read_table(
    source: str | Path,
    *,
    columns: Sequence[str] | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> pd.DataFrame:
    """The columns, by name or glob, of a file or of `sql:SELECT ...`, indexed by row number.

    A column with a doubtful cell stays text, so that a fit which uses it can name the cell.
    """
    return with_numbers(_read(source, Request(columns=tuple(as_names(columns)), sheet=sheet)).frame, decimal)


def load_sample(
    source: str | Path | pd.DataFrame,
    *,
    dose: str,
    outcome: str | None,
    covariates: Sequence[str],
    weights: str | None = None,
    cluster: str | None = None,
    categorical: Sequence[str] | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Sample:
    """Read the columns that have a role, and validate them."""
    numbers = [piece for name in (dose, outcome, weights) for piece in _pieces(name)]
    labels = [*_pieces(cluster), *as_names(categorical)]
    request = Request(
        columns=(*numbers, *as_names(covariates), *labels),
        numbers=tuple(numbers),
        labels=tuple(labels),
        sheet=sheet,
    )
    with stage("Reading the table"):
        table = Table(source) if isinstance(source, pd.DataFrame) else _read(source, request)
        sample = validate(
            table.frame,
            dose=dose,
            outcome=outcome,
            covariates=covariates,
            weights=weights,
            cluster=cluster,
            categorical=categorical,
            decimal=decimal,
        )
    return replace(sample, notes=(*table.notes, *sample.notes))


def _pieces(name: str | None) -> list[str]:
    return [name] if isinstance(name, str) else as_names(name)


def _read(source: str | Path, request: Request) -> Table:
    if str(source).lower().startswith(QUERY_PREFIX):
        from doselab.pipelines.tables.sql import read_query

        return read_query(str(source)[len(QUERY_PREFIX) :], request)
    if re.match(r"[\w+]{2,}://", str(source)):
        raise InputError(
            "The data must be a local file or a query, not a URL. Download the file, or put the database's "
            f"URL in {URL_VARIABLE} and give 'sql:SELECT ...'."
        )
    return read_file(Path(source).expanduser(), request)
