"""Covariate columns as one matrix: numbers, categories, groups and time, with NaN in the gaps."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from doselab.models.arrays import Floats, Ints, weighted_quantile
from doselab.models.constants import ABSORBED_LEVELS
from doselab.models.data.anonymity import LEAST_ROWS
from doselab.models.data.groups import can_be_groups, is_id, varies_within
from doselab.models.data.preparation import Preparation
from doselab.models.data.roles import Roles
from doselab.models.data.sample import Sample
from doselab.models.data.validation.cells import Cells, listed
from doselab.models.data.validation.codes import CodeReader
from doselab.models.data.validation.coding import Coding, as_matrix
from doselab.models.data.validation.dates import Calendar, order_shown
from doselab.models.data.validation.labels import (
    MISSING_LEVEL,
    encode_category,
    encode_whole,
    near_duplicates,
)
from doselab.models.data.validation.numerals import is_numeric
from doselab.models.data.validation.rows import RowReader
from doselab.models.errors import InputError

MOST_POOLED = 0.2  # of the rows; with more in rare levels, pooling them would leave confounding
RARE_LEVEL = "(rare)"
_IF_CATEGORY = " If the column is a category, declare it categorical."


def is_category(cells: Cells, roles: Roles) -> bool:
    """Whether it holds labels, or else dates that are text."""
    typed = isinstance(cells.column.dtype, pd.CategoricalDtype)
    return cells.name not in roles.numeric and (
        cells.name in roles.categorical or typed or not is_numeric(cells)
    )


def _with_rare_pooled(coding: Coding, values: Floats, counts: Ints) -> tuple[Coding, Floats]:
    """Rare levels make one. If that is rare too, they join the commonest."""
    if not (is_rare := counts < LEAST_ROWS).any():
        return coding, values
    kept, rare = (list(compress(coding.levels or (), chosen)) for chosen in (~is_rare, is_rare))
    joined = len(kept) if counts[is_rare].sum() >= LEAST_ROWS else int(counts[~is_rare].argmax())
    places = np.append(np.where(is_rare, joined, np.cumsum(~is_rare) - 1), np.nan)
    levels = (*kept, *[RARE_LEVEL] * (joined == len(kept)))
    pooled = replace(coding, levels=levels, pooled=tuple((label, joined) for label in rare))
    return pooled, places[np.nan_to_num(values, nan=-1).astype(int)]


class CovariateReader:
    """Reads the fitted table's covariates, and says in `notes` what it took each for."""

    def __init__(self, roles: Roles, prepare: Preparation, numbers: CodeReader) -> None:
        self._roles, self._prepare, self._numbers = roles, prepare, numbers
        self.codings: list[Coding] = []
        self.values: list[Floats] = []
        self.groups: list[str] = []  # the integer columns taken for ids, that with most levels first
        self.notes: list[str] = []

    def read(self, rows: RowReader, dates: dict[str, Floats]) -> Sample:
        """`dates` holds the days of each column of dates, for all of the table's rows."""
        columns = [rows.table.cells(name) for name in self._roles.covariates]
        for cells in columns:
            days = dates[cells.name][rows.table.kept] if cells.name in dates else None
            self._add(*self._read_one(cells, days))
        for cells in map(rows.table.cells, self._roles.fixed_effects):
            codes, levels = encode_whole(cells, "A fixed effect")
            self._add(Coding(cells.name, levels, absorbed=True), codes.astype(float))
            columns.append(cells)
        sample = self._sample(rows)
        if self._prepare.detect_ids:
            self._find_groups(columns, sample)
        self._note_kinds()
        self._treat_gaps(columns, rows.weights)
        return sample if sample.codings == tuple(self.codings) else self._sample(rows)

    def _sample(self, rows: RowReader) -> Sample:
        matrix, columns = as_matrix(self.codings, self.values)
        named = self.codings[: len(self._roles.covariates)]
        return Sample(
            roles=replace(self._roles, categorical=tuple(each.name for each in named if each.levels)),
            dose=rows.dose,
            outcome=rows.outcome,
            covariates=matrix,
            columns=columns,
            weights=rows.weights / rows.weights.mean(),
            exposure=rows.exposure,
            follow_up=rows.follow_up,
            clusters=np.arange(len(matrix)),
            positions=rows.table.positions,
            wild_rows=rows.wild_rows,
            codings=tuple(self.codings),
        )

    def _add(self, coding: Coding, values: Floats) -> None:
        if np.isnan(values).all():
            raise InputError(f"The covariate {coding.name!r} has no values. Leave it out, or fill it in.")
        self.codings.append(coding)
        self.values.append(values)

    def _read_one(self, cells: Cells, days: Floats | None) -> tuple[Coding, Floats]:
        if days is not None:
            order = order_shown(cells, days) or self._prepare.date_order
            return Coding(cells.name, calendar=Calendar.of(days), date_order=order), days
        if is_category(cells, self._roles):
            return self._as_category(cells, self._numbers.codes_among_labels(cells))
        values = self._numbers.read(cells, _IF_CATEGORY)
        return Coding(cells.name, codes=self._numbers.codes[cells.name]), values

    def _as_category(self, cells: Cells, missing: tuple[float, ...]) -> tuple[Coding, Floats]:
        codes, levels = encode_category(cells.without(missing))
        self.notes += near_duplicates(cells.name, levels)
        values = codes.astype(float)
        if levels[-1] == MISSING_LEVEL:
            levels = levels[:-1]
            values[codes == len(levels)] = np.nan
        counts = np.bincount(codes)[: len(levels)]
        if len(levels) < ABSORBED_LEVELS and counts[counts < LEAST_ROWS].sum() <= MOST_POOLED * counts.sum():
            return _with_rare_pooled(Coding(cells.name, levels, codes=missing), values, counts)
        # A row of no known level shares one with no other. No cell is read as an empty label.
        gaps = np.flatnonzero(np.isnan(values))
        values[gaps] = len(levels) + np.arange(len(gaps))
        return Coding(cells.name, levels + ("",) * len(gaps), codes=missing, absorbed=True), values

    def _find_groups(self, columns: Sequence[Cells], sample: Sample) -> None:
        places, known, cluster = [each.name for each in sample.columns], sample.observed, self._roles.cluster

        def names_groups(name: str, values: Floats) -> bool:
            if name == cluster:
                return can_be_groups(values[known], sample.dose[known])
            return is_id(sample, places.index(name))

        ids = [
            at
            for at, (coding, values) in enumerate(zip(self.codings, self.values, strict=True))
            if not (coding.levels or coding.calendar or coding.name in self._roles.numeric)
            and names_groups(coding.name, values)
        ]
        for at in sorted(ids, key=lambda at: (columns[at].name != cluster, -len(np.unique(self.values[at])))):
            # A store's size explains as much as the store does, and stays an amount beside it.
            categories = (
                each for each, coding in zip(self.values, self.codings, strict=True) if coding.levels
            )
            if all(varies_within(np.nan_to_num(self.values[at]), other) for other in categories):
                self.codings[at], self.values[at] = self._as_category(columns[at], self.codings[at].codes)
                self.groups.append(columns[at].name)

    def _note_kinds(self) -> None:
        def sizes(names: Collection[str]) -> str:
            return listed(
                [f"{c.name!r} ({len(c.levels)})" for c in self.codings if c.levels and c.name in names]
            )

        if found := sizes(
            {c.name for c in self.codings}
            - {*self._roles.categorical, *self._roles.fixed_effects, *self.groups}
        ):
            self.notes.insert(0, f"Read as categories, with their numbers of levels: {found}.")
        if pooled := [f"{c.name!r} ({len(c.pooled)})" for c in self.codings if c.pooled]:
            self.notes.append(f"Levels of fewer than {LEAST_ROWS} rows were pooled: {listed(pooled)}.")
        if self.groups:
            self.notes.append(
                f"Read as ids of groups, each with a level of its own: {sizes(self.groups)}. "
                "Declare a column `numeric` if it is an amount."
            )
        if dates := [f"{c.name!r} ({c.calendar})" for c in self.codings if c.calendar]:
            self.notes.append(
                f"Read as time: {listed(dates)}. Declare it categorical for a level for each date."
            )

    def _treat_gaps(self, columns: Sequence[Cells], weights: Floats) -> None:
        gaps, imputed = [], self._prepare.missing_covariates == "impute"
        for at, (cells, coding, values) in enumerate(zip(columns, self.codings, self.values, strict=True)):
            if (missing := np.isnan(values)).any():
                gaps.append(f"{cells.name!r} in {cells.rows_at(np.flatnonzero(missing))}")
            if imputed:
                continue
            if coding.levels is None:
                median = weighted_quantile(values[~missing], 0.5, weights[~missing])
                self.codings[at] = replace(coding, median=median, has_indicator=bool(missing.any()))
            elif missing.any():
                self.codings[at] = replace(coding, levels=(*coding.levels, MISSING_LEVEL))
                values[missing] = len(coding.levels)
        if gaps:
            treatment = (
                "They are taken to be missing at random, and imputed from the rest of their rows."
                if imputed
                else "A number gets the median and an indicator column, a category a level of its own."
            )
            self.notes.append(f"Missing covariates: {listed(gaps)}. {treatment}")
