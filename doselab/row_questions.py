"""The Python interface's questions about single rows, and about rules that give each row a dose."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial

import pandas as pd
from numpy.typing import ArrayLike

from doselab.fitted import Fitted, Source
from doselab.models.analysis import Result
from doselab.models.arrays import Floats
from doselab.models.data.folds import splits
from doselab.models.data.frames import AnyFrame, as_frame
from doselab.models.errors import InputError, as_input_errors
from doselab.models.estimands.best_dose import Payoff
from doselab.models.estimands.personalising import fold_models, personalising_gain
from doselab.models.estimands.policies import policy_effect
from doselab.models.estimands.questions import Policy
from doselab.models.estimands.user_rules import Function, as_rule, by_fold
from doselab.models.estimators.dr.transport import Rule
from doselab.models.rows.model import RowModel
from doselab.models.rows.recommending import recommend


@dataclass
class _StandIn:
    """While a user's rule runs, any `rows` answer in place of that result's own."""

    result: Result
    rows: RowModel | None = None
    was_asked: bool = False


_stand_in: ContextVar[_StandIn | None] = ContextVar("stand_in", default=None)


class RowQuestions(Fitted):
    def predict(
        self, rows: AnyFrame, doses: ArrayLike | None = None, baseline: float | None = None
    ) -> pd.DataFrame:
        """Each row's own curve: a line for each row and dose, with the frame's index in `row`.

        A line is `supported` if rows like it really got that dose. A row is `imputed` if it has a gap, or a
        level that fewer than 5 fitted rows had.

        Parameters
        ----------
        rows
            It needs the covariates alone.
        doses
            By default, about 100 over the observed range. Outside that range every figure is NaN.
        baseline
            A dose to compare with. It adds the row's own effect, `contrast`, with its interval.

        Examples
        --------
        >>> model.predict(pd.DataFrame({"income": [1]}), [1, 3])[["row", "dose", "estimate"]].round()
           row  dose  estimate
        0    0   1.0       3.0
        1    0   3.0       7.0
        """
        frame = as_frame(rows)
        return self._stacked(lambda model: model._predict(frame, doses, baseline))

    def _predict(self, rows: pd.DataFrame, doses: ArrayLike | None, baseline: float | None) -> pd.DataFrame:
        model = self._answering_rows()
        with as_input_errors():
            at = model.curve.as_doses(doses)
            against = None if baseline is None else model.curve.as_doses(baseline)[None]
        if against is not None and against.size != 1:
            raise InputError("Give one baseline.")
        table = pd.DataFrame(model.predict(model.read(rows), at[None], against), copy=False)
        table.insert(0, "row", rows.index.to_flat_index().repeat(len(at)))
        return table

    def recommend(
        self,
        rows: AnyFrame,
        value: float = 1,
        value_per_dose: float = 0,
        cost: float = 0,
        budget: float | None = None,
    ) -> pd.DataFrame:
        """Each row's best `dose` among those that rows like it really got, by the frame's index.

        `payoff` is what the row is expected to give there, and `gain` how much more that is than at the doses
        which such rows got. A row unlike any that was fitted gets NaN.

        Parameters
        ----------
        rows
            It needs the covariates alone.
        value, value_per_dose, cost
            The payoff, as for `best_dose`.
        budget
            The most that the doses may add up to.

        Examples
        --------
        >>> print(995 < model.recommend(frame, budget=1000).dose.sum() <= 1000)
        True
        """
        model, payoff = self._answering_rows(), Payoff(value, value_per_dose, cost)
        return pd.DataFrame(
            recommend(model, model.read(frame := as_frame(rows)), payoff, budget), frame.index
        )

    def personalising_gain(
        self, value: float = 1, value_per_dose: float = 0, cost: float = 0, budget: float | None = None
    ) -> pd.DataFrame:
        """The mean payoff of `recommend` less that of the best single dose, both valued out of fold.

        Parameters
        ----------
        value, value_per_dose, cost, budget
            As for `recommend`, on the fitted rows.

        Examples
        --------
        >>> model.personalising_gain(cost=3).beats_one_dose.item()
        False
        """
        payoff = Payoff(value, value_per_dose, cost)
        return pd.DataFrame(personalising_gain(self._own("Policies").own, payoff, budget))

    def policy(
        self,
        rule: Function | None = None,
        *,
        cap: float | None = None,
        floor: float | None = None,
        shift: float | None = None,
        times: float | None = None,
        learn: Callable[[pd.DataFrame], Function] | None = None,
    ) -> pd.DataFrame:
        """The change in the mean outcome if the rows' doses were changed, against the doses as observed.

        It is `supported` if most of the rows `moved` get a plausible dose. A dose beyond the observed range
        is `held` at its end.

        Parameters
        ----------
        rule
            A function from the table to a new dose for each row, or NaN to leave it. It is called many times.
            One that asks this model to `predict` or `recommend` is valued out of fold.
        cap, floor, shift, times
            The dose times `times`, plus `shift`, then kept from `floor` to `cap`.
        learn
            A function from some of the table's rows to a rule, which is then valued on the other rows.

        Examples
        --------
        >>> model.policy(shift=0.5).estimate.round().item()
        1.0
        >>> model.policy(lambda table: table.ads + (table.income > 0)).estimate.round().item()
        1.0
        """
        result = self._own("Policies").own
        simple = {"cap": cap, "floor": floor, "shift": shift, "times": times}
        result.surfaces("Policies")
        if sum([rule is not None, learn is not None, any(each is not None for each in simple.values())]) != 1:
            raise InputError("Give one policy: a rule, or `learn`, or any of cap, floor, shift and times.")
        if learn is not None:
            moves = self._learned(learn)
        else:
            moves = Policy(**simple) if rule is None else self._out_of_fold(rule)
        return self._stacked(lambda model: pd.DataFrame(policy_effect(model.result, moves)))

    def _answering_rows(self) -> RowModel:
        stand_in, source = _stand_in.get(), self._source
        if stand_in and isinstance(source, Source) and stand_in.result is source.own:
            stand_in.was_asked = True
            return stand_in.rows or self._rows
        return self._rows

    def _learned(self, learn: Callable[[pd.DataFrame], Function]) -> Rule:
        source = self._own("Policies")
        sample, problem = source.own.analysis.sample, source.own.analysis.problem
        assert sample.positions is not None
        return by_fold(
            [
                (test, as_rule(learn(source.frame.iloc[sample.positions[train]]), source.frame, sample))
                for train, test in splits(problem.folds())
            ]
        )

    def _out_of_fold(self, function: Function) -> Rule:
        """A rule that asks this model has seen every outcome, so each fold asks a model without its own."""
        source = self._own("Policies")
        rule = as_rule(function, source.frame, sample := source.own.analysis.sample)
        _with_stand_in(watcher := _StandIn(source.own), rule, sample.dose)
        if not watcher.was_asked:
            return rule
        folds = fold_models(source.own)
        return by_fold(
            [(rows, partial(_with_stand_in, _StandIn(source.own, model), rule)) for rows, model in folds]
        )


def _with_stand_in(stand_in: _StandIn, rule: Rule, doses: Floats) -> Floats:
    token = _stand_in.set(stand_in)
    try:
        return rule(doses)
    finally:
        _stand_in.reset(token)
