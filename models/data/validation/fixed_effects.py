"""Which categories are absorbed, and whether their levels leave any variation in the dose."""

from dataclasses import replace

import numpy as np

from doselab.models.arrays import Ints
from doselab.models.constants import SEARCHED_ROWS
from doselab.models.data.sample import Sample
from doselab.models.data.validation.columns import TableColumns
from doselab.models.data.validation.limits import MAX_COLUMNS, MIN_CLUSTERS
from doselab.models.errors import CellError, InputError
from doselab.models.panels.absorber import Absorber
from doselab.models.panels.usual_doses import panel_of, within_slopes


def with_cluster_absorbed(sample: Sample) -> Sample:
    """A category that is also the cluster names units, however few they are."""
    name = sample.roles.cluster
    if name not in sample.roles.categorical:
        return sample
    return replace(
        sample,
        columns=tuple(replace(each, absorbed=each.absorbed or each.name == name) for each in sample.columns),
        codings=tuple(replace(each, absorbed=each.absorbed or each.name == name) for each in sample.codings),
    )


def check_panel(sample: Sample, table: TableColumns) -> None:
    """`table` holds the rows of `sample`."""
    if not (panel := panel_of(sample)):
        return
    rows, names = (
        replace(sample, panel=panel).observed_rows(),
        [sample.columns[at].name for at in panel.places],
    )
    assert rows.panel
    if (others := int(np.sort(np.diff(panel.starts) - 1)[:-1].sum())) > MAX_COLUMNS:
        raise InputError(
            f"Beside the largest, {_quoted(names)} have {others:,} levels, and the limit is {MAX_COLUMNS:,}. "
            "Use coarser ones, such as weeks for days."
        )
    for name, levels in zip(names, rows.panel.levels, strict=True):
        if name in sample.roles.fixed_effects:
            _refuse_constant_doses(rows, levels, name, table.take(np.flatnonzero(sample.observed)))
    if sample.roles.fixed_effects and _is_determined(
        rows.take(rows.some_rows(SEARCHED_ROWS, np.random.default_rng(0)))
    ):
        raise InputError(
            f"The levels of {_quoted(names)}{' and the covariates' * bool(sample.roles.covariates)} "
            f"determine {sample.roles.dose!r} exactly, as a person and a year determine an age. Its effect "
            "cannot be told from theirs. Leave out what restates the dose."
        )


def _refuse_constant_doses(rows: Sample, levels: Ints, name: str, table: TableColumns) -> None:
    one_dose = np.zeros(levels.max() + 1)
    one_dose[levels] = rows.dose
    varying = np.bincount(levels, rows.dose != one_dose[levels]) > 0
    if varying.sum() < min(MIN_CLUSTERS, np.count_nonzero(np.bincount(levels)) / 2):
        extent = f"varies within only {varying.sum()}" if varying.any() else "never varies within any"
        raise CellError(
            table.cells(rows.roles.dose).at(int(np.argmin(varying[levels]))),
            f", as in every row with its {name!r}. The dose {extent} of the levels of {name!r}, so their "
            f"fixed effects leave nothing to compare. Make {name!r} the cluster, and not a fixed effect.",
        )


def _is_determined(rows: Sample) -> bool:
    rows = rows.roughly_filled()
    assert rows.panel
    absorber = Absorber(rows.panel, np.ones(len(rows)))
    if len(rows) <= absorber.freedom + rows.design.shape[1] + 1:  # any dose would fit
        return False
    left = absorber.within(rows.dose - rows.design @ within_slopes(rows, rows.dose, 1e-9), centred=False)
    return bool(left.std() < 1e-6 * rows.dose.std())


def _quoted(names: list[str]) -> str:
    return " and ".join(map(repr, names))
