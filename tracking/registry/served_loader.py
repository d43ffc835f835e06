"""What runs inside a served model.

A logged model holds this file as the `__init__.py` of a package, beside copies of the modules that it
imports. Those may need no more than MLflow's own libraries.
"""

import json
from collections.abc import Mapping, Sequence
from decimal import Decimal
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException

from doselab.models.estimands.curve import Columns, Curve, Floats, horizon_among

if TYPE_CHECKING:
    from doselab.tracking.registry.served_rows import ServedRows


class ServedModel:
    """Answers each row's `dose` with the curve and its slope, and its `baseline` with the contrast.

    Sent the covariates too, it answers for those rows. Any other column comes back as it was sent.
    """

    def __init__(
        self, curve: Curve, rows: "ServedRows | None" = None, earlier: Sequence["ServedModel"] = ()
    ) -> None:
        self.curve, self.rows, self._by_horizon = curve, rows, [*earlier, self]

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        try:
            curves, horizon = [each.curve for each in self._by_horizon], (params or {}).get("horizon")
            model = self._by_horizon[-1 if horizon is None else horizon_among(curves, horizon)]
            return model._answer(_as_frame(model_input), params or {})
        except ValueError as error:  # MLflow's server passes on the message of its own exception alone
            raise MlflowException.invalid_parameter_value(str(error)) from None

    def _answer(self, frame: pd.DataFrame, params: dict[str, Any]) -> pd.DataFrame:
        recommends = bool(params.get("recommend"))
        if recommends and not self.rows:
            raise ValueError("This model holds a curve alone. To recommend, fit 'dr' with no learner.")
        covariates = self.rows.covariates_in(frame, recommends) if self.rows else None
        others = [name for name in frame.columns if name not in (covariates or ())]
        if self.rows and recommends:
            return _with_others(self.rows.recommend(frame, params), frame, others)
        dose = next((name for name in ("dose", self.curve.dose_name) if name in others), None)
        if dose is None:
            advice = ', or ask for one with the params {"recommend": true}' * bool(self.rows)
            raise ValueError(
                f"The request has no dose. Send it as 'dose' or {self.curve.dose_name!r}{advice}."
            )
        others.remove(dose)
        doses, baselines = _numbers(frame[dose]), None
        _refuse(frame[dose], np.isnan(doses), "is missing")
        if "baseline" in others:
            others.remove("baseline")
            baselines = _numbers(frame["baseline"])
        # A row may leave its baseline out, and then has no contrast.
        against = None if baselines is None else np.where(np.isnan(baselines), doses, baselines)
        if self.rows and covariates is not None:
            columns = self.rows.predict(frame, doses, against)
        else:
            columns = self.curve.curve(doses) | _named("slope", self.curve.slope(doses))
            columns |= {} if against is None else _named("contrast", self.curve.contrast(doses, against))
        return _with_others(
            columns if baselines is None else _with_baselines(columns, baselines), frame, others
        )


def _as_frame(sent: Any) -> pd.DataFrame:
    """MLflow hands over a frame, a list of records, or a mapping of columns or of one row's values."""
    if isinstance(sent, pd.DataFrame | pd.Series):
        return pd.DataFrame(sent, copy=False)
    plain = _without_arrays(sent)
    has_columns = isinstance(plain, dict) and any(
        isinstance(values, list | tuple) for values in plain.values()
    )
    return pd.DataFrame(plain if has_columns or isinstance(plain, list) else [plain])


def _without_arrays(sent: Any) -> Any:
    """MLflow's server wraps even a single value in an array."""
    if isinstance(sent, Mapping):
        return {name: _without_arrays(values) for name, values in sent.items()}
    if isinstance(sent, list):
        return list(map(_without_arrays, sent))
    return _without_arrays(sent.tolist()) if hasattr(sent, "tolist") else sent


def _with_baselines(columns: Columns, baselines: Floats) -> Columns:
    given, contrasts = ~np.isnan(baselines), [name for name in columns if name.startswith("contrast")]
    answers = {name: values for name, values in columns.items() if name not in contrasts}
    answers["baseline"] = baselines
    for name in contrasts:
        answers[name] = np.where(given, columns[name], False if name.endswith("supported") else np.nan)
    return answers


def _with_others(columns: Columns, frame: pd.DataFrame, others: list[Any]) -> pd.DataFrame:
    """The sent columns come first. One that has an answer's name gets the prefix `sent_`."""
    sent = {f"sent_{name}" if name in columns else name: frame[name] for name in others}
    echoed = {
        name: each.astype(object).where(each.notna(), None) if each.hasnans else each
        for name, each in sent.items()
    }
    answers = {name: _nullable(values) for name, values in columns.items()}
    return pd.DataFrame(echoed | answers, index=frame.index, copy=False)


def _named(prefix: str, columns: Columns) -> Columns:
    return {
        prefix if name == "estimate" else f"{prefix}_{name}": values
        for name, values in columns.items()
        if name not in ("dose", "baseline")
    }


def _numbers(column: pd.Series) -> Floats:
    """The column as floats, NaN where it is empty."""
    if column.dtype.kind not in "iuf":
        wrong = column.notna().to_numpy() & np.array([not _is_number(value) for value in column], bool)
        _refuse(column, wrong, "is not a number")
    values: Floats = column.to_numpy(float, na_value=np.nan, copy=True)
    _refuse(column, np.isinf(values), "is not finite")
    return values


def _is_number(value: object) -> bool:
    return isinstance(value, Real | Decimal) and not isinstance(value, bool)


def _refuse(column: pd.Series, wrong: Any, fault: str) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        raise ValueError(
            f"The {column.name} in row {row + 1} {fault}: got {column.tolist()[row]!r:.80}. "
            f"Send each {column.name} as a finite number."
        )


def _nullable(values: Any) -> Any:
    """MLflow writes a gap as null in a nullable column. In a plain one it writes NaN, which is not JSON."""
    missing = np.isnan(values)
    return pd.arrays.FloatingArray(values, missing) if missing.any() else values


def _load_pyfunc(path: str) -> ServedModel:
    """MLflow's entry point. `path` is that of curve.json."""
    earlier = [_load_pyfunc(str(each)) for each in sorted(Path(path).parent.glob("horizons/*/curve.json"))]
    if not Path(path).with_name("rows.json").exists():
        return ServedModel(Curve.from_state(json.loads(Path(path).read_bytes())), earlier=earlier)
    from doselab.tracking.registry.served_rows import ServedRows

    rows = ServedRows(Path(path).parent)
    return ServedModel(rows.model.curve, rows, earlier)
