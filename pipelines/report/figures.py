"""One way to write a curve's doses, levels and effects, so that a figure reads the same everywhere."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any, Self

import numpy as np

from doselab.models.arrays import Floats, weighted_quantile
from doselab.models.estimands.curve import Curve
from doselab.pipelines.report.wording import digits_for, dose_number, fixed


def round_percentiles(curve: Curve, levels: Sequence[float]) -> Floats:
    """Distinct doses near those percentiles, rounded as a person would quote them."""
    nodes = curve.nodes
    low, high, *doses = weighted_quantile(nodes, [0.25, 0.75, *levels], curve.shares)
    decimals = -int(np.floor(np.log10((high - low) / 10 or curve.step)))
    chosen = []
    for dose in doses:
        # Rounding must not leave the observed doses, nor move a dose on or off an atom.
        candidates = (round(float(dose), decimals) + 0.0, float(f"{dose:.2g}"))
        usable = [
            each for each in candidates if nodes.min() <= each <= nodes.max() and each not in curve.atoms
        ]
        chosen.append(usable[0] if usable and dose not in curve.atoms else dose)
    return np.unique(chosen)


class Figures:
    """Risks are percentages, and their differences percentage points."""

    def __init__(self, curve: Curve, ratios: bool = False) -> None:
        table = curve.curve(round_percentiles(curve, [0.05, 0.25, 0.5, 0.75, 0.95]))
        self._curve, self._ratios, self._factor = curve, ratios, 100 if curve.is_risk else 1
        # The size of difference that its figures should resolve.
        self._scale = float(np.fmax(np.ptp(table["estimate"]), np.median(table["upper"] - table["lower"])))
        self.unit = "percentage points" if curve.is_risk else curve.labels.get("outcome_unit", "")

    def resolving(self, scale: float) -> Self:
        finer = copy(self)
        finer._scale, finer._ratios = scale, False
        return finer

    def dose(self, dose: float, with_unit: bool = False) -> str:
        unit = self._curve.labels.get("dose_unit", "") * with_unit
        return f"{dose_number(dose, digits_for(self._curve.nodes) + 3)} {unit}".strip()

    def span(self) -> str:
        nodes = self._curve.nodes
        return " to ".join(dose_number(end, digits_for(nodes)) for end in (nodes.min(), nodes.max()))

    def size(self, value: float) -> str:
        scale = min(1000 * self._scale, 99) if self._curve.is_risk else self._scale
        return fixed(self._factor * value, scale)

    def level(self, value: float) -> str:
        return self.size(value) + "%" * bool(self._curve.is_risk and np.isfinite(value))

    def change(self, value: float) -> str:
        text = self.size(value)
        return f"+{text}" if value > 0 and text.strip("0.Mbn") else text

    def effect(self, value: float) -> str:
        """On the scale that was asked for."""
        return ratio_text(value) if self._ratios else self.change(value)

    def bound(self, bias: float) -> str:
        return self.size(bias) if np.isfinite(bias) else "any amount"

    def with_unit(self, text: str) -> str:
        return f"{text} {self.unit}".strip()

    def heading(self, words: str) -> str:
        return f"{words} ({self.unit})" if self.unit and not self._ratios else words

    def interval(self, row: Mapping[str, Any], kind: str = "effect", prefix: str = "") -> str:
        """`kind` names the method that writes each end."""
        ends = row[f"{prefix}lower"], row[f"{prefix}upper"]
        return "n/a" if np.isnan(ends[0]) else " to ".join(map(getattr(self, kind), ends))


def ratio_text(ratio: float) -> str:
    return fixed(ratio, 0.1) if not 0 < ratio < 0.01 else f"{ratio:.2g}"
