"""R's `write.table` gives each row a name, and that column no heading."""

import re
from collections.abc import Sequence

import numpy as np

from doselab.models.errors import InputError
from doselab.pipelines.tables.grid import Row, filled, is_blank

_COUNTER = re.compile(
    r".*(id|index)|(.*[\W_])?(n|no|nr|num|number|row|obs|case|record|seqn?|subject|patient|person|unit"
    r"|day|week|month|year|period|wave|time)",
    re.IGNORECASE,
)


def has_row_names(head: Sequence[Row], separator: str, first_line: str) -> bool:
    """A field more in every row may also be a spare separator at its end, or a separator in a value."""
    names, *rows = [row for row in head if filled(row)]
    firsts = [row[0] for row in rows]
    if not rows or any(len(row) != len(names) + 1 for row in rows) or len(set(firsts)) < len(rows):
        return False
    ends_blank = all(is_blank(row[-1]) for row in rows)
    if not ends_blank and (separator in "\t;|" or first_line.startswith('"')):
        return True
    if _COUNTER.fullmatch(names[0]) or not all(re.fullmatch(r"\d{1,9}", each) for each in firsts):
        return False
    numbers = np.array(firsts, int)
    if np.array_equal(numbers, np.arange(1, len(rows) + 1)):
        return True
    if len(rows) > 1 and np.diff(numbers).min() > 0 and np.median(np.diff(numbers)) == 1:
        raise InputError(
            f"Each row has one field more than the header. The first may be {names[0]!r}, or R's row names. "
            "Give every field a heading, or write the file with row.names = FALSE."
        )
    return False
