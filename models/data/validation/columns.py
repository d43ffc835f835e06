"""A frame's columns by name, parted into cells."""

import numpy as np
import pandas as pd

from doselab.models.arrays import Ints
from doselab.models.data.validation.cells import ROW, Cells
from doselab.models.data.validation.names import Header
from doselab.models.errors import InputError


class TableColumns:
    """Some rows of a frame. Each column is parted into cells once, when first asked for."""

    def __init__(self, frame: pd.DataFrame, kept: Ints | None = None) -> None:
        if isinstance(frame.columns, pd.MultiIndex):
            raise InputError("The frame's columns have several levels. Give each column a single name.")
        self.header, self.rows = Header(frame.columns), len(frame if kept is None else kept)
        self._frame, self._kept = frame, kept
        self._cells: dict[str, Cells] = {}

    @property
    def kept(self) -> Ints | slice:
        """Which of the frame's rows these are."""
        return slice(None) if self._kept is None else self._kept

    @property
    def positions(self) -> Ints:
        return np.arange(len(self._frame))[self.kept]

    def take(self, rows: Ints) -> "TableColumns":
        return TableColumns(self._frame, rows if self._kept is None else self._kept[rows])

    def cells(self, name: str) -> Cells:
        if name not in self._cells:
            column = self._frame.iloc[:, self.header.names.index(name)]
            if isinstance(column.index, pd.RangeIndex):
                column = column.rename_axis(ROW)
            self._cells[name] = Cells.of(name, column if self._kept is None else column.iloc[self._kept])
        return self._cells[name]
