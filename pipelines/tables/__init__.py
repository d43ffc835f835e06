"""The one reader: from a file or a query to a frame, and on to a `Sample`."""

from collections.abc import Sequence
from fnmatch import filter as matching

import pandas as pd

from doselab.models.sample import Sample
from doselab.models.validation import validate


def split_names(text: str) -> list[str]:
    return text.split(",")


def read_table(source: str, *, columns: Sequence[str] | None = None, sheet: str | None = None) -> pd.DataFrame:
    return pd.read_parquet(source) if str(source).endswith(".parquet") else pd.read_csv(source)


def load_sample(
    source: str | pd.DataFrame,
    *,
    dose: str,
    outcome: str | None,
    covariates: Sequence[str],
    weights: str | None = None,
    cluster: str | None = None,
    categorical: Sequence[str] | None = None,
    sheet: str | None = None,
) -> Sample:
    frame = source if isinstance(source, pd.DataFrame) else read_table(source, sheet=sheet)
    names = [name for pattern in covariates for name in matching(frame.columns, pattern) or [pattern]]
    return validate(
        frame, dose=dose, outcome=outcome, covariates=names, weights=weights, cluster=cluster, categorical=categorical
    )
