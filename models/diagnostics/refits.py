"""An estimator without each of the scorer's folds."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from doselab.models.analysis import Result
from doselab.models.diagnostics.digest import canonical_columns
from doselab.models.diagnostics.scorer import Scorer
from doselab.models.estimators.base import Fit
from doselab.models.estimators.problem import Problem

if TYPE_CHECKING:
    from doselab.models.learners.outcome import OutcomeModel


def fold_fits(result: Result, problems: Sequence[Problem], scorer: Scorer) -> list[Fit]:
    """On the scorer's own rows, the default estimator would search for the scorer's outcome models again."""
    from doselab.models.estimators.dr import DoublyRobust

    if result.estimator == DoublyRobust() and all(map(_has_rows_of, problems, scorer.models)):
        return list(map(_borrowing, problems, scorer.models))
    return result.estimator.refit(problems, result.fit.hyperparameters)


def _has_rows_of(problem: Problem, model: "OutcomeModel") -> bool:
    ours, theirs = canonical_columns(problem.sample), model.table.sample
    parts = ("atoms", "dose", "outcome", "weights", "covariates")
    return problem.target is None and all(
        np.array_equal(getattr(ours, part), getattr(theirs, part)) for part in parts
    )


def _borrowing(problem: Problem, model: "OutcomeModel") -> Fit:
    from doselab.models.estimators.dr import corrected

    fit = corrected(model, problem)
    fit.forget()
    surface = fit.surface
    return Fit(
        values=surface.scale.hats(problem.nodes) @ surface.link.in_outcome_units(fit.curve.values),
        predict=lambda rows: surface.predict(canonical_columns(rows)),
    )
