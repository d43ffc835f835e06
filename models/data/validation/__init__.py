"""The one step from a user's table to a `Sample`, for files and frames alike."""

from dataclasses import replace

import numpy as np
import pandas as pd

from doselab.models.arrays import Floats, Ints
from doselab.models.data.groups import MIN_GROUPS, dose_shares_residuals, varies_within
from doselab.models.data.preparation import AS_GIVEN, Preparation
from doselab.models.data.roles import Roles
from doselab.models.data.sample import Sample
from doselab.models.data.validation.checks import cautions, check_sample
from doselab.models.data.validation.codes import CodeReader
from doselab.models.data.validation.coding import read_like
from doselab.models.data.validation.columns import TableColumns
from doselab.models.data.validation.covariates import CovariateReader, is_category
from doselab.models.data.validation.dates import read_dates
from doselab.models.data.validation.fixed_effects import check_panel, with_cluster_absorbed
from doselab.models.data.validation.labels import encode_whole
from doselab.models.data.validation.limits import check_size
from doselab.models.data.validation.names import resolve_roles
from doselab.models.data.validation.numerals import DecimalMarks, NumberReader
from doselab.models.data.validation.rows import RowReader, read_weights
from doselab.models.errors import InputError


def validate(
    frame: pd.DataFrame, given: Roles, prepare: Preparation | None = None, marks: DecimalMarks | None = None
) -> Sample:
    """The named columns as a sample, or an `InputError` that says what to mend. `frame` is left as it is."""
    table, prepare = TableColumns(frame), prepare or Preparation()
    roles = resolve_roles(table.header, given)
    check_size(len(frame), len(roles.covariates))
    undeclared = [name for name in roles.covariates if name not in (*roles.categorical, *roles.numeric)]
    dates = {
        name: days
        for name in undeclared
        if (days := read_dates(table.cells(name), prepare.date_order)) is not None
    }
    amounts = [
        name for name in roles.covariates if name not in dates and not is_category(table.cells(name), roles)
    ]
    reader = NumberReader(map(table.cells, [*roles.columns("numbers"), *amounts]), marks)
    numbers = CodeReader(reader, prepare, table.header)

    rows, covariates = RowReader(table, roles, prepare, numbers), CovariateReader(roles, prepare, numbers)
    sample = covariates.read(rows, dates)
    selections = table.header.selections([*given.columns("either", "labels")])
    notes = (*selections, *rows.notes, *reader.notes, *numbers.notes, *covariates.notes)
    sample = replace(sample, dropped_rows=len(frame) - len(sample) - len(sample.wild_rows), notes=notes)
    if roles.cluster not in (None, roles.dose):
        sample = replace(sample, clusters=_declared_clusters(rows.table, sample))
    elif roles.cluster:
        sample = replace(sample, clusters=_codes(sample.dose))
    check_panel(sample, rows.table)
    check_sample(sample.observed_rows())
    if roles.cluster is None and prepare.detect_clusters:
        sample = _with_detected_clusters(sample, covariates)
    sample = _with_fold_units(with_cluster_absorbed(sample))
    return replace(sample, notes=(*sample.notes, *cautions(sample.observed_rows())))


def validate_population(frame: pd.DataFrame, like: Sample) -> Sample:
    """Covariate rows to average a curve over, encoded as `like`. Its weights and exposure count."""
    table, roles = TableColumns(frame), like.roles
    check_size(table.rows, len(like.columns))
    amounts = [coding.name for coding in like.codings if not (coding.levels or coding.calendar)]
    sizes = table.header.resolve(
        [name for name in (roles.weights, roles.exposure) if name and table.header.count([name])]
    )
    reader = NumberReader(map(table.cells, (*sizes, *table.header.resolve(amounts))))
    numbers, weights = CodeReader(reader, AS_GIVEN, table.header), np.ones(table.rows)
    for name in sizes:
        weights *= read_weights(table, name, numbers)
    if not weights.any():
        raise InputError("The population has no rows to average over.")
    absent = np.full(table.rows, np.nan)
    population = Sample(
        roles=roles,
        dose=absent,
        outcome=absent,
        covariates=read_like(table, like.codings),
        columns=like.columns,
        weights=weights,
        clusters=np.arange(table.rows),
        atoms=like.atoms,
    )
    return population.take(weights > 0)


def _declared_clusters(table: TableColumns, sample: Sample) -> Ints:
    name = str(sample.roles.cluster)
    if name in sample.roles.fixed_effects:  # reading very many labels again would take long
        return sample.covariates[:, [each.name for each in sample.columns].index(name)].astype(int)
    return encode_whole(table.cells(name), "A cluster")[0]


def _with_detected_clusters(sample: Sample, covariates: CovariateReader) -> Sample:
    """The cluster becomes a role, so that the run records it and its config repeats it."""
    ids = {coding.name: values for coding, values in zip(covariates.codings, covariates.values, strict=True)}
    whole = [name for name in covariates.groups if not np.isnan(ids[name]).any()]
    if sample.roles.outcome and dose_shares_residuals(sample.observed_rows()):
        name, values = sample.roles.dose, sample.dose
        why = f"Rows with the same {name!r} are more alike than chance allows, as if it was set by group."
    elif whole and len(np.unique(ids[whole[0]][sample.observed])) >= MIN_GROUPS:
        name, values, why = whole[0], ids[whole[0]], "Rows of one group are not independent."
    else:
        return sample
    note = (
        f"{why} The {len(np.unique(values[sample.observed])):,} values of {name!r} are the clusters. "
        "Name the real cluster if there is one, or give --prepare detect_clusters=false."
    )
    return replace(
        sample,
        roles=replace(sample.roles, cluster=name),
        clusters=_codes(values),
        notes=(*sample.notes, note),
    )


def _codes(values: Floats) -> Ints:
    """A missing value is a cluster of its own."""
    return np.unique(values, return_inverse=True, equal_nan=False)[1]


def _with_fold_units(sample: Sample) -> Sample:
    """The clusters, unless a covariate's indicators name them, or a panel has units and no cluster."""
    absorbed = np.array([column.absorbed for column in sample.columns], bool)
    if not sample.roles.cluster:
        units = max(sample.covariates.T[absorbed], key=np.max, default=None)
        return sample if units is None else replace(sample, units=units.astype(int))
    for values in sample.covariates.T[sample.categorical & ~absorbed]:
        known = ~np.isnan(values)
        if not absorbed.any() and not varies_within(sample.clusters[known].astype(float), values[known]):
            return replace(sample, units=np.arange(len(sample)))
    return sample
