"""Covariate columns as one matrix with nothing missing."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from doselab.models.arrays import Floats, weighted_quantile
from doselab.models.data.sample import Covariate, Sample
from doselab.models.data.validation.cells import Cells, listed
from doselab.models.data.validation.labels import MISSING_LEVEL, encode, encode_category, near_duplicates
from doselab.models.data.validation.limits import check_size
from doselab.models.data.validation.numerals import NumberReader, is_numeric
from doselab.models.errors import InputError

_IF_CATEGORY = " If the column is a category, declare it categorical."


def find_categories(columns: Sequence[Cells], declared: Collection[str]) -> tuple[str, ...]:
    return tuple(
        cells.name
        for cells in columns
        if cells.name in declared
        or isinstance(cells.column.dtype, pd.CategoricalDtype)
        or not is_numeric(cells)
    )


def encode_covariates(
    columns: Sequence[Cells], categories: Collection[str], weights: Floats, reader: NumberReader
) -> tuple[Floats, tuple[Covariate, ...], list[str]]:
    """The matrix, its columns and notes. The indicators of missing numbers follow the named covariates."""
    encoded: list[tuple[Covariate, Floats]] = []
    indicators: list[tuple[Covariate, Floats]] = []
    gaps, notes = [], []
    for cells in columns:
        if cells.missing.all():
            raise InputError(f"The covariate {cells.name!r} has no values. Leave it out, or fill it in.")
        if cells.name in categories:
            codes, levels = encode_category(cells)
            encoded.append((Covariate(cells.name, levels), codes.astype(float)))
            missing = codes == (len(levels) - 1 if levels[-1] == MISSING_LEVEL else -1)
            notes += near_duplicates(cells.name, levels)
        else:
            values = reader.read(cells, _IF_CATEGORY)
            missing = np.isnan(values)
            if missing.any():
                values = np.where(
                    missing, weighted_quantile(values[~missing], 0.5, weights[~missing]), values
                )
                indicators.append((Covariate(_indicator(cells.name)), missing.astype(float)))
            encoded.append((Covariate(cells.name), values))
        if missing.any():
            gaps.append(f"{cells.name!r} in {cells.rows_at(np.flatnonzero(missing))}")
    if gaps:
        notes.append(
            f"Missing covariates: {listed(gaps)}. The rows were kept: a number gets the median and an "
            "indicator column, a category a level of its own."
        )
    described, arrays = zip(*encoded, *indicators, strict=True)
    width = sum(column.width for column in described)
    check_size(len(weights), width, " (with one for each level of a category)")
    return np.column_stack(arrays), described, notes


def encode_like(columns: Sequence[Cells], like: Sample, reader: NumberReader) -> Floats:
    """Other rows under the levels, medians and indicators of `like`."""
    matrix = np.zeros((len(columns[0].numbers), len(like.columns)))
    indicators = {column.name: at for at, column in enumerate(like.columns) if at >= len(columns)}
    for at, (cells, column) in enumerate(zip(columns, like.columns, strict=False)):
        if column.levels is not None:
            codes, levels = encode(cells)
            matrix[:, at] = pd.Index(column.levels).get_indexer(levels)[codes]
            cells.refuse(
                matrix[:, at] < 0, "The fitted rows lack that level. Merge it with one, or drop its rows."
            )
            continue
        values = reader.read(cells)
        matrix[:, at] = values
        if np.isnan(values).any():
            # Filling with the median leaves the median where it was.
            matrix[np.isnan(values), at] = weighted_quantile(like.covariates[:, at], 0.5, like.weights)
            if _indicator(column.name) in indicators:
                matrix[:, indicators[_indicator(column.name)]] = np.isnan(values)
    return matrix


def _indicator(name: str) -> str:
    return f"{name} {MISSING_LEVEL}"
