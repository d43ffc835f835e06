"""The one step from a user's table to a `Sample`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from doselab.models.errors import unknown
from doselab.models.sample import Covariate, Roles, Sample


def validate(
    frame: pd.DataFrame,
    *,
    dose: str,
    outcome: str | None,
    covariates: Sequence[str],
    weights: str | None = None,
    cluster: str | None = None,
    categorical: Sequence[str] | None = None,
) -> Sample:
    for name in filter(None, [dose, outcome, weights, cluster, *covariates]):
        if name not in frame:
            raise unknown("column", name, map(str, frame.columns))
    kept = frame.dropna(subset=[dose] if outcome is None else [dose, outcome])
    values, columns = [], []
    for name in covariates:
        if name in (categorical or ()) or not pd.api.types.is_numeric_dtype(kept[name]):
            codes, levels = pd.factorize(kept[name], sort=True, use_na_sentinel=False)
            values.append(codes)
            columns.append(Covariate(name, tuple(map(str, levels))))
        else:
            values.append(kept[name].astype(float).fillna(kept[name].median()))
            columns.append(Covariate(name))
    sample = Sample.from_arrays(
        np.array(values, float).T,
        kept[dose].to_numpy(float),
        None if outcome is None else kept[outcome].to_numpy(float),
        weights=None if weights is None else kept[weights].to_numpy(float),
        clusters=None if cluster is None else pd.factorize(kept[cluster])[0],
    )
    roles = Roles(
        dose=dose,
        outcome=outcome,
        covariates=tuple(covariates),
        categorical=tuple(column.name for column in columns if column.levels),
        weights=weights,
        cluster=cluster,
    )
    return replace(sample, roles=roles, columns=tuple(columns), dropped_rows=len(frame) - len(kept))


def validate_population(frame: pd.DataFrame, like: Sample) -> Sample:
    values = [
        frame[c.name] if c.levels is None else pd.Index(c.levels).get_indexer(frame[c.name].astype(str))
        for c in like.columns
    ]
    rows = Sample.from_arrays(np.array(values, float).T, np.full(len(frame), np.nan))
    return replace(rows, roles=like.roles, columns=like.columns, atoms=like.atoms)
