"""The validated data that every stage reads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from doselab.models.arrays import Floats, Ints, Mask, row_blocks, weighted_sd
from doselab.models.data.anonymity import pooled_values
from doselab.models.data.panel import Panel
from doselab.models.data.roles import Roles

if TYPE_CHECKING:
    from doselab.models.data.validation.coding import Coding

FEW_DOSES = 20
_OPTIONAL_ARRAYS = ("units", "positions", "exposure", "follow_up", "precision")


@dataclass(frozen=True)
class Covariate:
    """One column of `Sample.covariates`. A category holds positions in `levels`."""

    name: str
    levels: tuple[str, ...] | None = None
    absorbed: bool = False  # its levels are fixed effects, and take no indicators

    @property
    def width(self) -> int:
        """How many columns of `Sample.design` it takes."""
        return 1 if self.levels is None else 0 if self.absorbed else len(self.levels) - 1


class WildRow(NamedTuple):
    """A row whose outcome dwarfs all the others."""

    dose: float
    outcome: float
    share: float  # of the total weight
    position: int  # in the table


class Encoding:
    """Writes numbers as they are, and a category as `width` indicators, from its second level on."""

    def __init__(self, widths: Sequence[int], categorical: Mask) -> None:
        self.width, self._parts = 0, list[tuple[slice, slice, Ints | None]]()
        # Neighbouring numbers are copied together, which is many times faster than column by column.
        for key, run in groupby(range(len(widths)), lambda at: at if categorical[at] else None):
            first, *others = run
            width = widths[first] + len(others)
            source, target = slice(first, first + 1 + len(others)), slice(self.width, self.width + width)
            self._parts.append((source, target, None if key is None else np.arange(1, 1 + width)))
            self.width += width

    def write(self, covariates: Floats, out: Floats) -> None:
        for source, target, codes in self._parts:
            out[:, target] = covariates[:, source] if codes is None else covariates[:, source] == codes


@dataclass(frozen=True, eq=False, kw_only=True)
class Sample:
    """Rows as arrays, with NaN for what is missing. Densities and estimators get `observed_rows`, imputed."""

    roles: Roles
    dose: Floats  # (rows,)
    outcome: Floats  # (rows,): with an exposure, events over it
    covariates: Floats  # (rows, columns)
    columns: tuple[Covariate, ...]
    weights: Floats  # (rows,): positive, with mean 1. They include any exposure
    clusters: Ints  # (rows,): codes from 0; each row has its own when no cluster is declared
    atoms: tuple[float, ...] = ()
    units: Ints | None = None  # (rows,): what folds keep whole, where that is not the clusters
    positions: Ints | None = None  # (rows,): in the table that was validated
    exposure: Floats | None = None  # (rows,)
    follow_up: Floats | None = None  # (rows,): with it, `outcome` is whether the event came by the horizon
    precision: Floats | None = None  # (rows,): what censoring leaves of a row's information, once allowed for
    panel: Panel | None = None  # once the absorbed columns hold their levels' usual doses
    wild_rows: tuple[WildRow, ...] = ()  # set aside, and not among the rows
    codings: tuple["Coding", ...] = ()  # how each named covariate was read, for other tables
    dropped_rows: int = 0
    notes: tuple[str, ...] = ()  # what the user should know about how the table was read

    @classmethod
    def from_arrays(
        cls,
        covariates: Floats,
        dose: Floats,
        outcome: Floats | None = None,
        *,
        weights: Floats | None = None,
        clusters: Ints | None = None,
    ) -> Self:
        """Clean numeric arrays, as a simulation makes them. Users' data go through `validate`."""
        rows, names = len(dose), tuple(f"x{j + 1}" for j in range(covariates.shape[1]))
        roles = Roles(
            dose="dose",
            outcome=None if outcome is None else "outcome",
            covariates=names,
            weights=None if weights is None else "weight",
            cluster=None if clusters is None else "cluster",
        )
        return cls(
            roles=roles,
            dose=np.asarray(dose, float),
            outcome=np.full(rows, np.nan) if outcome is None else np.asarray(outcome, float),
            covariates=np.asarray(covariates, float),
            columns=tuple(map(Covariate, names)),
            weights=np.ones(rows) if weights is None else weights / weights.mean(),
            clusters=np.arange(rows) if clusters is None else np.unique(clusters, return_inverse=True)[1],
        )

    def __len__(self) -> int:
        return len(self.dose)

    def take(self, rows: Ints | Mask | slice, multipliers: Floats | float = 1.0) -> Self:
        """Those rows, with their weights times `multipliers`. Levels, atoms and cluster codes stay."""
        if isinstance(rows, np.ndarray) and rows.dtype == bool:
            rows = np.flatnonzero(rows)  # found once, and not again for each array
        weights = self.weights[rows] * multipliers
        optional = {name: getattr(self, name) for name in _OPTIONAL_ARRAYS}
        return replace(
            self,
            dose=self.dose[rows],
            outcome=self.outcome[rows],
            covariates=self.covariates[rows] if isinstance(rows, slice) else self.covariates.take(rows, 0),
            weights=weights / weights.mean() if len(weights) else weights,
            clusters=self.clusters[rows],
            panel=self.panel and self.panel.take(rows),
            **{name: values[rows] for name, values in optional.items() if values is not None},
        )

    def observed_rows(self) -> Self:
        return self if self.observed.all() else self.take(self.observed)

    def filled_with(self, values: Floats) -> Self:
        """With `values` in the gaps of the covariates, row by row."""
        if not self.has_gaps:
            return self
        covariates = self.covariates.copy()
        covariates[np.isnan(covariates)] = values
        return replace(self, covariates=covariates)

    def roughly_filled(self) -> Self:
        """With each column's median in its gaps: good enough to screen a table, and not to adjust."""
        if not self.has_gaps:
            return self
        medians = np.nan_to_num(np.nanquantile(self.covariates, 0.5, axis=0, method="lower"))
        return self.filled_with(medians[np.isnan(self.covariates).nonzero()[1]])

    def without_covariates(self) -> Self:
        return replace(self, covariates=self.covariates[:, :0], columns=())

    def at_most(self, rows: int, seed: int) -> Self:
        """This sample, or a random `rows` of it."""
        if len(self) <= rows:
            return self
        return self.take(np.sort(np.random.default_rng(seed).choice(len(self), rows, replace=False)))

    def some_rows(self, count: int, rng: np.random.Generator) -> Ints:
        """At random, and in order. A panel's rows come with others of their unit, to be compared with."""
        if self.panel and count < len(self):
            return self.panel.some_rows(count, rng)
        return np.sort(rng.permutation(len(self))[:count])

    @cached_property
    def sampling_weights(self) -> Floats:
        """The weights without the exposure, which adds information where they do not."""
        if self.exposure is None:
            return self.weights
        weights = self.weights / self.exposure
        return np.asarray((weights / weights.mean()).astype(np.float32), float)  # equal ones stay equal

    @property
    def is_plain(self) -> bool:
        """Whether it is no rate, no time to an event and no panel."""
        return self.exposure is None and self.follow_up is None and self.panel is None

    @property
    def coded_covariates(self) -> Floats:
        """As the table was read, with a panel's codes in place of its usual doses."""
        return self.panel.with_codes(self.covariates) if self.panel else self.covariates

    @cached_property
    def design(self) -> Floats:
        """(rows, width): the covariates, with an indicator for each level of a category but its first."""
        if not self.categorical.any():
            return self.covariates
        encoding = Encoding([column.width for column in self.columns], self.categorical)
        design = np.empty((len(self), encoding.width))
        for rows in row_blocks(*design.shape):
            encoding.write(self.covariates[rows], design[rows])
        return design

    @cached_property
    def categorical(self) -> Mask:
        """Which columns of `covariates` are categories."""
        return np.array([column.levels is not None for column in self.columns], bool)

    @cached_property
    def observed(self) -> Mask:
        """Which rows have a dose, and an outcome if one is named."""
        return np.asarray(~np.isnan(self.dose if self.roles.outcome is None else self.dose + self.outcome))

    @cached_property
    def has_gaps(self) -> bool:
        return bool(np.isnan(self.covariates.sum()))

    @property
    def fold_units(self) -> Ints:
        """The clusters, unless a covariate names them: no model can predict a level that it never saw."""
        return self.clusters if self.units is None else self.units

    @cached_property
    def unit_count(self) -> int:
        return int(np.count_nonzero(np.bincount(self.fold_units)))

    @cached_property
    def on_atom(self) -> Mask:
        return np.isin(self.dose, self.atoms)

    @cached_property
    def pooled_dose(self) -> Floats:
        """For figures that are stored: none is the dose of fewer than 5 rows."""
        pooled = self.dose.copy()
        pooled[~self.on_atom] = pooled_values(self.dose[~self.on_atom])
        return pooled

    @cached_property
    def has_few_doses(self) -> bool:
        """Whether the dose is a short scale, such as 0, 1, 2 or 3."""
        return all(
            len(np.unique(doses)) <= min(FEW_DOSES, len(self) / 5) for doses in (self.dose[:200], self.dose)
        )

    @cached_property
    def dose_sd(self) -> float:
        return float(weighted_sd(self.dose, self.weights))

    @cached_property
    def cluster_count(self) -> int:
        return int(np.count_nonzero(np.bincount(self.clusters)))

    @cached_property
    def binary_outcome(self) -> bool:
        known = self.outcome[~np.isnan(self.outcome)]
        return bool(self.exposure is None and len(known) and ((known == 0) | (known == 1)).all())
