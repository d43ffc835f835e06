"""The groups that a column of the table makes: its levels, or the quarters of a number or a date."""

from collections.abc import Hashable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from doselab.models.arrays import Floats, Ints, weighted_quantile
from doselab.models.data.preparation import Preparation
from doselab.models.data.sample import Sample
from doselab.models.data.validation.cells import Cells
from doselab.models.data.validation.codes import CodeReader
from doselab.models.data.validation.columns import TableColumns
from doselab.models.data.validation.covariates import is_category
from doselab.models.data.validation.dates import read_dates
from doselab.models.data.validation.labels import MISSING_LEVEL, encode
from doselab.models.data.validation.limits import MIN_ROWS
from doselab.models.data.validation.numerals import DecimalMarks, NumberReader
from doselab.models.errors import InputError

MOST_VALUES = 8  # a number with more is cut at its quartiles
MOST_GROUPS = 60
OTHER_LEVEL = "(other)"


class Grouping(NamedTuple):
    name: str
    labels: list[Hashable]
    codes: Ints  # for each row of the table: a position in `labels`, or −1


def group_rows(
    table: TableColumns, by: str, sample: Sample, prepare: Preparation, marks: DecimalMarks | None = None
) -> Grouping:
    """Levels with too few of the sample's rows for a curve are pooled, and left out if still too few."""
    if len(names := table.header.resolve([by])) > 1:
        raise InputError(f"Groups come from one column, and {by!r} names {len(names)}.")
    [name], roles = names, sample.roles
    if name in (roles.dose, roles.outcome, roles.follow_up):
        raise InputError(f"{name!r} cannot make groups: they must be settled before the dose is given.")
    codes, labels = _levels(table, name, sample, prepare, NumberReader([table.cells(name)], marks))
    sizes = np.bincount(codes[sample.positions], minlength=len(labels))
    large = np.flatnonzero(sizes >= MIN_ROWS)
    pooled = [OTHER_LEVEL] * int(sizes[sizes < MIN_ROWS].sum() >= MIN_ROWS)
    if not 2 <= len(large) + len(pooled) <= MOST_GROUPS:
        raise InputError(
            f"Groups need from 2 to {MOST_GROUPS} values that {MIN_ROWS} rows or more share. "
            f"Of the {np.count_nonzero(sizes):,} in {name!r}, {len(large):,} are so common."
        )
    renumbered = np.full(len(labels), len(large) if pooled else -1)
    renumbered[large] = np.arange(len(large))
    return Grouping(name, [*(labels[level] for level in large), *pooled], renumbered[codes])


def _levels(
    table: TableColumns, name: str, sample: Sample, prepare: Preparation, reader: NumberReader
) -> tuple[Ints, list[Hashable]]:
    cells = table.cells(name)
    declared = {
        column: codes for column, codes in prepare.missing_codes.items() if table.header.count([column])
    }
    numbers = CodeReader(reader, prepare.model_copy(update={"missing_codes": declared}), table.header)
    known = {coding.name: coding.codes for coding in sample.codings}
    cells = cells.without(known[name] if name in known else numbers.codes_among_labels(cells))
    if name not in sample.roles.categorical and cells.column.nunique() > MOST_VALUES:
        if (days := read_dates(cells, prepare.date_order)) is not None:
            return _quarters(np.floor(days), sample, are_days=True)
        if not is_category(cells, sample.roles):
            return _quarters(reader.read(cells), sample, are_days=False)
    return _as_given(cells)


def _as_given(cells: Cells) -> tuple[Ints, list[Hashable]]:
    """Each level goes by the table's own value, and a pandas category keeps its order."""
    codes, levels = encode(cells)
    firsts = cells.column.iloc[np.unique(codes, return_index=True)[1]]
    labels = [
        level if level == MISSING_LEVEL else value
        for level, value in zip(levels, firsts.tolist(), strict=True)
    ]
    if not isinstance(firsts.dtype, pd.CategoricalDtype):
        return codes, labels
    order = np.argsort(firsts.cat.codes.to_numpy(int) % (len(firsts.dtype.categories) + 1), kind="stable")
    return np.argsort(order)[codes], [labels[level] for level in order]


def _quarters(values: Floats, sample: Sample, are_days: bool) -> tuple[Ints, list[Hashable]]:
    own = values[sample.positions]
    if not (known := ~np.isnan(own)).any():
        return np.zeros(len(values), int), [MISSING_LEVEL]
    low, *cuts, high = weighted_quantile(own[known], [0.05, 0.25, 0.5, 0.75, 0.95], sample.weights[known])
    step = min(filter(None, np.diff([low, *cuts, high])), default=1)
    decimals = 0 if are_days else max(1 - int(np.floor(np.log10(step))), 0)
    cuts = np.unique(np.round(cuts, decimals)) + 0.0
    texts = [str(np.datetime64(int(cut), "D")) if are_days else f"{cut:.15g}" for cut in cuts]
    inner = (f"over {first} to {second}" for first, second in pairwise(texts))
    codes = np.where(np.isnan(values), len(cuts) + 1, np.searchsorted(cuts, values))
    return codes, [f"up to {texts[0]}", *inner, f"over {texts[-1]}", MISSING_LEVEL]
