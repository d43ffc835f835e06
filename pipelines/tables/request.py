"""What every reader is asked for, and what it hands back."""

from dataclasses import dataclass, field

import pandas as pd

from doselab.models.data.validation.limits import check_size
from doselab.models.data.validation.names import Header
from doselab.models.data.validation.numerals import DecimalMarks
from doselab.models.errors import InputError

URL_VARIABLE = "DOSELAB_DATABASE_URL"


@dataclass(frozen=True, kw_only=True)
class ReadRequest:
    """Column names or globs, with none for all columns. `numbers` and `labels` are among `columns`."""

    columns: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()  # the dose, the outcome and the weights
    labels: tuple[str, ...] = ()  # the cluster and the declared categories
    sheet: str | None = None
    encoding: str | None = None

    def positions(self, header: Header) -> list[int]:
        """The columns to load, in the table's order."""
        named = [position for position, name in enumerate(header.names) if name]
        positions = sorted(header.find(self.columns)) if self.columns else named
        if not positions:
            raise InputError("The table has no columns.")
        check_size(0, len(positions))
        return positions


@dataclass(frozen=True, eq=False)
class Table:
    frame: pd.DataFrame  # indexed by row number as the user's own program shows it
    notes: list[str] = field(default_factory=list)
    commas_likely: bool = False  # as the decimal mark

    def marks(self, declared: str | None) -> DecimalMarks:
        return DecimalMarks(declared, self.commas_likely)
