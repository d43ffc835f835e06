"""One column's cells, parted into those that are numbers already and those that are text."""

from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from doselab.models.arrays import Floats, Ints, Mask
from doselab.models.errors import Cell, CellError, InputError

ROW = "row"  # the name of an index that holds a file's row numbers
MISSING_WORDS = ("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "missing", "\\n", ".", "..")
_MISSING = (*MISSING_WORDS, *(f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"))  # Stata's, exported


class Ambiguous(str):
    """Text such as 1.234 that `read_table` could not settle. The doubt stays with the cell, in any frame."""


@dataclass(frozen=True, eq=False)
class Cells:
    """`numbers` is NaN where a cell is text or missing. `text` is indexed by position."""

    name: str
    column: pd.Series
    numbers: Floats
    text: pd.Series

    @classmethod
    def of(cls, name: str, column: pd.Series) -> Self:
        values = column.reset_index(drop=True)
        if isinstance(values.dtype, pd.CategoricalDtype):
            values = values.astype(object)
        if pd.api.types.is_complex_dtype(values):
            raise InputError(f"{name!r} holds complex numbers. Use their real part or their size.")
        if pd.api.types.is_numeric_dtype(values) or pd.api.types.is_bool_dtype(values):
            return cls(name, column, values.to_numpy(float, na_value=np.nan), pd.Series(dtype="str"))
        numbers, values = np.full(len(values), np.nan), values.dropna()
        if not isinstance(values.dtype, pd.StringDtype) and values.dtype.kind != "M":
            values = values.astype(object)
            typed = np.array([isinstance(value, Real | Decimal | np.bool_) for value in values], bool)
            numbers[values.index[typed]] = values[typed].to_numpy(float)
            values = values[~typed].map(str)
        text = values.astype("str").str.strip()
        short = text[text.str.len() <= max(map(len, _MISSING))]
        return cls(name, column, numbers, text.drop(short.index[short.str.lower().isin(_MISSING)]))

    @property
    def has_ambiguous(self) -> bool:
        return self.column.dtype == object and any(isinstance(value, Ambiguous) for value in self.column)

    @property
    def missing(self) -> Mask:
        missing = np.isnan(self.numbers)
        missing[self.text.index] = False
        return missing

    def plain_numbers(self, mark: str = ".") -> Floats | None:
        """The text as numbers, if a program could have written it all with that decimal mark. It is quick."""
        if mark != "." and self.text.str.contains(".", regex=False).any():
            return None
        try:
            text = self.text if mark == "." else self.text.str.replace(mark, ".", regex=False)
            pa.array(text.iloc[:1]).cast(pa.float64())  # a long cast is slow to fail
            return np.asarray(pa.array(text).cast(pa.float64()))
        except pa.ArrowInvalid:
            return None

    def as_plain_numbers(self) -> Floats | None:
        """The whole column, if its text is plain numbers."""
        if (parsed := self.plain_numbers()) is None:
            return None
        numbers = self.numbers.copy()
        numbers[self.text.index] = parsed
        return numbers

    def without(self, codes: tuple[float, ...]) -> "Cells":
        """With the cells that hold these numbers emptied."""
        if not codes or (numbers := self.as_plain_numbers()) is None:
            return self
        return Cells.of(self.name, self.column.astype(object).mask(np.isin(numbers, codes)))

    def at(self, position: int) -> Cell:
        value = self.column.iloc[position]
        return Cell(
            self.name, self.column.index[position], value.item() if isinstance(value, np.number) else value
        )

    def refuse(self, faulty: Mask, advice: str) -> None:
        if faulty.any():
            more = f" (and {faulty.sum() - 1:,} more)" if faulty.sum() > 1 else ""
            raise CellError(self.at(int(faulty.argmax())), f"{more}. {advice}")

    def rows_at(self, positions: Ints) -> str:
        """For a note. Notes are recorded, so an index of the user's own, perhaps of ids, stays out."""
        index, count = self.column.index, counted(len(positions), "row")
        if index.name != ROW:
            return count
        return f"{count} ({'from ' * (len(positions) > 1)}row {index[positions[0]]})"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(items: list[str], most: int = 8) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")
