"""The answers to a config's questions, as the tables, figures and sentences that a run shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from doselab.models.arrays import Floats, weighted_quantile
from doselab.models.estimands.curve import Columns, Curve
from doselab.models.estimands.groups import Groups
from doselab.models.estimands.questions import Goal, Questions
from doselab.pipelines.report.effect import main_contrast, ratio_of
from doselab.pipelines.report.figures import Figures
from doselab.pipelines.report.wording import digits_for, dose_number, fixed, number, p_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Decision(NamedTuple):
    goal: Goal
    best: pd.Series | None  # the one dose for all
    personalising: pd.Series | None = None
    recommended: Floats | None = None  # (nodes,): the share of the rows that each is best for
    refusal: str = ""


@dataclass(frozen=True, eq=False, kw_only=True)
class Answers:
    curve: Curve
    earlier: Sequence[Curve]  # by each horizon but the last
    questions: Questions
    doses: Sequence[float] | None  # to report
    groups: Sequence[Groups]
    policies: pd.DataFrame
    decision: Decision | None

    @property
    def contrast(self) -> tuple[float, float]:
        return self.questions.contrast or main_contrast(self.curve)

    def effects(self, groups: Groups) -> pd.DataFrame:
        """Each group's headline contrast, with its rows and its least overlap at the two doses."""
        table = groups.table(self._effect)
        overlaps = [curve.curve(self.contrast)["overlap"].min() for curve in groups.curves.values()]
        return table.assign(rows=list(groups.sizes.values()), overlap=overlaps)

    def horizons(self) -> pd.DataFrame:
        """The headline contrast by each horizon, with the two risks."""
        tables = []
        for curve in (*self.earlier, self.curve):
            at_dose, at_baseline = curve.curve(self.contrast)["estimate"]
            risks = {"horizon": curve.horizon, "at_dose": at_dose, "at_baseline": at_baseline}
            tables.append(pd.DataFrame(risks | self._effect(curve)))
        return pd.concat(tables, ignore_index=True)

    def tables(self) -> dict[str, pd.DataFrame]:
        """By file name. None holds a row of the user's table."""
        tables = {"policies": self.policies}
        if _asks_contrast(self.questions):
            tables["contrast"] = self.horizons() if self.earlier else pd.DataFrame(self._effect(self.curve))
        if self.groups:
            curves = {each.name: each.table(lambda curve: curve.curve(self.doses)) for each in self.groups}
            effects = {
                each.name: self.effects(each).assign(same_effect_p_value=self._p_value(each))
                for each in self.groups
            }
            tables |= {"group_curves": _stacked(curves), "group_effects": _stacked(effects)}
        if self.decision:
            found = {"best_dose": self.decision.best, "personalising": self.decision.personalising}
            tables |= {name: pd.DataFrame([row]) for name, row in found.items() if row is not None}
        return {f"{name}.csv": table for name, table in tables.items() if len(table)}

    def metrics(self) -> dict[str, float]:
        """Groups and policies are numbered from 1, in the order asked, as a key cannot hold every name."""
        found = {f"same_effect_p_value_{at}": self._p_value(each) for at, each in enumerate(self.groups, 1)}
        answers = {f"policy_{at}": row for at, row in enumerate(self.policies.to_dict("records"), 1)}
        if self.questions.contrast:
            answers["contrast"] = pd.DataFrame(self._effect(self.curve)).iloc[0]
        if self.decision and self.decision.best is not None:
            found["best_dose"], answers["best_payoff"] = self.decision.best["dose"], self.decision.best
            if self.decision.personalising is not None:
                answers["personalising_gain"] = self.decision.personalising
        for name, row in answers.items():
            found |= {name: row["estimate"], f"{name}_se": row["std_error"]}
        return found

    @property
    def written(self) -> Figures:
        return Figures(self.curve, ratios=self.questions.scale == "ratio")

    @property
    def written_policies(self) -> Figures:
        return self.written.resolving((self.policies["upper"] - self.policies["lower"]).max())

    def figures(self, with_groups: bool = True) -> dict[str, "Figure"]:
        from doselab.pipelines.report.decision_plots import plot_groups, plot_payoff, plot_policies
        from doselab.pipelines.report.plots import plot_contrast, plot_horizons

        figures = {f"groups_{at}": plot_groups(each) for at, each in enumerate(self.groups, 1) if with_groups}
        if _asks_contrast(self.questions) and not np.isnan(self._effect(self.curve)["estimate"]).any():
            figures["contrast"] = plot_contrast(self.curve, self.contrast[1], self.questions.scale)
        if self.earlier:
            figures["horizons"] = plot_horizons([*self.earlier, self.curve])
        if len(self.policies):
            figures["policies"] = plot_policies(self.policies, self.curve)
        if self.decision and (best := self.decision.best) is not None:
            figures["payoff"] = plot_payoff(
                self.curve, self.decision.goal.payoff, best, self.decision.recommended
            )
        return figures

    def group_sentence(self, groups: Groups) -> str:
        p, measure = self._p_value(groups), self.questions.scale
        if np.isnan(p):
            return f"The groups of {groups.name} have no test of equal ratios, as a mean is not above zero."
        finding = "differs" if p < 1 - self.curve.level else "is not shown to differ"
        return f"The effect, as a {measure}, {finding} between the groups of {groups.name} (p {p_text(p)})."

    def decision_sentences(self) -> list[str]:
        if not self.decision:
            return []
        (goal, best, gain, shares, refusal), curve, dose = (
            self.decision,
            self.curve,
            partial(dose_number, digits=digits_for(self.curve.nodes)),
        )
        sentences = [f"The payoff is {_formula(goal, curve)}."]
        if best is not None:
            aside = ", budget aside," * (goal.budget is not None)
            sentences.append(
                f"The best single {curve.dose_label}{aside} is {dose(best['dose'])}, "
                f"for a mean payoff of {self._with_interval(best)}."
            )
            if best["dose_lower"] < best["dose_upper"]:
                sentences.append(
                    f"Any from {dose(best['dose_lower'])} to {dose(best['dose_upper'])} may be as good."
                )
        if gain is not None and shares is not None and shares.any():
            low, high = weighted_quantile(curve.nodes, [0.1, 0.9], shares)
            finding = "beats" if gain["beats_one_dose"] else "is not shown to beat"
            sentences.append(
                f"A dose for each row, mostly from {dose(low)} to {dose(high)}, {finding} one dose for all: "
                f"out of fold, it gains {self._with_interval(gain)} a row."
            )
        return sentences + [refusal] * bool(refusal)

    def _effect(self, curve: Curve) -> Columns:
        return (
            ratio_of(curve, *self.contrast)
            if self.questions.scale == "ratio"
            else curve.contrast(*self.contrast)
        )

    def _p_value(self, groups: Groups) -> float:
        return groups.p_values[self.questions.scale]

    def _with_interval(self, row: pd.Series) -> str:
        if not np.isfinite(row["lower"]):
            return number(row["estimate"])
        estimate, low, high = (
            fixed(row[name], row["upper"] - row["lower"]) for name in ("estimate", "lower", "upper")
        )
        return f"{estimate} ({self.curve.confidence} interval: {low} to {high})"


def answer_files(questions: Questions) -> list[str]:
    """The names that `Answers.tables` may take."""
    names = ["contrast"] * _asks_contrast(questions) + ["policies"] * bool(questions.policy)
    names += ["group_curves", "group_effects"] * bool(questions.by)
    names += ["best_dose", "personalising"] * bool(questions.payoff)
    return [f"{name}.csv" for name in names]


def _asks_contrast(questions: Questions) -> bool:
    return questions.contrast is not None or questions.scale == "ratio"


def fullest(answers: Mapping[str, Answers], ranked: Sequence[str]) -> str:
    """Whose answers to show: the first-ranked estimator's, unless another answers more."""
    return max(ranked, key=lambda name: len(answers[name].tables()) if name in answers else 0)


def _stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["by"]).reset_index(0)


def _formula(goal: Goal, curve: Curve) -> str:
    def per_dose(factor: float) -> str:
        return f" {'+' if factor > 0 else '−'} {number(abs(factor), 6)} × {curve.dose_label}" * bool(factor)

    value = number(goal.value, 6)
    worth = f"({value}{per_dose(goal.value_per_dose)})" if goal.value_per_dose else value
    return f"{curve.outcome_label} × {worth}{per_dose(-goal.cost)}"
