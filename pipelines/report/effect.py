"""A curve's main finding, as one contrast and in plain words."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from doselab.models.diagnostics.assessment import Concern
from doselab.models.estimands.curve import LOW_OVERLAP, Columns, Curve
from doselab.models.estimands.questions import Questions
from doselab.pipelines.report.figures import Figures, round_percentiles
from doselab.pipelines.report.wording import markdown_text, p_text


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
    ratio = {name: values.item() for name, values in ratio_of(curve, dose, baseline).items()}
    if np.isnan(ratio["estimate"]):
        return "There is no ratio, as a mean is not above zero."
    figures = Figures(curve, ratios=True)
    return f"That is a ratio of {figures.effect(ratio['estimate'])}{_interval(curve, figures, ratio)}."


def effect_sentence(curve: Curve, dose: float, baseline: float) -> str:
    effect, figures = contrast_of(curve, dose, baseline), Figures(curve)
    levels = " rather than ".join(map(figures.level, curve.curve([dose, baseline])["estimate"]))
    change = figures.with_unit(figures.change(effect["estimate"]))
    return (
        f"If everyone's {curve.dose_label} were {figures.dose(dose)} rather than "
        f"{figures.dose(baseline, with_unit=True)}, {curve.measure} would be {levels}: "
        f"a change of {change}{_interval(curve, figures, effect)}."
    )


def _interval(curve: Curve, figures: Figures, row: Mapping[str, Any]) -> str:
    return f" ({curve.confidence} interval: {figures.interval(row)})" if np.isfinite(row["lower"]) else ""


def disagreement(curve: Curve, tied: Mapping[str, Curve], dose: float, baseline: float) -> str:
    """A warning if curves that score as well put the effect outside this one's interval; else nothing."""
    own, change = contrast_of(curve, dose, baseline), Figures(curve).change
    effects = {label: contrast_of(each, dose, baseline)["estimate"] for label, each in tied.items()}
    outside = [
        f"{label} gives {change(effect)}"
        for label, effect in effects.items()
        if effect < own["lower"] or effect > own["upper"]
    ]
    return (
        f"Curves that rank as well put the effect outside this interval: {', '.join(outside)}, against "
        f"{change(own['estimate'])} here. The choice of model adds to the uncertainty."
        if outside
        else ""
    )


def qualifications(curve: Curve, dose: float, baseline: float) -> list[str]:
    """What must be read together with `effect_sentence`."""
    effect, figures, sentences = contrast_of(curve, dose, baseline), Figures(curve), []
    if not effect["supported"]:
        sentences.append("There is too little data at one of these doses to trust this.")
    elif curve.curve([dose, baseline])["overlap"].min() < LOW_OVERLAP:
        sentences.append("Overlap is low at one of these doses, so this leans on the model.")
    if not np.isfinite(effect["std_error"]):
        return [*sentences, "Intervals were switched off, so nothing here says how much of this is chance."]
    if effect["lower"] <= 0 <= effect["upper"]:
        sentences.append(
            f"Between these two doses the data rule out a fall of more than {figures.size(-effect['lower'])} "
            f"and a rise of more than {figures.with_unit(figures.size(effect['upper']))}, "
            "but nothing smaller."
        )
    if (p := curve.flat_p_value()) < 1 - curve.level:
        return [*sentences, f"Over all doses, a flat curve is rejected (p {p_text(p)})."]
    slope = {name: values.item() for name, values in curve.average_slope().items()}
    ends = figures.resolving(slope["upper"] - slope["lower"]).interval(slope)
    return [
        *sentences,
        f"Over all doses no effect is shown (p {p_text(p)}), which is no proof of none: the average slope "
        f"may be anything from {figures.with_unit(ends)} "
        f"per {curve.labels.get('dose_unit', 'unit of dose')}.",
    ]


class Headline:
    """What a report and the terminal lead with: the first-ranked curve's main contrast, in words."""

    def __init__(
        self, curves: Mapping[str, Curve], verdicts: Mapping[str, str], asked: Questions | None = None
    ) -> None:
        """Both are by the label of a run, and `curves` are in order of rank."""
        asked = asked or Questions()
        self.leader, self.curve = next(iter(curves.items()))
        self.doses, self.figures = asked.contrast or main_contrast(self.curve), Figures(self.curve)
        self.compared = " against ".join(map(self.figures.dose, self.doses))
        self.is_blocked = verdicts[self.leader] == "blocked"
        self.has_intervals = bool(np.isfinite(self.curve.covariance).all())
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
