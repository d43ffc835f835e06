"""What runs inside a served model.

A logged model holds this file as the `__init__.py` of a small package, next to a copy of `curve.py`.
It may therefore import nothing from doselab.
"""

from __future__ import annotations

import json
from decimal import Decimal
from importlib import import_module
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException

if TYPE_CHECKING:
    from doselab.models.estimands.curve import Columns, Curve, Floats


class ServedCurve:
    """Answers each row's `dose` with the curve and its slope, and its `baseline` with the contrast."""

    def __init__(self, curve: Curve) -> None:
        self.curve = curve

    def predict(self, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        doses = _numbers(model_input["dose"])
        _refuse(model_input["dose"], np.isnan(doses), "is missing")
        columns = self.curve.curve(doses) | _named("slope", self.curve.slope(doses))
        if "baseline" in model_input:
            columns |= self._contrasts(doses, _numbers(model_input["baseline"]))
        answers = {name: _nullable(values) for name, values in columns.items()}
        return pd.DataFrame(answers, index=model_input.index, copy=False)

    def _contrasts(self, doses: Floats, baselines: Floats) -> Columns:
        """A row may leave its baseline out, and then has no contrast."""
        given = ~np.isnan(baselines)
        contrasts = _named("contrast", self.curve.contrast(doses, np.where(given, baselines, doses)))
        return {"baseline": baselines} | {
            name: values & given if values.dtype == bool else np.where(given, values, np.nan)
            for name, values in contrasts.items()
        }


def _named(prefix: str, columns: Columns) -> Columns:
    return {
        prefix if name == "estimate" else f"{prefix}_{name}": values
        for name, values in columns.items()
        if name not in ("dose", "baseline")
    }


def _numbers(column: pd.Series) -> Floats:
    """The column as floats, NaN where it is empty. The signature lets any type in, so that integers pass."""
    if column.dtype.kind not in "iuf":
        wrong = column.notna().to_numpy() & np.array([not _is_number(value) for value in column], bool)
        _refuse(column, wrong, "is not a number")
    values: Floats = column.to_numpy(float, na_value=np.nan, copy=True)
    _refuse(column, np.isinf(values), "is not finite")
    return values


def _is_number(value: object) -> bool:
    return isinstance(value, Real | Decimal) and not isinstance(value, bool)


def _refuse(column: pd.Series, wrong: Any, fault: str) -> None:
    # MLflow's server passes on the message of its own exception alone.
    if wrong.any():
        row = int(wrong.argmax())
        raise MlflowException.invalid_parameter_value(
            f"The {column.name} in row {row + 1} {fault}: got {column.tolist()[row]!r:.80}. "
            f"Send each {column.name} as a finite number."
        )


def _nullable(values: Any) -> Any:
    """MLflow writes a gap as null in a nullable column. In a plain one it writes NaN, which is not JSON."""
    missing = np.isnan(values)
    return pd.arrays.FloatingArray(values, missing) if missing.any() else values


def _load_pyfunc(path: str) -> ServedCurve:
    """MLflow's entry point."""
    state = json.loads(Path(path).read_text(encoding="utf-8"))
    return ServedCurve(import_module(f"{__name__}.curve").Curve.from_state(state))
