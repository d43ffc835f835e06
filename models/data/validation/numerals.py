"""Numbers as people write them: decimal commas, thousands marks, yes and no."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from doselab.models.arrays import Floats, Mask
from doselab.models.data.validation.cells import Ambiguous, Cells
from doselab.models.errors import CellError, InputError

LARGEST = 1e100  # beyond it squares overflow; Stata's and SAS's missing codes leak out as such numbers
YES_NO = ({"no": 0, "yes": 1}, {"false": 0, "true": 1}, {"n": 0, "y": 1}, {"f": 0, "t": 1})
_OTHER = {".": ",", ",": "."}
_SIGNS = "[$€£¥₹%]"
_EITHER_WAY = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
# A number, perhaps with a sign or a qualifier. Ranges such as 18-24 are labels.
_NUMBER_LIKE = (
    rf"[-+(<>~ ]*{_SIGNS}? ?-?[.,]?\d[\d.,' ]*(?:[eE][+-]?\d+)?[-) ]*{_SIGNS}?|[+-]?(?i:inf|infinity)"
)
_EVIDENCE_ROWS = 1_000
_COMMAS_NOTE = "Commas in numbers were read as decimal marks."


def _pattern(mark: str) -> str:
    point, groups = re.escape(mark), f"[{_OTHER[mark]} ']"
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" * (mark == ".")
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{groups}\d{{3}})+{lakhs})"
    return rf"[+-]?(?:(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][+-]?\d+)?|(?i:inf|infinity))"


def _matches(text: pd.Series, pattern: str) -> Mask:
    return np.asarray(text.str.fullmatch(pattern), bool)


def _tidy(text: pd.Series) -> pd.Series:
    """Typographic digits, spaces and signs as ASCII, and no currency or percent sign that all cells share."""
    if not text.str.isascii().all():
        # Superscripts and fractions stay as they are: NFKC would turn 10² into 102.
        odd = set("".join(text.unique()))
        plain = {ord(c): unicodedata.normalize("NFKC", c) for c in odd if unicodedata.category(c) != "No"}
        text = text.str.translate(plain | str.maketrans("−–’", "--'"))
    sign = re.search(_SIGNS, text.iloc[0]) if len(text) > 1 else None
    if sign and text.str.contains(sign[0], regex=False).all():
        text = text.str.replace(sign[0], "", n=1, regex=False).str.strip()
    return text


def _yes_or_no(cells: Cells) -> Floats | None:
    if len(cells.text) and any(cells.text.iloc[0].lower() in pair for pair in YES_NO):
        words = cells.text.str.lower()
        for pair in YES_NO:
            if words.isin(list(pair)).all():
                return np.asarray(words.map(pair), float)
    return None


def is_numeric(cells: Cells) -> bool:
    """Whether the column is meant as numbers: half of its cells, or of its distinct values, look so."""
    if cells.text.empty or cells.plain_numbers() is not None or _yes_or_no(cells) is not None:
        return True
    if cells.plain_numbers(",") is not None:
        return True
    counts = cells.text.value_counts()
    distinct = _tidy(counts.index.to_series())
    units = distinct.head(1000).str.extract(r"^[+-]?\d[\d.,]* ?([^\d\s]{1,6})$")[0]
    if len(distinct) > 2 and units.nunique(dropna=False) == 1 and units.notna().all():
        return True
    alike, typed = _matches(distinct, _NUMBER_LIKE), cells.numbers[~np.isnan(cells.numbers)]
    by_cell = len(typed) + counts[alike].sum() >= counts[~alike].sum()
    return bool(by_cell or len(np.unique(typed)) + alike.sum() > 2 * (~alike).sum())


def _proven_marks(text: pd.Series) -> dict[str, int]:
    """Each decimal mark that some cell needs, with the position of the first such cell."""
    fits = {mark: _matches(text, _pattern(mark)) for mark in _OTHER}
    needs = {mark: fits[mark] & ~fits[_OTHER[mark]] for mark in _OTHER}
    return {mark: int(text.index[cells.argmax()]) for mark, cells in needs.items() if cells.any()}


@dataclass(frozen=True)
class DecimalMarks:
    """What is known of a table's decimal mark before its cells are read."""

    declared: str | None = None  # by the user
    commas_likely: bool = False  # as in a file with semicolons, where 1.234 cannot be read without proof

    def __post_init__(self) -> None:
        if self.declared not in (None, *_OTHER):
            raise InputError(f"The decimal mark is '.' or ',', not {self.declared!r}.")


def with_doubts(cells: Cells) -> pd.Series:
    """The column, with each cell such as 1.234 marked as one that could be read in two ways."""
    column = cells.column
    if len(doubtful := cells.text.index[_matches(_tidy(cells.text), _EITHER_WAY)]):
        column = column.astype(object)
        column.iloc[doubtful] = np.array([Ambiguous(text) for text in column.iloc[doubtful]], object)
    return column


class NumberReader:
    """Reads the numeric columns of one table, which settle for each other what 1,234 means."""

    def __init__(self, columns: Iterable[Cells] = (), marks: DecimalMarks | None = None) -> None:
        columns, marks = list(columns), marks or DecimalMarks()
        self._declared = marks.declared
        self._commas_likely = marks.commas_likely or any(cells.has_ambiguous for cells in columns)
        heads = (cells.text.head(_EVIDENCE_ROWS) for cells in columns if len(cells.text))
        self._proven = {mark for head in heads for mark in _proven_marks(_tidy(head))}
        self.notes: list[str] = []

    def read(self, cells: Cells, advice: str = "") -> Floats:
        """The column as finite numbers, NaN where missing. `advice` ends the message for a bad cell."""
        values = cells.numbers
        if len(cells.text):
            values = values.copy()
            values[cells.text.index] = self._parse(cells, advice)
        cells.refuse(
            np.abs(values) > LARGEST, "That is infinite, or too large to use. Correct or empty the cell."
        )
        return values

    def _parse(self, cells: Cells, advice: str) -> Floats:
        points_certain = self._declared == "." or not (self._declared or self.in_doubt)
        values = cells.plain_numbers()
        if values is not None and (points_certain or not cells.text.str.contains(".", regex=False).any()):
            return values
        commas_certain = self._declared == "," or (not self._declared and self._proven == {","})
        if commas_certain and (values := cells.plain_numbers(",")) is not None:
            self._note(_COMMAS_NOTE)
            return values
        values = _yes_or_no(cells)
        if values is not None:
            return values
        text = _tidy(cells.text)
        mark = self._declared or self._mark_of(cells, text, advice)
        _refuse(
            cells, ~_matches(text, _pattern(mark)), f"With {mark!r} as the decimal mark, that is no number."
        )
        digits = text.str.replace(f"[{_OTHER[mark]} ']", "", regex=True).str.replace(mark, ".", regex=False)
        if mark == "," and text.str.contains(",", regex=False).any():
            self._note(_COMMAS_NOTE)
        if text.str.contains(_OTHER[mark], regex=False).any():
            self._note(f"{_OTHER[mark]!r} in the numbers of {cells.name!r} was read as a thousands mark.")
        return np.asarray(digits.astype("float64[pyarrow]"), float)

    @property
    def in_doubt(self) -> bool:
        return "," in self._proven or (self._commas_likely and not self._proven)

    def _mark_of(self, cells: Cells, text: pd.Series, advice: str) -> str:
        fits = _matches(text, f"(?:{_pattern('.')}|{_pattern(',')})")
        _refuse(
            cells, ~fits, f"That is not a number. Correct it, or empty the cell if it is missing.{advice}"
        )
        own = _proven_marks(text)
        if len(own) == 2:
            raise CellError(cells.at(own["."]), ", but ", cells.at(own[","]), ". Use one decimal mark.")
        proven = set(own) or self._proven
        mark = next(iter(proven)) if len(proven) == 1 else "."
        doubtful = _matches(text, _EITHER_WAY)
        if len(proven) == 1:
            grouped = text.str.contains(_OTHER[mark], regex=False).to_numpy(bool)
            # A lone 1,234 may be a slip, and so may one among unmarked thousands such as 5678.
            habit = grouped.sum() > 1 and not _matches(text, r"[+-]?\d{4}.*").any()
            doubtful = doubtful & grouped & (not habit)
        elif not proven and not self._commas_likely:
            doubtful = doubtful & text.str.contains(",", regex=False).to_numpy(bool)
        _refuse(
            cells,
            doubtful,
            "Its mark may stand for decimals or for thousands. "
            "Correct the cell, or give the decimal mark: --decimal . or --decimal , (or to read_table).",
        )
        return mark

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)


def _refuse(cells: Cells, faulty_text: Mask, advice: str) -> None:
    faulty = np.zeros(len(cells.numbers), bool)
    faulty[cells.text.index] = faulty_text
    cells.refuse(faulty, advice)
