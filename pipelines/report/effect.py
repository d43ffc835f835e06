"""A curve's main finding, as one contrast and in plain words."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from doselab.models.arrays import Floats, weighted_quantile
from doselab.models.curve import LEVEL, LOW_OVERLAP, Curve
from doselab.models.wording import digits_for, number


def round_percentiles(curve: Curve, levels: Sequence[float]) -> Floats:
    """Distinct doses near those percentiles, rounded as a person would quote them."""
    nodes = curve.nodes
    low, high, *doses = weighted_quantile(nodes, [0.25, 0.75, *levels], curve.shares)
    decimals = -int(np.floor(np.log10((high - low) / 10 or curve.step)))
    rounded = np.round(doses, decimals) + 0.0
    usable = ~np.isin(doses, curve.atoms) & (rounded >= nodes.min()) & (rounded <= nodes.max())
    return np.unique(np.where(usable, rounded, doses))


def main_contrast(curve: Curve) -> tuple[float, float]:
    """The dose and the baseline: the quartiles, or wider percentiles when those coincide.

    The choice never looks at the estimates, so the contrast's interval keeps its coverage.
    """
    for tail in (0.25, 0.1, 0.05, 0.01):
        if len(doses := round_percentiles(curve, [tail, 1 - tail])) == 2:
            return float(doses[1]), float(doses[0])
    return float(curve.nodes.max()), float(curve.nodes.min())


def contrast_of(curve: Curve, dose: float, baseline: float) -> dict[str, Any]:
    return {name: values.item() for name, values in curve.contrast(dose, baseline).items()}


def effect_sentence(curve: Curve, dose: float, baseline: float) -> str:
    effect, levels = contrast_of(curve, dose, baseline), curve.curve([dose, baseline])["estimate"]
    sign, direction = (1, "higher") if effect["estimate"] >= 0 else (-1, "lower")
    interval = ""
    if np.isfinite(effect["std_error"]):
        least, most = sorted([sign * effect["lower"], sign * effect["upper"]])
        start = number(least) if least >= 0 else f"{number(-least)} {'lower' if sign > 0 else 'higher'}"
        interval = f" (95% interval: {start} to {number(most)} {direction})"
    digits = digits_for(levels)
    return (
        f"If everyone's {curve.dose_name} were {number(dose, 6)} rather than {number(baseline, 6)}, mean "
        f"{curve.outcome_name} would be {number(abs(effect['estimate']))} {direction}{interval}: "
        f"{number(levels[0], digits)} against {number(levels[1], digits)}."
    )


def qualifications(curve: Curve, dose: float, baseline: float) -> list[str]:
    """What must be read together with `effect_sentence`."""
    effect, sentences = contrast_of(curve, dose, baseline), []
    if not effect["supported"]:
        sentences.append("There is too little data at one of these doses to trust this.")
    elif curve.curve([dose, baseline])["overlap"].min() < LOW_OVERLAP:
        sentences.append("Overlap is low at one of these doses, so this leans on the model.")
    if not np.isfinite(effect["std_error"]):
        return [*sentences, "Intervals were switched off, so nothing here says how much of this is chance."]
    if effect["lower"] <= 0 <= effect["upper"]:
        sentences.append("The interval includes zero: these two doses may make no difference.")
    p = curve.flat_p_value()
    finding = "a flat curve is rejected" if p < 1 - LEVEL else "a flat curve, with no effect at all, fits too"
    return [
        *sentences,
        f"Over all supported doses, {finding} (p {'< 0.001' if p < 0.001 else f'= {p:.2g}'}).",
    ]
