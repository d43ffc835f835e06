"""A curve's main finding, as one contrast and in plain words."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from doselab.models.arrays import Floats, weighted_quantile
from doselab.models.diagnostics.assessment import Concern
from doselab.models.estimands.curve import LOW_OVERLAP, Columns, Curve
from doselab.models.estimands.questions import Questions
from doselab.pipelines.report.wording import digits_for, fixed, markdown_text, number, p_text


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


def main_contrast(curve: Curve) -> tuple[float, float]:
    """The dose and the baseline: the quartiles, or wider percentiles when those coincide.

    An atom at the lowest dose, which usually means none at all, is the baseline when there is one.
    The choice never looks at the estimates, so the contrast's interval keeps its coverage.
    """
    lowest = float(curve.nodes.min())
    for tail in (0.25, 0.1, 0.05, 0.01):
        if len(doses := round_percentiles(curve, [tail, 1 - tail])) == 2:
            return float(doses[1]), lowest if lowest in curve.atoms else float(doses[0])
    return float(curve.nodes.max()), lowest


def contrast_of(curve: Curve, dose: float, baseline: float) -> dict[str, Any]:
    return {name: values.item() for name, values in curve.contrast(dose, baseline).items()}


def ratio_of(curve: Curve, dose: float, baseline: float) -> Columns:
    """NaN, and no error, where a mean is not above zero."""
    if (curve.curve([dose, baseline])["estimate"] > 0).all():
        return curve.contrast(dose, baseline, "ratio")
    blank = dict.fromkeys(["estimate", "std_error", "lower", "upper"], np.array([np.nan]))
    return curve.contrast(dose, baseline) | blank


def ratio_sentence(curve: Curve, dose: float, baseline: float) -> str:
    ratio = {name: number(values.item(), 4) for name, values in ratio_of(curve, dose, baseline).items()}
    if ratio["estimate"] == "n/a":
        return "There is no ratio, as a mean is not above zero."
    interval = f" ({curve.confidence} interval: {ratio['lower']} to {ratio['upper']})" * (
        ratio["lower"] != "n/a"
    )
    return f"That is a ratio of {ratio['estimate']}{interval}."


def scale_of(curve: Curve) -> float:
    """The size of difference that figures about this curve should resolve."""
    table = curve.curve(round_percentiles(curve, [0.05, 0.25, 0.5, 0.75, 0.95]))
    return float(np.fmax(np.ptp(table["estimate"]), np.median(table["upper"] - table["lower"])))


def dose_text(curve: Curve, dose: float) -> str:
    return number(dose, digits_for(curve.nodes) + 3)


def dose_span(curve: Curve) -> str:
    return " to ".join(number(end, digits_for(curve.nodes)) for end in (curve.nodes.min(), curve.nodes.max()))


def effect_sentence(curve: Curve, dose: float, baseline: float) -> str:
    effect, levels = contrast_of(curve, dose, baseline), curve.curve([dose, baseline])["estimate"]
    figure = partial(fixed, scale=scale_of(curve))
    sign, direction, opposite = (1, "higher", "lower") if effect["estimate"] >= 0 else (-1, "lower", "higher")
    interval = ""
    if np.isfinite(effect["std_error"]):
        least, most = sorted([sign * effect["lower"], sign * effect["upper"]])
        start = figure(least) if least >= 0 else f"{figure(-least)} {opposite}"
        interval = f" ({curve.confidence} interval: {start} to {figure(most)} {direction})"
    return (
        f"If everyone's {curve.dose_name} were {dose_text(curve, dose)} rather than "
        f"{dose_text(curve, baseline)}, {curve.measure} would be {figure(abs(effect['estimate']))} "
        f"{direction}{interval}: {figure(levels[0])} against {figure(levels[1])}."
    )


def disagreement(curve: Curve, tied: Mapping[str, Curve], dose: float, baseline: float) -> str:
    """A warning if curves that score as well put the effect outside this one's interval; else nothing."""
    own = contrast_of(curve, dose, baseline)
    effects = {label: contrast_of(each, dose, baseline)["estimate"] for label, each in tied.items()}
    outside = [
        f"{label} gives {fixed(effect, scale_of(curve))}"
        for label, effect in effects.items()
        if effect < own["lower"] or effect > own["upper"]
    ]
    return (
        f"Curves that rank as well put the effect outside this interval: {', '.join(outside)}, against "
        f"{fixed(own['estimate'], scale_of(curve))} here. The choice of model adds to the uncertainty."
        if outside
        else ""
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
    finding = "a flat curve is rejected" if p < 1 - curve.level else "a flat curve, with no effect, fits too"
    return [*sentences, f"Over all doses, {finding} (p {p_text(p)})."]


class Headline:
    """What a report and the terminal lead with: the first-ranked curve's main contrast, in words."""

    def __init__(
        self, curves: Mapping[str, Curve], verdicts: Mapping[str, str], asked: Questions | None = None
    ) -> None:
        """Both are by the label of a run, and `curves` are in order of rank."""
        asked = asked or Questions()
        self.leader, self.curve = next(iter(curves.items()))
        self.doses, self.scale = asked.contrast or main_contrast(self.curve), scale_of(self.curve)
        self.compared = " against ".join(dose_text(self.curve, dose) for dose in self.doses)
        self.sentence = effect_sentence(self.curve, *self.doses)
        if asked.scale == "ratio":
            self.sentence += f" {ratio_sentence(self.curve, *self.doses)}"
        self.qualifications = qualifications(self.curve, *self.doses)
        tied = {label: curve for label, curve in curves.items() if verdicts[label] == "tied"}
        self.disagreement = disagreement(self.curve, tied, *self.doses)
        self.confidences = {label: curve.confidence for label, curve in curves.items()}
        self.effects = {label: contrast_of(curve, *self.doses) for label, curve in curves.items()}


def run_description(curve: Curve, concerns: Sequence[Concern], asked: Questions) -> str:
    """In Markdown."""
    headline = Headline({"": curve}, {"": ""}, asked)
    items = [f"- {'**Serious.** ' * each.blocking}{markdown_text(each.message)}" for each in concerns]
    finding = markdown_text(" ".join([headline.sentence, *headline.qualifications]))
    return "\n".join([finding, "", *(items or ["The diagnostics raise no concern."])])
