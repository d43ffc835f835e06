"""How the fitted table's covariates were read, so that any other table is read in the same way."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from doselab.models.arrays import Floats
from doselab.models.data.sample import Covariate
from doselab.models.data.validation.cells import Cells
from doselab.models.data.validation.columns import TableColumns
from doselab.models.data.validation.dates import Calendar, read_dates
from doselab.models.data.validation.labels import MISSING_LEVEL, encode
from doselab.models.data.validation.limits import check_size
from doselab.models.data.validation.numerals import DecimalMarks, NumberReader
from doselab.models.errors import InputError


@dataclass(frozen=True)
class Coding:
    """How one named covariate becomes columns of a sample."""

    name: str
    levels: tuple[str, ...] | None = None
    calendar: Calendar | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    codes: tuple[float, ...] = ()  # that stand for missing
    median: float | None = None  # fills the gaps, where they are not left to imputation
    has_indicator: bool = False
    absorbed: bool = False
    pooled: tuple[tuple[str, int], ...] = ()  # each rare label, with the level that it joined. Never stored

    def read(self, cells: Cells, reader: NumberReader, unseen_as_gaps: bool) -> Floats:
        """(rows,): the values of another table's column."""
        if self.calendar:
            if cells.missing.all():
                return cells.numbers
            if (days := read_dates(cells, self.date_order)) is None:
                raise InputError(f"{self.name!r} holds dates in the fitted rows, and must here too.")
            return days
        cells = cells.without(self.codes)
        if self.levels is None:
            return reader.read(cells)
        codes, levels = encode(cells, self._places)
        gap = self._places.get(MISSING_LEVEL, np.nan)
        places = self._places | {MISSING_LEVEL: gap} | ({} if unseen_as_gaps else dict(self.pooled))
        known = np.array([places.get(level, gap if unseen_as_gaps else -1) for level in levels], float)
        cells.refuse(
            known[codes] < 0, "The fitted rows lack that level. Merge it with one, or drop its rows."
        )
        return np.asarray(known[codes])

    @cached_property
    def _places(self) -> dict[str, float]:
        return {level: place for place, level in enumerate(self.levels or ())}

    def columns(self, values: Floats) -> list[tuple[Covariate, Floats]]:
        if self.median is not None:
            values = np.where(np.isnan(values), self.median, values)
        if self.calendar is None:
            return [(Covariate(self.name, self.levels, self.absorbed), values)]
        named = (Covariate(f"{self.name} ({part})") for part in self.calendar.names)
        return list(zip(named, self.calendar.columns(values).T, strict=True))


def as_matrix(codings: Sequence[Coding], values: Sequence[Floats]) -> tuple[Floats, tuple[Covariate, ...]]:
    """The indicators of missing numbers follow the named covariates."""
    pairs = list(zip(codings, values, strict=True))
    columns = [column for coding, each in pairs for column in coding.columns(each)]
    columns += [
        (Covariate(f"{coding.name} {MISSING_LEVEL}"), np.isnan(each).astype(float))
        for coding, each in pairs
        if coding.has_indicator
    ]
    described = tuple(column for column, _ in columns)
    check_size(
        len(values[0]), sum(each.width for each in described), " (with one for each level of a category)"
    )
    return np.column_stack([np.empty((len(values[0]), 0)), *(each for _, each in columns)]), described


def read_like(
    table: TableColumns,
    codings: Sequence[Coding],
    marks: DecimalMarks | None = None,
    unseen_as_gaps: bool = False,
) -> Floats:
    """(rows, columns): another table's covariates, with NaN in the gaps. A row may leave its unit unnamed."""

    def cells_of(coding: Coding) -> Cells:
        if unseen_as_gaps and coding.absorbed and not (coding.levels and table.header.count([coding.name])):
            return Cells.of(coding.name, pd.Series(np.full(table.rows, np.nan)))
        return table.cells(table.header.resolve([coding.name])[0])

    pairs = [(coding, cells_of(coding)) for coding in codings]
    reader = NumberReader((cells for coding, cells in pairs if not (coding.levels or coding.calendar)), marks)
    return as_matrix(codings, [coding.read(cells, reader, unseen_as_gaps) for coding, cells in pairs])[0]
