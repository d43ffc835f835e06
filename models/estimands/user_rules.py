"""A user's function of the table, as a rule that moves the sample's doses."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from doselab.models.arrays import Floats, Ints
from doselab.models.data.sample import Sample
from doselab.models.data.validation.names import Header
from doselab.models.errors import InputError
from doselab.models.estimators.dr.transport import Rule

Function = Callable[[pd.DataFrame], Any]


def as_rule(function: Function, frame: pd.DataFrame, sample: Sample) -> Rule:
    """The function sees the whole table, with its doses as numbers. NaN leaves a row's dose as it is."""
    if not callable(function):
        raise InputError(f"A rule is a function from the table to new doses, not {function!r:.60}.")
    column = Header(frame.columns).names.index(sample.roles.dose)

    def rule(doses: Floats) -> Floats:
        table, whole = frame.copy(deep=False), np.full(len(frame), np.nan)
        whole[sample.positions] = doses
        table.isetitem(column, whole)
        new = _as_doses(function(table), frame.index, sample.roles.dose)[sample.positions]
        if np.isinf(new).any():
            raise InputError("The rule gave an infinite dose.")
        return np.where(np.isnan(new), doses, new)

    return rule


def by_fold(rules: Sequence[tuple[Ints, Rule]]) -> Rule:
    """Each fold's rows follow a rule of their own."""

    def rule(doses: Floats) -> Floats:
        new = doses.copy()
        for rows, own in rules:
            new[rows] = own(doses)[rows]
        return new

    return rule


def _as_doses(answer: Any, index: pd.Index, dose_name: str) -> Floats:
    if isinstance(answer, pd.DataFrame):  # as `recommend` returns
        answer = next((answer[name] for name in (dose_name, "dose") if name in answer), answer)
    if isinstance(answer, pd.Series) and not answer.index.equals(index) and index.is_unique:
        is_reordered = len(answer) == len(index) and index.isin(answer.index).all()
        answer = answer.reindex(index) if is_reordered else answer
    try:
        doses = answer.to_numpy(float, na_value=np.nan) if isinstance(answer, pd.Series) else answer
        return np.broadcast_to(np.asarray([] if doses is None else doses, float), len(index))
    except (TypeError, ValueError):
        raise InputError(
            f"The rule must return a number for each of the table's {len(index):,} rows, "
            f"not a {type(answer).__name__} of shape {np.shape(answer)}."
        ) from None
