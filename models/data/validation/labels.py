"""Categories and clusters: from cells to codes."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Container

import numpy as np
import pandas as pd

from doselab.models.arrays import Ints
from doselab.models.data.validation.cells import Cells, counted
from doselab.models.errors import CellError

MISSING_LEVEL = "(missing)"


def label_of(value: object) -> str:
    """One spelling for 3, 3.0 and " 3", and for an accent however it is stored."""
    text = " ".join(unicodedata.normalize("NFC", str(value)).replace("\0", "").split())
    if text.lower() in ("true", "false"):
        return text.title()
    whole = re.fullmatch(r"(-?\d+)[.,]0", text)
    return whole[1] if whole else text or MISSING_LEVEL


def _number_in(label: str) -> float:
    return (
        float(label.replace(",", ".")) if re.fullmatch(r"-?\d+([.,]\d+)?([eE][+-]?\d+)?", label) else math.inf
    )


def encode(cells: Cells, known: Container[str] = ()) -> tuple[Ints, tuple[str, ...]]:
    """Each row's position in the sorted levels. Missing cells make the last level, unless `known`."""
    try:
        codes, distinct = pd.factorize(cells.column, use_na_sentinel=False)
    except (TypeError, NotImplementedError):
        raise CellError(cells.at(0), ". A cell must hold a single number or label.") from None
    # Among words, NA may be Namibia. Among numbers it is a missing value.
    among_numbers = cells.text.empty or cells.plain_numbers() is not None
    absent = np.zeros(len(distinct), bool)
    absent[codes] = cells.missing if among_numbers else cells.column.isna()
    labels = [
        MISSING_LEVEL
        if gone and not (isinstance(value, str) and label_of(value) in known)
        else label_of(value)
        for value, gone in zip(distinct, absent, strict=True)
    ]
    levels = sorted(set(labels), key=lambda label: (label == MISSING_LEVEL, _number_in(label), label))
    places = {level: place for place, level in enumerate(levels)}
    return np.array([places[label] for label in labels], int)[codes], tuple(levels)


def encode_whole(cells: Cells, what: str) -> tuple[Ints, tuple[str, ...]]:
    """For a column that may have no gap."""
    codes, levels = encode(cells)
    if levels[-1] == MISSING_LEVEL:
        cells.refuse(codes == len(levels) - 1, f"{what} cannot be missing. Fill it in, or drop the row.")
    return codes, levels


def encode_category(cells: Cells) -> tuple[Ints, tuple[str, ...]]:
    codes, levels = encode(cells)
    if len(levels) > max(len(codes) / 2, 12):
        raise CellError(
            f"The covariate {cells.name!r} has {len(levels):,} different values in {len(codes):,} rows, "
            "like an id or free text: ",
            cells.at(0),
            ". Leave it out, group its values, or turn it into a number.",
        )
    return codes, levels


def near_duplicates(name: str, levels: tuple[str, ...]) -> list[str]:
    """A note on levels such as "South" and "south.". They stay apart, since "AA" and "aa" must."""
    keys = Counter(unicodedata.normalize("NFKC", level).casefold().rstrip(".") for level in levels)
    alike = sum(count for count in keys.values() if count > 1)
    note = f"{name!r} has {counted(alike, 'level')} that differ only in letter case, width or a final period."
    return [f"{note} They were kept apart."] if alike else []
