"""Dates, stored or typed, as days since 1970, and the trend and seasons that stand for them in a model."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from doselab.models.arrays import Floats, Mask
from doselab.models.data.validation.cells import Cells

_YEAR = r"(?:18|19|20)\d\d"  # where only a plausible year tells a date from a code
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_COMPACT = r"(?:19|20)\d{6}"
_DOTTED = r"\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d"  # 1.2.10 is a version
_FORMATS = {  # how a date is spelt: the formats of its words and numbers, once spaces part them
    r"\d{4}(?:[-/]\d\d?[-/]\d\d?|\.\d\d\.\d\d)": ("%Y %m %d",),
    _COMPACT: ("%Y%m%d",),
    rf"\d\d?[-/]\d\d?[-/](?:\d\d|\d{{4}})|{_DOTTED}": ("{} %Y", "{} %y"),
    rf"\d\d?[-/. ]*{_MONTH}[-/., ]*(?:\d\d|\d{{4}})": ("%d %b %Y", "%d %B %Y", "%d %b %y", "%d %B %y"),
    rf"{_MONTH}[-/. ]*\d\d?[-/, ]+\d{{4}}": ("%b %d %Y", "%B %d %Y"),
    rf"{_YEAR}(?:[-/]\d\d|m\d\d?)|\d\d?/{_YEAR}": ("%Y %m", "%Y m %m", "%m %Y"),
    rf"(?:{_MONTH}|q[1-4])[-/., ]*{_YEAR}": ("%b %Y", "%B %Y"),
    rf"{_YEAR}[-/ ]?(?:{_MONTH}|q[1-4])": ("%Y %b", "%Y %B"),
}
_OFFSET = r"(?:Z|[+-]\d\d:\d\d)$"
_ISO = rf"\d{{4}}-\d\d-\d\d(?:[T ][\d:.]+(?:{_OFFSET})?)?"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?"
_TIME = rf"(?:t|,? +|:)(?P<clock>{_CLOCK}) ?(?:z|utc|gmt)?(?:[+-]\d\d(?::?\d\d)?)?"
_CLOCK_FORMATS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M%p", "%I:%M:%S%p", "%I:%M:%S.%f%p")
_MONTH_WORDS = {"q 1": "jan", "q 2": "apr", "q 3": "jul", "q 4": "oct", r"\bsept\b": "sep"}
_AS_ISO = "write the dates as 2021-01-31."
_SCREENED_CELLS = 100
_EARLIEST, _LATEST = -354_285, 376_200  # the years 1000 and 3000: databases write 9999-12-31 for never
_CYCLES = {"year": (365.2425, 2), "week": (7.0, 3), "day": (1.0, 2)}  # days, and harmonics
_FAINT = 0.1  # leap years and unequal months alone move a wave by less


def read_dates(cells: Cells, order: Literal["dmy", "mdy"] | None = None) -> Floats | None:
    """Days since 1970-01-01 by the local clock, NaN where missing, or None if the column is not dates.

    A month or a quarter is its first day. `order` counts where the cells do not show theirs.
    The two-digit years 69 to 99 are in the 1900s, and 00 to 68 in the 2000s.
    """
    if (days := _read(cells, order)) is not None:
        cells.refuse(
            (days < _EARLIEST) | (days > _LATEST),
            "That year is a slip, or stands for no date. Correct the cell, or empty it.",
        )
    return days


def order_shown(cells: Cells, days: Floats) -> Literal["dmy", "mdy"] | None:
    """How a column that was read as `days` spells day and month, since one cell alone may not show it."""
    stamps = pd.to_datetime(np.floor(days), unit="D")
    for row in np.flatnonzero((stamps.day <= 12) & (stamps.day != stamps.month))[:1]:
        cell = Cells.of(cells.name, cells.column.iloc[[row]])
        if (dmy := _read(cell, "dmy")) != _read(cell, "mdy"):
            return "dmy" if dmy == days[row] else "mdy"
    return None


def _read(cells: Cells, order: str | None) -> Floats | None:
    column = cells.column
    dtype = column.dtype.categories.dtype if isinstance(column.dtype, pd.CategoricalDtype) else column.dtype
    if isinstance(dtype, pd.PeriodDtype) and not dtype.name.startswith("period[Y"):
        return _days(column.astype(dtype).dt.start_time)
    if dtype.kind == "M":
        stamps = column.astype(dtype)
        return _days(stamps.dt.tz_localize(None) if "tz" in str(dtype) or hasattr(dtype, "tz") else stamps)
    if cells.text.empty:
        return _from_numbers(cells.numbers)
    screened = cells.text.iloc[:: len(cells.text) // _SCREENED_CELLS + 1]
    if not screened.str.lower().str.match("|".join(_FORMATS)).any():
        return None
    # Arrow's casts are quick, but slow to fail, so each is tried only where the screened cells suit it.
    if screened.str.match(_COMPACT).all() and (numbers := cells.as_plain_numbers()) is not None:
        return _from_numbers(numbers)
    if screened.str.fullmatch(_ISO).all() and np.isnan(cells.numbers).all():  # a million times may all differ
        with suppress(pa.ArrowInvalid):
            days, local = cells.numbers.copy(), cells.text
            if screened.str.contains(_OFFSET).any():
                local = local.str.replace(_OFFSET, "", regex=True)
            days[local.index] = _days(pa.array(local).cast(pa.timestamp("us")).to_pandas())
            return days
    return _from_text(cells, order)


def _days(stamps: pd.Series | pd.Index) -> Floats:
    since = np.asarray(stamps.astype("datetime64[us]")) - np.datetime64(0, "us")
    return np.asarray(since / np.timedelta64(1, "D"), float)


def _from_numbers(numbers: Floats) -> Floats | None:
    """Numbers are dates only if each is a valid yyyymmdd."""
    if (numbers[:_SCREENED_CELLS] < 19e6).any() or not np.fmin.reduce(numbers, initial=np.inf) >= 19e6:
        return None
    codes, distinct = pd.factorize(numbers)
    if not len(distinct) or distinct.max() >= 21e6 or (distinct % 1).any():
        return None
    days = _days(pd.to_datetime(distinct.astype(int).astype(str), format="%Y%m%d", errors="coerce"))
    return None if np.isnan(days).any() else np.append(days, np.nan)[codes]


def _from_text(cells: Cells, order: str | None) -> Floats | None:
    text, days = cells.text[cells.text != "NaT"], np.full(len(cells.numbers), np.nan)
    present = ~np.isnan(cells.numbers)
    present[text.index] = True
    codes, distinct = pd.factorize(text)
    parts = pc.extract_regex(pa.array(distinct.str.lower()), rf"(?s)^(?P<date>.*?)(?:{_TIME})?$")
    date_of, dates = pd.factorize(pc.struct_field(parts, "date").to_pandas())
    clock_of, clocks = pd.factorize(pc.struct_field(parts, "clock").to_pandas())

    def where(faulty: Mask) -> Mask:
        rows = np.zeros(len(days), bool)
        rows[text.index] = faulty[date_of][codes]
        return rows

    dmy, mdy = _parse(dates)
    dated = dmy.notna() | mdy.notna()
    mostly = 2 * where(dated).sum() > present.sum() or dated.sum() > 2 * max((~dated).sum(), 1)
    if not mostly or _are_year_ranges(dates):
        return None
    mdy = mdy.where(~dates.str.fullmatch(_DOTTED), dmy)
    times = _first_fit(clocks.str.replace(" ", ""), _CLOCK_FORMATS).where(clocks != "", pd.Timestamp("1900"))
    since_midnight = (times - pd.Timestamp("1900"))[clock_of]
    for reading in (dmy, mdy):
        days[text.index] = np.fmax(days[text.index], _days(reading[date_of] + since_midnight)[codes])
    cells.refuse(
        present & np.isnan(days),
        f"That is not a date, as most of the column is. Empty the cell if it is missing, or {_AS_ISO}",
    )

    only_dmy, only_mdy, differ = mdy.isna(), dmy.isna(), dmy != mdy
    if only_dmy.any() and only_mdy.any():
        fewer = min(where(only_mdy), where(only_dmy), key=np.count_nonzero)
        cells.refuse(fewer, f"Other cells have day and month the other way round. Correct it, or {_AS_ISO}")
    if only_dmy.any() or only_mdy.any():
        order = "dmy" if only_dmy.any() else "mdy"
    elif order is None:
        cells.refuse(
            where(differ),
            f"Day and month cannot be told apart: give --prepare date_order=dmy (or mdy), or {_AS_ISO}",
        )
    chosen = mdy if order == "mdy" else dmy
    # A spreadsheet set to the other order converts the cells that it can, wrongly, and leaves the rest.
    stored, early = dates.str.match(r"\d{4}-"), chosen.day <= 12
    if stored.any() and not stored.all() and (stored == early).all():
        cells.refuse(
            where(stored & (chosen.day != chosen.month)),
            "Only days up to the 12th are stored as dates, so a spreadsheet may have swapped their day and "
            f"month. Import the column again as text, or {_AS_ISO}",
        )
    short = ~dates.str.contains(r"\d{4}")
    cells.refuse(
        where(short & (chosen.year > chosen[short].year.min() + 80)),
        f"Its century cannot be told. Give each year four digits, or {_AS_ISO}",
    )
    days[text.index] = _days(chosen[date_of] + since_midnight)[codes]
    return days


def _parse(dates: pd.Index) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
    """The dates if the day comes first, and if the month does. Most spellings give the same for both."""
    words = dates.str.replace("([a-z]+)", r" \1 ", regex=True).str.replace("[-/., ]+", " ", regex=True)
    for word, month in _MONTH_WORDS.items():
        words = words.str.replace(word, month, regex=True)
    dmy, mdy = np.full((2, len(dates)), "NaT", "datetime64[us]")
    for spelling, formats in _FORMATS.items():
        if (fits := dates.str.fullmatch(spelling)).any():
            for stamps, first in ((dmy, "%d %m"), (mdy, "%m %d")):
                stamps[fits] = _first_fit(words[fits].str.strip(), tuple(f.format(first) for f in formats))
    return pd.DatetimeIndex(dmy), pd.DatetimeIndex(mdy)


def _first_fit(text: pd.Index, formats: tuple[str, ...]) -> pd.DatetimeIndex:
    stamps = np.full(len(text), "NaT", "datetime64[us]")
    for spelling in formats:
        left = np.isnat(stamps)
        stamps[left] = pd.to_datetime(text[left], format=spelling, errors="coerce")
    return pd.DatetimeIndex(stamps)


def _are_year_ranges(dates: pd.Index) -> bool:
    """2009-10, 2010-11 and 2011-12 are school years: each ends equally long after it starts."""
    pairs = dates[dates.str.fullmatch(r"\d{4}[-/]\d\d")]
    lengths = {(int(pair[5:]) - int(pair[:4])) % 100 for pair in pairs}
    return 2 * len(pairs) > len(dates) and len(lengths) == 1 and 0 < min(lengths) <= 10


@dataclass(frozen=True)
class Calendar:
    """The trend, and the waves of the year, the week and the day that the fitted dates can show."""

    names: tuple[str, ...]

    @classmethod
    def of(cls, days: Floats) -> Self:
        days = np.unique(days[~np.isnan(days)])
        if len(days) < 2:
            return cls(("trend",))
        dates, span = np.unique(np.floor(days)), np.ptp(days)
        daily = span >= 13 and np.diff(dates).min() < 5
        minutes = np.unique(np.round(days % 1 * 1440)) / 1440
        shown = {"year": dates if span >= 330 else None, "week": dates if daily else None, "day": minutes}
        names = ["trend"]
        for cycle, at in shown.items():
            if at is None:
                continue
            kept = np.ones((len(at), 1))
            for harmonic, kind in product(range(1, _CYCLES[cycle][1] + 1), ("sin", "cos")):
                wave = _column(name := f"{cycle} {kind} {harmonic}".removesuffix(" 1"), at)
                # Four quarters or five weekdays leave room for only three or four waves.
                if np.abs(wave - kept @ np.linalg.lstsq(kept, wave)[0]).max() > _FAINT:
                    kept, names = np.column_stack([kept, wave]), [*names, name]
        return cls(tuple(names))

    def __str__(self) -> str:
        cycles = dict.fromkeys(name.split()[0] for name in self.names[1:])
        return "a trend" + f", and the time of {' and of '.join(cycles)}" * bool(cycles)

    def columns(self, days: Floats) -> Floats:
        """One column for each name, NaN where the date is missing."""
        codes, distinct = pd.factorize(days, use_na_sentinel=False)
        table = np.empty((len(distinct), len(self.names)))
        for at, name in enumerate(self.names):
            table[:, at] = _column(name, distinct)
        return np.asarray(table[codes], float)


def _column(name: str, days: Floats) -> Floats:
    if name == "trend":
        return days
    cycle, kind, *harmonic = name.split()
    period, times = _CYCLES[cycle][0], int(harmonic[0]) if harmonic else 1
    angle = 2 * np.pi * times * ((days if cycle == "day" else np.floor(days)) % period / period)
    return np.asarray(np.sin(angle) if kind == "sin" else np.cos(angle), float)
