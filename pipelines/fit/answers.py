"""A config's questions, checked before the fit and answered after it."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from doselab.models.analysis import Analysis, Result
from doselab.models.arrays import Floats
from doselab.models.data.grouping import Grouping, group_rows
from doselab.models.data.validation.columns import TableColumns
from doselab.models.data.validation.numerals import DecimalMarks
from doselab.models.errors import InputError
from doselab.models.estimands.best_dose import best_dose
from doselab.models.estimands.curve import Columns, Curve
from doselab.models.estimands.groups import group_curves
from doselab.models.estimands.personalising import personalising_gain
from doselab.models.estimands.policies import policy_effect
from doselab.models.estimands.questions import Goal, Questions
from doselab.models.rows.building import row_model
from doselab.models.rows.recommending import recommend
from doselab.pipelines.report.answers import Answers, Decision


@dataclass(frozen=True, eq=False)
class Asked:
    questions: Questions = field(default_factory=Questions)
    groupings: tuple[Grouping, ...] = ()

    @classmethod
    def of(
        cls, questions: Questions, analysis: Analysis, frame: pd.DataFrame, marks: DecimalMarks | None = None
    ) -> Self:
        sample, table = analysis.sample, TableColumns(frame)
        if (questions.by or questions.policy) and "dr" not in analysis.settings.estimators:
            raise InputError("Groups and policies need 'dr', which is not among the estimators.")
        low, high = sample.dose.min(), sample.dose.max()
        if questions.contrast and not low <= min(questions.contrast) < max(questions.contrast) <= high:
            raise InputError(
                f"The contrast needs two different doses from {low:g} to {high:g}, those observed."
            )
        if questions.scale == "ratio" and np.average(sample.outcome, weights=sample.weights) <= 0:
            raise InputError(f"A ratio needs a mean above zero, which {sample.roles.outcome!r} lacks.")
        names = table.header.resolve(questions.by)
        return cls(
            questions,
            tuple(group_rows(table, name, sample, analysis.settings.prepare, marks) for name in names),
        )

    def answer(self, result: Result) -> Answers:
        """An estimator without a model of its rows answers only what its curve can."""
        questions, has_rows = self.questions, bool(result.fit.surfaces)
        policies = [
            {"policy": str(each)} | _plain(policy_effect(result, each))
            for each in questions.policy
            if has_rows
        ]
        return Answers(
            curve=result.curve,
            earlier=[each.curve for each in result.earlier],
            questions=questions,
            doses=result.analysis.settings.doses,
            groups=[group_curves(result, grouping) for grouping in self.groupings if has_rows],
            policies=pd.DataFrame(policies),
            decision=_decide(result, questions.payoff) if questions.payoff else None,
        )


def _decide(result: Result, goal: Goal) -> Decision:
    """A goal that cannot be met is reported, and does not cost the run its curve."""
    sample, best = result.analysis.sample, None
    try:
        best = pd.Series(_plain(best_dose(result.curve, goal.payoff)))
        if not result.fit.surfaces:
            return Decision(goal, best)
        rows = recommend(row_model(result), sample.coded_covariates, goal.payoff, goal.budget)
    except InputError as refusal:
        return Decision(goal, best, refusal=str(refusal))
    gain = pd.Series(_plain(personalising_gain(result, goal.payoff, goal.budget)))
    return Decision(goal, best, gain, _shares(result.curve, rows["dose"], sample.weights))


def _shares(curve: Curve, doses: Floats, weights: Floats) -> Floats:
    """At each node."""
    totals = pd.Series(weights / weights.sum()).groupby(doses).sum()
    return np.asarray(totals.reindex(curve.nodes, fill_value=0))


def _plain(columns: Columns) -> dict[str, float | bool]:
    return {name: values.item() for name, values in columns.items()}
