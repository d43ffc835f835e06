"""The part of a served model that answers for rows. A model of a curve alone does not ship it."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from doselab.models.arrays import Floats
from doselab.models.data.validation.cells import ROW, listed
from doselab.models.data.validation.names import Header
from doselab.models.errors import InputError
from doselab.models.estimands.best_dose import Payoff
from doselab.models.estimands.curve import Columns
from doselab.models.rows.recommending import recommend
from doselab.models.rows.storage import Stored


class ServedRows:
    def __init__(self, folder: Path) -> None:
        stored = Stored.read(folder)
        self.model, self._payoff = stored.row_model(), asdict(stored.payoff)

    def covariates_in(self, frame: pd.DataFrame, required: bool) -> list[Any] | None:
        """The frame's names for the covariates: all of them, or None if it asks about everyone."""
        header, wanted = Header(frame.columns), self.model.covariates
        sent = [name for name in wanted if header.count([name])]
        # A covariate may itself be called dose or baseline, which a request about everyone sends too.
        is_about_everyone = set(sent) <= {"dose", "baseline"} and len(sent) < max(len(wanted), 1)
        units = [name for name in self.model.units if header.count([name])]
        if is_about_everyone and not (required or (units and not wanted)):
            return None
        if missing := [repr(name) for name in wanted if name not in sent]:
            raise InputError(f"The request lacks the covariates {listed(missing)}. Send null for a gap.")
        return list(frame.columns[header.find(wanted)])

    def predict(self, frame: pd.DataFrame, doses: Floats, baselines: Floats | None) -> Columns:
        return self.model.predict(
            self._read(frame), doses[:, None], None if baselines is None else baselines[:, None]
        )

    def recommend(self, frame: pd.DataFrame, params: dict[str, Any]) -> Columns:
        payoff = Payoff(**{name: params.get(name, default) for name, default in self._payoff.items()})
        return recommend(self.model, self._read(frame), payoff, params.get("budget"))

    def _read(self, frame: pd.DataFrame) -> Floats:
        """Messages count a request's rows from 1."""
        return self.model.read(frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name=ROW)))
