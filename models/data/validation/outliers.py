"""Values far beyond a column's own tail: codes for missing, and slips of the hand."""

import numpy as np

from doselab.models.arrays import Floats, Mask

# 99, 998, 9997, 77, 888, 99.9 and the like, with either sign.
_CODES = [
    sign * float(spelling)
    for sign in (1, -1)
    for digits in range(2, 10)
    for spelling in (
        *("9" * (digits - 1) + last for last in ("9", "8", "7", "9.9", "9.99")),
        "7" * digits,
        "8" * digits,
    )
]
TAIL_ROWS = 10
TAIL_LENGTHS = 8  # an exponential tail reaches this far beyond its last value once in 3,000 columns
FEW_VALUES = 12  # so few, such as a list of prices, have no tail to judge by

MOST_WILD_ROWS, MOST_WILD_SHARE = 3, 0.002
WILD_RATIO = 4  # to the distance of the next row from the median
WILD_SDS = 12  # of the other rows


def missing_codes(values: Floats) -> tuple[float, ...]:
    """The usual codes for missing that stand alone at either end of the column."""
    ends = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    found: list[float] = []
    for sign, end in zip((-1, 1), ends, strict=True):
        if end in _CODES and sign * end > 0:
            found += [sign * code for code in _codes_above(sign * values[~np.isnan(values)])]
    return tuple(sorted(found))


def _codes_above(values: Floats) -> list[float]:
    distinct = np.unique(values)
    top = int(np.isin(distinct[::-1], _CODES).cumprod().sum())
    for count in range(min(top, len(distinct) - 2), 0, -1):
        # A code at the other end must not pass for the column's spread.
        others = np.sort(values[(values < distinct[-count]) & ~((values < 0) & np.isin(values, _CODES))])
        if len(others) and _stands_apart(distinct[-count], others):
            return [float(code) for code in distinct[-count:]]
    return []


def _stands_apart(code: float, others: Floats) -> bool:
    """`others` are sorted, and all below `code`."""
    distinct, gap = np.unique(others), code - others[-1]
    if len(distinct) <= FEW_VALUES:
        return bool(code > 4 * np.abs(distinct).max())
    tail = others[-TAIL_ROWS - 1 :]
    body = np.ptp(np.quantile(others, [0.01, 0.99]))
    return bool(gap > max(TAIL_LENGTHS * (tail[1:] - tail[0]).mean(), 3 * np.diff(distinct).max(), body / 5))


def wild(values: Floats) -> Mask:
    """The few rows, if any, that lie several times as far from the median as all the others."""
    known = values[~np.isnan(values)]
    middle, most = np.median(known), max(MOST_WILD_ROWS, int(MOST_WILD_SHARE * len(known)))
    distances = np.abs(known - middle)
    distances.partition(len(known) - most - 1)
    farthest = np.sort(distances[-most - 1 :])
    spread = np.sqrt(np.mean(distances[:-most] ** 2))
    apart = (farthest[1:] > np.maximum(WILD_RATIO * farthest[:-1], WILD_SDS * spread)) & (spread > 0)
    return np.asarray(np.abs(values - middle) >= farthest[1:][apart].min(initial=np.inf))
