"""What the Python interface keeps of a fit, or of a saved model."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeAlias

import pandas as pd

from doselab.models.analysis import Result
from doselab.models.data.grouping import Grouping, group_rows
from doselab.models.data.validation.columns import TableColumns
from doselab.models.errors import DoselabError, InputError
from doselab.models.estimands.curve import Curve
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


class Fitted:
    _source: Source | Stored | None = None

    @property
    def result(self) -> Result:
        return self._fit("Its rows and settings").result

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
        if not isinstance(by, Hashable):  # such as a Series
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


@contextmanager
def as_input_errors() -> Iterator[None]:
    """A curve ships without doselab, so it cannot raise our errors."""
    try:
        yield
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(str(error)) from None
