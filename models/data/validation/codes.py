"""Reading numbers with their codes for missing, such as 9999, taken out."""

import numpy as np

from doselab.models.arrays import Floats
from doselab.models.data.preparation import Preparation
from doselab.models.data.validation.cells import Cells
from doselab.models.data.validation.names import Header
from doselab.models.data.validation.numerals import NumberReader
from doselab.models.data.validation.outliers import missing_codes


class CodeReader:
    """`codes` holds those of each column read so far: the user's, or else those that stand alone."""

    def __init__(self, reader: NumberReader, prepare: Preparation, header: Header) -> None:
        self._reader, self._detects = reader, prepare.detect_codes
        self._declared = {
            name: codes
            for wanted, codes in prepare.missing_codes.items()
            for name in header.resolve([wanted])
        }
        self.codes: dict[str, tuple[float, ...]] = {}
        self.notes: list[str] = []

    def read(self, cells: Cells, advice: str = "") -> Floats:
        values = self._reader.read(cells, advice)
        codes = self._codes(cells, values)
        return np.where(np.isin(values, codes), np.nan, values) if codes else values

    def codes_among_labels(self, cells: Cells) -> tuple[float, ...]:
        """A category whose labels are numbers may have a code among them too."""
        values = cells.as_plain_numbers()
        return () if values is None else self._codes(cells, values)

    def _codes(self, cells: Cells, values: Floats) -> tuple[float, ...]:
        if cells.name not in self.codes:
            if (codes := self._declared.get(cells.name)) is None:
                codes = missing_codes(values) if self._detects else ()
                if codes:
                    self.notes.append(
                        f"{cells.name!r} is {' or '.join(f'{code:.15g}' for code in codes)} in "
                        f"{cells.rows_at(np.flatnonzero(np.isin(values, codes)))}, far beyond its other "
                        "values, which was read as missing. If it is real, give --prepare detect_codes=false."
                    )
            self.codes[cells.name] = codes
        return self.codes[cells.name]
