"""Stata files, where a number may stand for a label or for a missing answer."""

import re
import struct
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from doselab.models.data.validation.cells import ROW, Cells, counted
from doselab.models.data.validation.limits import check_size
from doselab.models.data.validation.names import Header
from doselab.models.data.validation.numerals import YES_NO
from doselab.models.errors import InputError
from doselab.pipelines.tables.request import ReadRequest, Table

_NO_ANSWER = re.compile(
    r"\W*(\d+\W+)?((missing( data| value)?|refused|refusal|do(n.?t| not) know|dk|n/?a"
    r"|no (answer|response)|unknown|niu|inapp\w*|(refused|declined|prefer not) to (answer|say)"
    r"|not (applicable|answered|asked|ascertained|available|in universe|known|reported|stated))"
    r"\s*([/(,.].*)?)",
    re.IGNORECASE,
)
_CHUNK_CELLS = 5_000_000
_DATE_FORMAT = re.compile(r"%-?(?:t([cCdwmqh])|d)")  # %d is the older %td; a %ty year is a plain number
_STEPS_A_YEAR = {"w": 52, "m": 12, "q": 4, "h": 2}


def read_stata(path: Path, request: ReadRequest) -> Table:
    """Stata's own missing values, . and .a to .z, are missing. Value labels are read by the column's role."""
    try:
        with pd.read_stata(path, iterator=True, convert_categoricals=False, convert_dates=False) as reader:
            header = Header(reader.variable_labels())
            # pandas has no public way to the name of a variable's labels, its format, or the number of rows.
            label_sets, rows = dict(zip(header.names, reader._lbllist, strict=True)), reader._nobs
            formats = dict(zip(header.names, reader._fmtlist, strict=True))
            names = [header.names[at] for at in request.positions(header)]
            check_size(rows, len(names))
            step = max(_CHUNK_CELLS // len(header.names), 1)
            chunks = [reader.read(step, columns=names).copy() for _ in range(0, max(rows, 1), step)]
            labels = reader.value_labels()
    except InputError:
        raise
    except (ValueError, struct.error, StopIteration) as error:
        raise InputError(f"It cannot be read as a Stata file: {error}") from None
    frame = pd.concat(chunks)
    frame.index, notes = pd.RangeIndex(1, len(frame) + 1, name=ROW), list[str]()
    numbers, categories = header.resolve(request.numbers), header.resolve(request.labels)
    for name in names:
        meanings = labels.get(label_sets[name])
        if meanings:
            frame[name] = _apply_labels(frame[name], meanings, name in numbers, name in categories, notes)
        dated = _DATE_FORMAT.match(formats[name])
        if dated and name not in numbers and pd.api.types.is_numeric_dtype(frame[name]):
            frame[name] = _as_dates(frame[name], dated[1] or "d")
    return Table(frame, notes)


def _as_dates(counts: pd.Series, unit: str) -> pd.Series:
    """Stata counts from 1960. pandas would convert every column or none, and a dose must stay a number."""
    steps = np.floor(counts.to_numpy(float))
    per_year = _STEPS_A_YEAR.get(unit) or 365.25 * (1 if unit == "d" else 86_400_000)
    Cells.of(str(counts.name), counts).refuse(
        (steps < -1959 * per_year) | (steps > 8040 * per_year),
        f"That is no date in the column's format, %t{unit}. Correct the cell or the format.",
    )
    if unit == "w":  # each year starts its first week anew
        years = np.datetime64("1960") + (steps // 52).astype("timedelta64[Y]")
        stamps = years + (steps % 52 * 7).astype("timedelta64[D]")
    elif unit in _STEPS_A_YEAR:
        stamps = np.datetime64("1960-01") + (steps * (12 // per_year)).astype("timedelta64[M]")
    else:  # the leap seconds of %tC, under half a minute in all, stay in
        stamps = np.datetime64("1960-01-01") + steps.astype(f"timedelta64[{'D' if unit == 'd' else 'ms'}]")
    return pd.Series(stamps.astype("datetime64[ms]"), counts.index)


def _apply_labels(
    codes: pd.Series, meanings: Mapping[int, str], number: bool, category: bool, notes: list[str]
) -> pd.Series:
    everything = sorted(codes.dropna().unique())
    unanswered = [code for code in everything if _NO_ANSWER.fullmatch(meanings.get(code, ""))]
    if set(everything) == {0, 1}:  # "Refused" is then the event itself
        unanswered = []
    present = [code for code in everything if code not in unanswered]
    used = {code: meanings[code].strip() for code in present if code in meanings}
    # As `encode` leaves them: the codes are ranks, and the labels hold the values.
    spelt_out = len(used) == len(present) > 0 and _are_values({text.lower() for text in used.values()})
    if not number and (category or (not spelt_out and 2 * len(used) > len(present))):
        texts = {code: meanings.get(code) or str(code) for code in everything}
        if len(set(texts.values())) < len(texts):
            texts = {code: f"{text} ({code:.15g})" for code, text in texts.items()}
        return codes.map(texts).astype("category")
    if unanswered:
        rows = counted(int(codes.isin(unanswered).sum()), "row")
        notes.append(f"{codes.name!r} is labelled as unanswered in {rows}, which was read as missing.")
        codes = codes.mask(codes.isin(unanswered))
    if spelt_out:
        return codes.map(used).astype("str")
    if used:
        _refuse_misleading_codes(codes, used, [code for code in present if code not in used])
        notes.append(f"{codes.name!r} has value labels, and was read as its numeric codes.")
    return codes


def _are_values(words: set[str]) -> bool:
    return any(words <= set(pair) for pair in YES_NO) or all(
        re.fullmatch(r"-?[\d.,]+", word) for word in words
    )


def _refuse_misleading_codes(codes: pd.Series, used: Mapping[int, str], plain: list[float]) -> None:
    for code, text in used.items():
        stated = [float(digits) for digits in re.findall(r"\d+(?:\.\d+)?", text.replace(",", ""))]
        if abs(code) in stated:
            continue
        if plain:
            flag = re.fullmatch(r"9+[6-9]", f"{code:.15g}") and code > max(plain) + 1
            misleading = bool(flag) or code < 0 <= min(plain)
        else:
            misleading = bool(stated) or (len(used) == 2 and set(used) != {0, 1})
        if misleading:
            Cells.of(str(codes.name), codes).refuse(
                (codes == code).to_numpy(),
                f"Its label is {text!r}, so the code is not the amount. Recode the column to the numbers "
                "meant (0 and 1 for two values), or to missing.",
            )
