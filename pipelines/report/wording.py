"""Numbers and doses as they appear in sentences."""

import re
from functools import partial

import numpy as np

from doselab.models.arrays import Floats, Mask

MAX_RANGES = 4


def number(value: float, digits: int = 3) -> str:
    """To `digits` significant figures or to the unit, without an exponent unless it is extreme."""
    if not np.isfinite(value):
        return "n/a"
    if value == 0 or not 1e-5 <= abs(value) < 1e12:
        return f"{value + 0.0:.{digits}g}"
    decimals = max(digits - 1 - int(np.floor(np.log10(abs(value)))), 0)
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def dose_number(value: float, digits: int = 3) -> str:
    """It may be a year, which takes no comma."""
    text = number(value, digits)
    return text.replace(",", "") if abs(value) < 10_000 else text


def fixed(value: float, scale: float) -> str:
    """With the decimals that show `scale` to three figures, so that figures of one kind line up."""
    if not (np.isfinite(value) and 1e-5 <= scale < 1e12):
        return number(value)
    for size, word in ((1e9, "bn"), (1e6, "M")):
        if scale >= size:
            return f"{fixed(value / size, scale / size)}{word}"
    decimals = max(2 - int(np.floor(np.log10(scale))), 0)
    return f"{round(value, decimals) + 0.0:,.{decimals}f}"


def score_text(score: float) -> str:
    """It is in the outcome's unit squared, so it is often huge."""
    return f"{score:.1e}" if abs(score) >= 1e6 else number(score, 2)


def digits_for(doses: Floats) -> int:
    """Three significant figures, and more for doses that lie far from zero, as years do."""
    return 3 + max(int(np.log10(np.abs(doses).max() / np.ptp(doses))), 0)


def capital(text: str) -> str:
    """As a label starts."""
    text = text.removeprefix("the ")
    return text[:1].upper() + text[1:]


def covariate_label(covariate: str, level: str) -> str:
    return f"{covariate} = {level}" if level else covariate


def stretches(grid: Floats, marked: Mask, *, widened: bool) -> list[tuple[float, float]]:
    """The dose ranges of the runs of marked nodes. A widened one reaches the unmarked nodes beside it."""
    changes = np.flatnonzero(np.diff(np.concatenate([[False], marked, [False]]))).reshape(-1, 2)
    ends = (changes + ([-1, 0] if widened else [0, -1])).clip(0, len(grid) - 1)
    return [(float(low), float(high)) for low, high in grid[ends]]


def dose_ranges(nodes: Floats, atoms: int, marked: Mask, *, widened: bool) -> str:
    """The marked nodes in words, such as "0, or 25 to 40". The last `atoms` nodes are atoms."""
    size = len(nodes) - atoms
    ranges = stretches(nodes[:size], marked[:size], widened=widened)
    ranges = sorted([*ranges, *((atom, atom) for atom in nodes[size:][marked[size:]])])
    text = partial(dose_number, digits=digits_for(nodes))
    if len(ranges) > MAX_RANGES:
        return f"in {len(ranges)} stretches from {text(ranges[0][0])} to {text(ranges[-1][1])}"
    return ", or ".join(" to ".join(dict.fromkeys(map(text, ends))) for ends in ranges)


def p_text(p: float) -> str:
    return "< 0.001" if p < 0.001 else "> 0.99" if p > 0.99 else f"= {p:.2g}"


def markdown_text(text: str) -> str:
    """Text that stays text. An underscore inside a word is not markup, nor is a sign before a space.

    MLflow's UI shows the backslash of some escapes, so these are character references.
    """
    markup = r"[\\`*\[\]|&$~]|<(?! )|^>|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(markup, lambda sign: f"&#{ord(sign[0])};", " ".join(text.split()))
