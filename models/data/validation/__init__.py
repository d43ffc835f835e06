"""The one step from a user's table to a `Sample`, for files and frames alike."""

from dataclasses import replace

import numpy as np
import pandas as pd

from doselab.models.arrays import Floats, Ints
from doselab.models.data.roles import Roles
from doselab.models.data.sample import Sample
from doselab.models.data.validation.cells import ROW, Cells, counted, listed
from doselab.models.data.validation.checks import cautions, check_rows, check_sample
from doselab.models.data.validation.covariates import encode_covariates, encode_like, find_categories
from doselab.models.data.validation.labels import MISSING_LEVEL, encode
from doselab.models.data.validation.limits import check_size
from doselab.models.data.validation.names import Header, resolve_roles
from doselab.models.data.validation.numerals import DecimalMarks, NumberReader
from doselab.models.errors import InputError


def validate(frame: pd.DataFrame, given: Roles, marks: DecimalMarks | None = None) -> Sample:
    """The named columns as a sample, or an `InputError` that says what to mend. `frame` is left as it is."""
    table = _Columns(frame)
    roles = resolve_roles(table.header, given)
    check_size(len(frame), len(roles.covariates))
    needed = [table.cells(name) for name in (roles.dose, roles.outcome) if name is not None]
    notes = [
        f"{cells.name!r} is missing in {cells.rows_at(np.flatnonzero(cells.missing))}."
        for cells in needed
        if cells.missing.any()
    ]
    complete = ~np.any([cells.missing for cells in needed], axis=0)
    if not complete.all():
        notes = [f"Dropped {counted(int((~complete).sum()), 'row')} without a dose or an outcome.", *notes]
        notes, table = [" ".join(notes)], table.take(np.flatnonzero(complete))
    check_rows(table.rows, len(frame))

    columns = [table.cells(name) for name in roles.covariates]
    categories = find_categories(columns, roles.categorical)
    numeric = [name for name in roles.columns("numbers", "either") if name not in categories]
    reader = NumberReader(map(table.cells, numeric), marks)
    row_weights = _weights(table, roles.weights, reader)
    if not row_weights.all():
        notes.append(f"Dropped {counted(int((row_weights == 0).sum()), 'row')} of zero weight.")
        table, row_weights = table.take(np.flatnonzero(row_weights)), row_weights[row_weights > 0]
        check_rows(table.rows, len(frame))
        columns = [table.cells(name) for name in roles.covariates]

    doses = reader.read(table.cells(roles.dose))
    outcomes = _outcomes(table, roles.outcome, reader)
    matrix, described, remarks = encode_covariates(columns, categories, row_weights, reader)
    found = [
        f"{c.name!r} ({len(c.levels)})" for c in described if c.levels and c.name not in roles.categorical
    ]
    if found:
        notes.append(f"Read as categories, with their numbers of levels: {listed(found)}.")
    sample = Sample(
        roles=replace(roles, categorical=categories),
        dose=_as_typed(doses, table.cells(roles.dose)),
        outcome=outcomes,
        covariates=matrix,
        columns=described,
        weights=row_weights / row_weights.mean(),
        clusters=_clusters(table, roles.cluster),
        dropped_rows=len(frame) - table.rows,
    )
    check_sample(sample)
    return replace(sample, notes=(*notes, *reader.notes, *remarks, *cautions(sample)))


def validate_population(frame: pd.DataFrame, like: Sample) -> Sample:
    """Covariate rows to average a curve over, encoded as `like`. Its weights count if the frame has them."""
    table, roles = _Columns(frame), like.roles
    check_size(table.rows, len(like.columns))
    columns = [table.cells(table.header.resolve([name])[0]) for name in roles.covariates]
    numeric = (cells for cells, column in zip(columns, like.columns, strict=False) if column.levels is None)
    reader = NumberReader(numeric)
    weighted = roles.weights is not None and table.header.count([roles.weights])
    weights = _weights(table, table.header.resolve([str(roles.weights)])[0] if weighted else None, reader)
    if not weights.any():
        raise InputError("The population has no rows to average over.")
    absent = np.full(table.rows, np.nan)
    population = Sample(
        roles=roles,
        dose=absent,
        outcome=absent,
        covariates=encode_like(columns, like, reader),
        columns=like.columns,
        weights=weights,
        clusters=np.arange(table.rows),
        atoms=like.atoms,
    )
    return population.take(weights > 0)


class _Columns:
    """Some rows of a frame. Each column is parted into cells once, when first asked for."""

    def __init__(self, frame: pd.DataFrame, kept: Ints | None = None) -> None:
        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"The table must be a pandas DataFrame, not a {type(frame).__name__}.")
        if isinstance(frame.columns, pd.MultiIndex):
            raise InputError("The frame's columns have several levels. Give each column a single name.")
        self.header, self.rows = Header(frame.columns), len(frame if kept is None else kept)
        self._frame, self._kept = frame, kept
        self._cells: dict[str, Cells] = {}

    def take(self, rows: Ints) -> "_Columns":
        return _Columns(self._frame, rows if self._kept is None else self._kept[rows])

    def cells(self, name: str) -> Cells:
        if name not in self._cells:
            column = self._frame.iloc[:, self.header.names.index(name)]
            if isinstance(column.index, pd.RangeIndex):
                column = column.rename_axis(ROW)
            self._cells[name] = Cells.of(name, column if self._kept is None else column.iloc[self._kept])
        return self._cells[name]


def _outcomes(table: _Columns, name: str | None, reader: NumberReader) -> Floats:
    if name is None:
        return np.full(table.rows, np.nan)
    cells = table.cells(name)
    two_words = len(cells.text) == table.rows and cells.text.head(1000).nunique() <= 2
    return reader.read(cells, " Code a two-valued outcome as 0 and 1, or no and yes." * two_words).copy()


def _weights(table: _Columns, name: str | None, reader: NumberReader) -> Floats:
    if name is None:
        return np.ones(table.rows)
    cells = table.cells(name)
    weights = reader.read(cells)
    cells.refuse(
        np.isnan(weights), "A weight cannot be missing. Fill it in, or write 0 to leave the row out."
    )
    cells.refuse(
        weights < 0, "A sampling weight cannot be negative. Correct it, or write 0 to leave the row out."
    )
    return weights


def _clusters(table: _Columns, name: str | None) -> Ints:
    if name is None:
        return np.arange(table.rows)
    codes, levels = encode(table.cells(name))
    if levels[-1] == MISSING_LEVEL:
        table.cells(name).refuse(
            codes == len(levels) - 1, "A cluster cannot be missing. Fill it in, or drop the row."
        )
    return codes


def _as_typed(doses: Floats, cells: Cells) -> Floats:
    """Doses stored in single precision as they were typed, so that an atom at 0.1 is found there."""
    if not str(cells.column.dtype).lower().startswith(("float32", "float[")):
        return doses.copy()
    distinct, position = np.unique(doses.astype(np.float32), return_inverse=True)
    return distinct.astype(str).astype(float)[position]
