"""What the Python interface keeps of a fit, or of a saved model."""

from collections.abc import Callable, Hashable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Self, TypeAlias

import pandas as pd

from doselab.models.analysis import Result
from doselab.models.data.frames import as_series
from doselab.models.data.grouping import Grouping, group_rows
from doselab.models.data.validation.columns import TableColumns
from doselab.models.errors import DoselabError, InputError, as_input_errors
from doselab.models.estimands.curve import Curve, horizon_among
from doselab.models.estimands.groups import Groups, group_curves
from doselab.models.rows.building import row_model
from doselab.models.rows.model import RowModel
from doselab.models.rows.storage import Stored

By: TypeAlias = str | pd.Series


@dataclass(frozen=True, eq=False)
class Source:
    """A fit and its table. `result` is `own` unless it was carried to another population."""

    result: Result
    own: Result
    frame: pd.DataFrame
    groups: dict[Hashable, Groups] = field(default_factory=dict)
    earlier: tuple["Source", ...] = ()  # at each horizon but the last, which is this one

    @classmethod
    def of(cls, result: Result, own: Result, frame: pd.DataFrame) -> "Source":
        pairs = zip(result.earlier, own.earlier, strict=False)
        return cls(result, own, frame, earlier=tuple(cls(*pair, frame) for pair in pairs))

    @property
    def by_horizon(self) -> tuple["Source", ...]:
        return (*self.earlier, replace(self, earlier=()))


class Fitted:
    _source: Source | Stored | None = None

    @property
    def result(self) -> Result:
        return self._fit("Its rows and settings").result

    def at_horizon(self, horizon: float) -> Self:
        """The same fit, for just one of its horizons.

        Parameters
        ----------
        horizon
            One of those given to `fit`.

        Examples
        --------
        >>> spells = frame.assign(bought=frame.sales > 4, days=np.arange(500) % 100 + 1)
        >>> roles = {"dose": "ads", "outcome": "bought", "covariates": "income", "follow_up": "days"}
        >>> DoseResponse().fit(spells, **roles, horizon=[30, 60]).at_horizon(30).curve([2]).shape
        (1, 9)
        """
        models = self._by_horizon()
        with as_input_errors():
            return models[horizon_among([model._curve for model in models], horizon)]

    def _by_horizon(self) -> list[Self]:
        sources: Sequence[Source | Stored] = (self._source or self._fit("Answers")).by_horizon
        models = [copy(self) for _ in sources]
        for model, source in zip(models, sources, strict=True):
            model._source = source
        return models

    def _stacked(self, answer: Callable[[Self], pd.DataFrame]) -> pd.DataFrame:
        """With several horizons, each one's answer after a column `horizon`."""
        if len(models := self._by_horizon()) == 1:
            return answer(self)
        tables = pd.concat({model._curve.horizon: answer(model) for model in models}, names=["horizon"])
        return tables.reset_index(0).reset_index(drop=True)

    @property
    def _curve(self) -> Curve:
        return self._source.curve if isinstance(self._source, Stored) else self.result.curve

    @property
    def _rows(self) -> RowModel:
        if isinstance(self._source, Stored):
            return self._source.row_model()
        return row_model(self._fit("Rows").own)

    def _fit(self, what: str) -> Source:
        if self._source is None:
            raise DoselabError("This model is not fitted yet. Call fit(frame, dose=..., ...) first.")
        if isinstance(self._source, Stored):
            raise InputError(f"{what} need the table, which a saved model does not hold. Fit it again.")
        return self._source

    def _own(self, what: str) -> Source:
        if (source := self._fit(what)).result is not source.own:
            raise InputError(f"{what} describe the sample's own curve. Use the model that fit returned.")
        return source

    def _groups(self, by: By) -> Groups:
        source = self._own("Groups")
        if not isinstance(by := as_series(by, source.frame.index), Hashable):  # such as a Series
            return group_curves(source.own, self._grouping(by))
        if by not in source.groups:
            source.groups[by] = group_curves(source.own, self._grouping(by))
        return source.groups[by]

    def _grouping(self, by: By) -> Grouping:
        source = self._own("Groups")
        table, analysis = source.frame, source.own.analysis
        if isinstance(by, pd.Series):
            if not by.index.equals(table.index):
                raise InputError("A Series of groups must have the fitted table's index.")
            name = "group" if by.name is None else str(by.name)
            table, by = by.to_frame(name), name
        elif not isinstance(by, str | int):
            raise InputError(f"`by` is one column's name or a Series, not {by!r:.60}.")
        return group_rows(TableColumns(table), str(by), analysis.sample, analysis.settings.prepare)
