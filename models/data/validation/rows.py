"""Which rows take part: their weights, doses and outcomes, and what is set aside."""

import numpy as np

from doselab.models.arrays import Floats, Mask, effective_size
from doselab.models.data.preparation import Preparation
from doselab.models.data.roles import Roles
from doselab.models.data.sample import WildRow
from doselab.models.data.validation.cells import Cells, counted
from doselab.models.data.validation.checks import check_rows, refuse_total
from doselab.models.data.validation.codes import CodeReader
from doselab.models.data.validation.columns import TableColumns
from doselab.models.data.validation.events import check_counts, check_horizons, check_times
from doselab.models.data.validation.limits import MIN_CLUSTERS
from doselab.models.data.validation.outliers import wild

NEGLIGIBLE_RATIO = 1e-3  # of a weight to that of the rows that count
NEGLIGIBLE_ERRORS = 0.02  # how far all such rows together could move a mean, in its standard errors


class RowReader:
    """Narrows `table` step by step, and keeps its arrays in line with it. They are as in a `Sample`."""

    dose: Floats
    outcome: Floats
    weights: Floats
    exposure: Floats | None = None
    follow_up: Floats | None = None

    def __init__(self, table: TableColumns, roles: Roles, prepare: Preparation, numbers: CodeReader) -> None:
        self.table, self._roles, self._prepare, self._given = table, roles, prepare, table.rows
        self.notes: list[str] = []
        self.wild_rows: tuple[WildRow, ...] = ()
        self.dose, self.outcome, self.weights = np.zeros((3, table.rows))
        self._drop_unusable()
        self.weights = read_weights(self.table, roles.weights, numbers)
        self._drop(negligible(self.weights), "of zero weight, or next to none")
        self.dose = _as_typed(numbers.read(self.table.cells(roles.dose)), self.table.cells(roles.dose))
        self.outcome = self._read_outcome(numbers)
        if roles.follow_up:
            self._read_follow_up(numbers)
        check_rows(int(self._observed.sum()), self._given)
        for name, values in ((roles.dose, self.dose), (roles.outcome, self.outcome)):
            refuse_total(name, values[~np.isnan(values)])
        if roles.exposure:
            self._read_exposure(numbers)
        self._note_unobserved()
        if prepare.wild_values == "set_aside":
            self._set_aside_wild_values()
        if prepare.missing_outcomes == "drop":
            self._drop(~self._observed, "without a dose or an outcome")
        if self.follow_up is not None:
            known = self._observed
            check_horizons(str(roles.follow_up), self.outcome[known], self.follow_up[known], roles.horizon)
            self.outcome *= ~(self.follow_up > roles.horizon[-1])

    @property
    def _observed(self) -> Mask:
        return np.asarray(~np.isnan(self.dose if self._roles.outcome is None else self.dose + self.outcome))

    def _drop(self, rows: Mask, why: str = "") -> None:
        if rows.any():
            self.notes += [f"Dropped {counted(int(rows.sum()), 'row')} {why}."] * bool(why)
            self.table = self.table.take(np.flatnonzero(~rows))
            for name in ("dose", "outcome", "weights", "exposure", "follow_up"):
                if (values := getattr(self, name)) is not None:
                    setattr(self, name, values[~rows])
        check_rows(self.table.rows, self._given)

    def _drop_unusable(self) -> None:
        """A row without a dose or an outcome still counts, unless it cannot say whom it stands for."""
        roles = self._roles

        def missing(*names: str | None) -> Mask:
            return np.array([self.table.cells(name).missing for name in names if name is not None])

        if (unusable := missing(roles.dose, roles.outcome).any(axis=0)).any():
            if self._prepare.missing_outcomes == "keep":
                cluster = None if roles.cluster == roles.dose else roles.cluster
                unplaced = missing(roles.weights, cluster, *roles.fixed_effects).any(axis=0)
                unusable &= unplaced | missing(*roles.covariates, *roles.fixed_effects).all(axis=0)
            self._drop(np.asarray(unusable), "without a dose or an outcome")

    def _read_outcome(self, numbers: CodeReader) -> Floats:
        if self._roles.outcome is None:
            return np.full(self.table.rows, np.nan)
        cells = self.table.cells(self._roles.outcome)
        two_words = np.isnan(cells.numbers).all() and cells.text.head(1000).nunique() <= 2
        return numbers.read(
            cells, " Code a two-valued outcome as 0 and 1, or no and yes." * int(two_words)
        ).copy()

    def _read_exposure(self, numbers: CodeReader) -> None:
        cells = self.table.cells(str(self._roles.exposure))
        self.exposure = numbers.read(cells)
        self.notes += check_counts(
            self.table.cells(self._roles.outcome or cells.name), self.outcome, cells, self.exposure
        )
        self._drop(~(self.exposure > 0), f"whose {cells.name!r} is zero or missing")
        self.outcome, self.weights = self.outcome / self.exposure, self.weights * self.exposure

    def _read_follow_up(self, numbers: CodeReader) -> None:
        cells = self.table.cells(str(self._roles.follow_up))
        self.follow_up = numbers.read(cells)
        check_times(self.table.cells(str(self._roles.outcome)), self.outcome, cells, self.follow_up)
        if (gaps := np.isnan(self.follow_up) & ~np.isnan(self.outcome)).any():
            self.notes.append(f"{cells.name!r} is missing in {self._rows(cells.name, gaps)}.")
            self.outcome[gaps] = np.nan

    def _note_unobserved(self) -> None:
        gaps = [
            f"{name!r} is missing in {self._rows(name, np.isnan(values))}."
            for name, values in ((self._roles.dose, self.dose), (self._roles.outcome, self.outcome))
            if name is not None and np.isnan(values).any()
        ]
        if gaps and self._prepare.missing_outcomes == "keep":
            gaps.append("Those rows stay in the population, and the curve is corrected for who was observed.")
            self.notes.append(" ".join(gaps))

    def _set_aside_wild_values(self) -> None:
        remedy = "Correct it, or give --prepare wild_values=keep."
        if (rows := wild(self.dose)).any():
            name, self.dose[rows] = self._roles.dose, np.nan
            self.notes.append(
                f"{name!r} is wild in {self._rows(name, rows)}, and was read as missing. {remedy}"
            )
        if self._roles.outcome and (rows := wild(self._comparable_outcomes())).any():
            shares = self.weights[rows] / self.weights.sum()
            fields = self.dose[rows], self.outcome[rows], shares, self.table.positions[rows]
            self.wild_rows = tuple(map(WildRow, *(each.tolist() for each in fields)))
            self.notes.append(
                f"{self._roles.outcome!r} is wild in {self._rows(self._roles.outcome, rows)}. That counts "
                f"in the curve's level and its intervals, and not in its shape. {remedy}"
            )
            self._drop(rows)

    def _comparable_outcomes(self) -> Floats:
        """One event in a tiny exposure is a huge rate, many in a large one a huge count: neither is wild."""
        outcome = np.where(self._observed, self.outcome, np.nan)
        if self.exposure is None:
            return outcome
        rate = np.average(outcome[self._observed], weights=self.weights[self._observed])
        return np.asarray(outcome * self.exposure / (1 + rate * self.exposure))

    def _rows(self, name: str, marked: Mask) -> str:
        return self.table.cells(name).rows_at(np.flatnonzero(marked))


def read_weights(table: TableColumns, name: str | None, numbers: CodeReader) -> Floats:
    if name is None:
        return np.ones(table.rows)
    cells = table.cells(name)
    weights = numbers.read(cells)
    cells.refuse(
        np.isnan(weights),
        "A weight cannot be missing, or a code for missing. Fill it in, or write 0 to leave the row out.",
    )
    cells.refuse(
        weights < 0, "A sampling weight cannot be negative. Correct it, or write 0 to leave the row out."
    )
    return weights


def negligible(weights: Floats) -> Mask:
    """Rows that could change no answer, though they would count as rows in folds, grids and tests."""
    # Where a few rows hold all the weight, they are the fault, and are refused by name.
    if not weights.any() or np.ptp(weights) == 0 or effective_size(weights / weights.max()) < MIN_CLUSTERS:
        return np.asarray(weights == 0)
    weights = weights / weights.max()
    typical, size = weights @ weights / weights.sum(), effective_size(weights)
    light = np.sort(weights[weights < NEGLIGIBLE_RATIO * typical])
    kept = light[np.cumsum(light) > NEGLIGIBLE_ERRORS * weights.sum() / np.sqrt(size)]
    return np.asarray(weights < kept.min(initial=NEGLIGIBLE_RATIO * typical))


def _as_typed(doses: Floats, cells: Cells) -> Floats:
    """Doses stored in single precision as they were typed, so that an atom at 0.1 is found there."""
    if not str(cells.column.dtype).lower().startswith(("float32", "float[")):
        return doses.copy()
    distinct, position = np.unique(doses.astype(np.float32), return_inverse=True)
    return distinct.astype(str).astype(float)[position]
