"""Any row's expected outcome at any dose, with its interval."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from doselab.models.arrays import Floats, Ints, Mask
from doselab.models.data.folds import CHUNK_ROWS
from doselab.models.data.sample import Sample
from doselab.models.data.validation.coding import Coding, read_like
from doselab.models.data.validation.columns import TableColumns
from doselab.models.estimands.curve import Columns, Curve
from doselab.models.families.links import Link
from doselab.models.learners.outcome.features import FeatureTable
from doselab.models.learners.outcome.strata import Strata
from doselab.models.learners.outcome.terms import Terms
from doselab.models.rows.gaps import FILLS, GapModel
from doselab.models.rows.levels import Levels
from doselab.models.rows.plausibility import Plausibility
from doselab.models.rows.smoother import Smoother

ERROR_ENTRIES = 2_000_000  # at a time
THREADED_CHUNKS = 8
LEVEL_STEPS = 17  # odd, so that the middle one is the level itself

Done = TypeVar("Done")


class Cases(NamedTuple):
    """Some rows, each of those with gaps in several fills."""

    owners: Ints  # (cases,): the row of each
    parts: Floats  # (terms, cases)
    predictors: Floats  # (cases, nodes)
    smooth_parts: Floats  # (cases, parts)
    disagreement: Floats  # (cases, nodes): the smoother's predictor less the surface's
    level_errors: Floats  # (cases,)
    strata: Ints
    plausible: Mask  # (cases, nodes)

    def by_row(self, values: Floats) -> Floats:
        """The mean over each row's fills, down the first axis."""
        if len(self.owners) == self.owners[-1] + 1:
            return values
        starts = np.flatnonzero(np.diff(self.owners, prepend=-1))
        return np.asarray(np.add.reduceat(values, starts) / np.bincount(self.owners)[:, None])


@dataclass(frozen=True, eq=False, kw_only=True)
class RowModel:
    """μ(t, x) = link⁻¹((1 − w) surface + w smoother) + offset(t), whose average is `curve`.

    Its methods take covariates as `read` gives them, with a code for each unit.
    """

    curve: Curve
    codings: Sequence[Coding]
    bounds: Floats  # (2, columns): beyond them a covariate is unlike any that was fitted
    gaps: GapModel
    link: Link
    terms: Terms
    coefficients: Floats
    root: Floats  # (coefficients, rank), of their covariance
    smoother: Smoother | None
    offsets: Floats  # (nodes,): what wild rows, further imputations and the smoother leave of the curve
    strata: Strata
    departures: Floats  # (strata, nodes): the doubt at doses that a stratum never got, on the link's scale
    plausibility: Plausibility
    levels: Levels | None = None

    @property
    def covariates(self) -> list[str]:
        return [coding.name for coding in self.codings if not coding.absorbed]

    @property
    def units(self) -> list[str]:
        """The columns with fixed effects whose levels it knows. A table may leave them out."""
        return [coding.name for coding in self.codings if coding.absorbed and coding.levels]

    def read(self, frame: pd.DataFrame) -> Floats:
        """(rows, columns). A level that the model lacks is a gap."""
        return read_like(TableColumns(frame), self.codings, unseen_as_gaps=True)

    def predict(self, covariates: Floats, doses: Floats, baselines: Floats | None = None) -> Columns:
        """A line for each row and dose. `doses` is (rows, doses), or (1, doses) for all rows alike.

        `baselines`, of shape (rows, 1) or (1, 1), add each line's contrast with the row's own baseline.
        """
        if not (width := doses.shape[1]) or not len(covariates):  # no lines, under the usual columns
            zero = np.zeros((1, 1))
            line = self.predict(
                zero.repeat(covariates.shape[1], 1), zero, None if baselines is None else zero
            )
            return {name: values[:0] for name, values in line.items()}
        if baselines is not None:
            both = max(len(doses), len(baselines))
            doses = np.hstack([np.broadcast_to(each, (both, each.shape[1])) for each in (doses, baselines)])
        size = max(doses.shape[1], self.terms.dose_table.shape[1]) * self.root.shape[1]

        def answer(rows: slice, cases: Cases) -> Columns:
            return self._answer(cases, doses[rows][cases.owners] if len(doses) > 1 else doses, width)

        answers = self.in_chunks(answer, covariates, int(np.clip(ERROR_ENTRIES // size, 16, CHUNK_ROWS)))
        columns = {name: np.concatenate([each[name] for each in answers]).ravel() for name in answers[0]}
        return (
            {"dose": np.broadcast_to(doses[:, :width], (len(covariates), width)).ravel()}
            | columns
            | {"imputed": np.repeat(np.isnan(covariates).any(axis=1), width)}
        )

    def in_chunks(
        self, work: Callable[[slice, Cases], Done], covariates: Floats, size: int = CHUNK_ROWS
    ) -> list[Done]:
        """Many rows are shared among threads, which each multiply on one core."""

        def one(start: int) -> Done:
            return work(rows := slice(start, start + size), self._cases(covariates[rows]))

        if len(starts := range(0, len(covariates), size)) < THREADED_CHUNKS:
            return list(map(one, starts))
        with (
            threadpool_limits(1, "blas"),
            ThreadPoolExecutor(min(os.cpu_count() or 1, THREADED_CHUNKS)) as pool,
        ):
            return list(pool.map(one, starts))

    def means(self, cases: Cases) -> Floats:
        """(cases, nodes)."""
        return self._in_outcome_units(cases.predictors, self.offsets)

    def _cases(self, covariates: Floats) -> Cases:
        is_outside: Mask = (covariates < self.bounds[0]) | (covariates > self.bounds[1])
        width = covariates.shape[1]
        variances: Floats = np.zeros(len(covariates))
        if self.levels:
            covariates, variances = self.levels.expanded(covariates)
        has_gaps = np.asarray(np.isnan(covariates).any(axis=1))
        owners = np.repeat(np.arange(len(covariates)), np.where(has_gaps, FILLS, 1))
        filled = covariates[owners]
        if has_gaps.any():
            filled[has_gaps[owners]] = self.gaps.fills(covariates[has_gaps]).reshape(-1, filled.shape[1])
        rows = replace(
            Sample.from_arrays(filled[:, :width], np.full(len(filled), np.nan)),
            columns=tuple(self.gaps.columns[:width]),
        )
        table = FeatureTable(rows)
        parts, strata = self.terms.parts(table.matrix(self.terms.features)), self.strata(table)
        plausible = self.plausibility(rows, strata) & ~is_outside[owners].any(axis=1, keepdims=True)
        predictors = self.terms.predictors(parts, self.coefficients).T
        if self.levels:
            predictors += filled[:, width:].sum(axis=1, keepdims=True)
        smooth_parts = disagreement = predictors[:, :0]
        if smoother := self.smoother:
            smooth_parts = smoother.parts(table.matrix(smoother.inputs).T)
            disagreement = smoother.predictors(smooth_parts) - predictors
            predictors = predictors + smoother.weight * disagreement
        return Cases(
            owners,
            parts,
            predictors,
            smooth_parts,
            disagreement,
            np.sqrt(variances[owners]),
            strata,
            plausible,
        )

    def _answer(self, cases: Cases, doses: Floats, width: int) -> Columns:
        """The columns of `doses` from `width` on are baselines. Each answer is (rows, width)."""
        around, shares = self.curve.locate(doses.ravel())
        nodes, weights = around.reshape(*doses.shape, 2), shares.reshape(*doses.shape, 2)
        each_case = np.arange(len(cases.owners))[:, None, None]

        def own(at_nodes: Floats | Mask) -> Floats:
            return np.asarray((at_nodes[each_case, nodes] * weights).sum(axis=2))

        def shared(at_nodes: Floats) -> Floats:
            return np.asarray(np.einsum("rdn...,rdn->rd...", at_nodes[nodes], weights))

        predictors, means = own(cases.predictors), own(self.means(cases))
        departures = own(self.departures[cases.strata])
        # (cases, doses, rank): the predictor's error for each independent error in the coefficients.
        errors = shared(self.terms.dose_table) @ (loadings := self._loadings(cases))
        errors += shared(self.root[: len(self.offsets)])
        if self.levels:  # a level takes up the error at its unit's usual doses
            usual = self.plausibility.usual[cases.strata][:, None]
            errors -= usual @ self.terms.dose_table @ loadings + usual @ self.root[: len(self.offsets)]
        if smoother := self.smoother:  # a mixture's variance: each model's own, and that between them
            share, rest = np.sqrt([smoother.weight, 1 - smoother.weight])
            smooth = np.tensordot(shared(smoother.dose_table) * cases.smooth_parts[:, None], smoother.root, 1)
            errors = np.dstack([rest * errors, share * smooth, share * rest * own(cases.disagreement)])
        estimate, middle = cases.by_row(means), cases.by_row(predictors)
        between_fills = (predictors - middle[cases.owners]) ** 2
        variance = np.einsum("rdk,rdk->rd", errors, errors) + departures**2 + between_fills
        variance += cases.level_errors[:, None] ** 2
        error, critical = np.sqrt(cases.by_row(variance)), self.curve.point_critical
        offsets = shared(self.offsets)[np.searchsorted(cases.owners, np.arange(len(error))) % len(doses)]
        supported = cases.by_row(1.0 * (own(cases.plausible) > 1 - 1e-9)) >= 0.5
        answer = {
            "estimate": estimate,
            "std_error": error * self.link.slope(middle) * self.link.unit,
            "lower": self._in_outcome_units(middle - critical * error, offsets),
            "upper": self._in_outcome_units(middle + critical * error, offsets),
            "supported": supported,
        }
        if doses.shape[1] > width:
            slopes = self.link.slope(predictors) * self.link.unit
            changes, errors, departures = (
                means - means[:, -1:],
                errors * slopes[..., None],
                departures * slopes,
            )
            # The two doses may lie on either side of a stratum's, where departures add up.
            doubt = np.square(departures + departures[:, -1:]) * (doses != doses[:, -1:])
            if self.levels:
                doubt += self._doubt_from_levels(predictors, cases.level_errors)
            change, variance = cases.by_row(changes), np.square(errors - errors[:, -1:]).sum(axis=2) + doubt
            error = np.sqrt(cases.by_row(variance + (changes - change[cases.owners]) ** 2))
            answer |= {
                "contrast": change,
                "contrast_std_error": error,
                "contrast_lower": change - critical * error,
                "contrast_upper": change + critical * error,
                "contrast_supported": supported & supported[:, -1:],
            }
        return {name: values[:, :width] for name, values in answer.items()}

    def _doubt_from_levels(self, predictors: Floats, errors: Floats) -> Floats:
        """The variance whose interval just holds the effect at every level within the level's own interval.

        A few yes/no outcomes leave a level too loose for the link to be taken as straight.
        """
        critical = self.curve.point_critical
        steps = np.linspace(-critical, critical, LEVEL_STEPS)[:, None, None]
        means = self.link.mean(predictors + steps * errors[:, None]) * self.link.unit
        effects = means - means[..., -1:]
        return np.asarray(np.square((effects - effects[LEVEL_STEPS // 2]) / critical).max(axis=0))

    def _loadings(self, cases: Cases) -> Floats:
        """(cases, functions, rank): what multiplies each function of the dose, for each column of `root`."""
        return np.stack([cases.parts[terms].T @ root for terms, root in self._root_by_function], axis=1)

    @cached_property
    def _root_by_function(self) -> list[tuple[Ints, Floats]]:
        chosen = (np.flatnonzero(self.terms.dose == each) for each in range(self.terms.dose_table.shape[1]))
        return [(terms, self.root[len(self.offsets) + self.terms.owner[terms]]) for terms in chosen]

    def _in_outcome_units(self, predictors: Floats, offsets: Floats) -> Floats:
        means = self.link.in_outcome_units(self.link.mean(predictors))
        means += offsets
        return np.clip(means, *self.curve.limits, out=means)
