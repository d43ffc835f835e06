"""What makes a well-read sample unfit for a curve, or worth a second look."""

import math

import numpy as np

from doselab.models.arrays import Floats, centre_and_scale, effective_size
from doselab.models.data.sample import Sample
from doselab.models.data.validation.limits import MIN_CLUSTERS, MIN_ROWS
from doselab.models.errors import InputError

SCREENED_ROWS = 2_000  # a rule that fails on these fails on all, so most samples need no more
SPARE_ROWS = 10  # beyond what a rule needs to fit any dose at all
LINEAR_COLUMNS = 1_000


def check_rows(kept: int, given: int) -> None:
    if kept < MIN_ROWS:
        rest = f", of {given:,}: the rest lack a dose or an outcome, or weigh nothing" if given > kept else ""
        raise InputError(
            f"Too few rows: the table has {kept} to use{rest}. A curve needs at least {MIN_ROWS}."
        )


def check_sample(sample: Sample) -> None:
    roles = sample.roles
    doses = np.unique(sample.dose)
    if len(doses) == 1:
        raise InputError(f"The dose {roles.dose!r} is {doses[0]:g} in every row. Name a column that varies.")
    if len(doses) == 2:
        raise InputError(
            f"The dose {roles.dose!r} takes only two values, {doses[0]:g} and {doses[1]:g}, and a curve "
            "needs three or more. Use the amount behind it, or a method for binary treatments."
        )
    if np.ptp(sample.outcome) == 0:
        raise InputError(
            f"The outcome {roles.outcome!r} is the same in every row. Name a column that varies."
        )
    if sample.cluster_count < MIN_CLUSTERS:
        raise InputError(
            f"Too few clusters: {roles.cluster!r} has {sample.cluster_count}, and intervals need at least "
            f"{MIN_CLUSTERS}. Cluster at a finer level, and make {roles.cluster!r} a covariate if need be."
        )
    if effective_size(sample.weights) < MIN_CLUSTERS:
        raise InputError(
            f"The weights {roles.weights or roles.exposure!r} leave too few rows: they count as "
            f"{effective_size(sample.weights):.1f}, and a curve needs {MIN_CLUSTERS}. Cap the largest."
        )
    if len(complete := _complete_rows(sample)) >= MIN_ROWS:
        _refuse_determined_dose(complete)


def _complete_rows(sample: Sample) -> Sample:
    return sample.take(~np.isnan(sample.covariates.sum(axis=1))) if sample.has_gaps else sample


def refuse_total(name: str | None, values: Floats) -> None:
    if len(values) > SPARE_ROWS:
        last, others = values[-1], values[:-1]
        # Rounded terms add up roughly, which is proof only where the sum dwarfs each of them.
        dwarfs = abs(last) > 3 * np.abs(others).max()
        tolerance = 1e-3 if dwarfs else 1e-9 if last % 1 else 0  # small whole numbers may add up by chance
        if abs(last - others.sum()) < tolerance * abs(last) and np.count_nonzero(others) >= SPARE_ROWS:
            raise InputError(f"The last row's {name!r} is the sum of all others. Remove that total row.")


def _refuse_determined_dose(sample: Sample) -> None:
    screened = sample.at_most(SCREENED_ROWS, seed=0)
    for at, column in enumerate(sample.columns):
        if all(np.array_equal(rows.covariates[:, at], rows.outcome) for rows in (screened, sample)):
            raise InputError(f"The covariate {column.name!r} is a copy of the outcome. Leave it out.")
        if _dose_by_value(screened, at) is None or (doses := _dose_by_value(sample, at)) is None:
            continue
        if column.levels is not None and len(sample) - len(doses) >= SPARE_ROWS:
            raise _determined(sample, f"is the same within each level of {column.name!r}", cluster=True)
        if column.levels is None and _is_ordered(doses):
            raise _determined(sample, f"is a function of {column.name!r}")
    names = _linear_rule(sample, screened)
    if names:
        raise _determined(sample, f"is a linear combination of {', '.join(map(repr, names[:8]))}")


def _determined(sample: Sample, rule: str, cluster: bool = False) -> InputError:
    return InputError(
        f"The covariates determine the dose exactly: {sample.roles.dose!r} {rule}. Rows alike in their "
        "covariates then never differ in dose, and its effect cannot be told from theirs. "
        + (
            "Make that column the cluster, not a covariate."
            if cluster
            else "Leave out what restates the dose."
        )
    )


def _dose_by_value(sample: Sample, column: int) -> Floats | None:
    """The dose at each of the column's values in rising order, if no value has two."""
    _, first, group = np.unique(sample.covariates[:, column], return_index=True, return_inverse=True)
    return sample.dose[first] if np.array_equal(sample.dose[first][group], sample.dose) else None


def _is_ordered(doses: Floats) -> bool:
    """Whether the doses only rise or only fall, and shuffled ones would less than once in a billion."""
    steps = np.diff(doses)
    if (steps > 0).any() and (steps < 0).any():
        return False
    ties = np.unique(doses, return_counts=True)[1]
    return math.lgamma(len(doses) + 1) - sum(math.lgamma(tie + 1) for tie in ties[ties > 1]) > math.log(2e9)


def _linear_rule(sample: Sample, screened: Sample) -> list[str]:
    """The covariates that add up to the dose, if some do and there are rows to spare."""
    owners = np.repeat(
        [column.name for column in sample.columns], [column.width for column in sample.columns]
    )
    if not 0 < len(owners) <= LINEAR_COLUMNS or np.ptp(screened.dose) == 0:
        return []
    centre, scale = centre_and_scale(screened.design, np.ones(len(screened)))
    level = screened.dose.mean()
    slopes, _, rank, _ = np.linalg.lstsq(
        (screened.design - centre) / scale, screened.dose - level, rcond=1e-9
    )
    tolerance = 1e-6 * screened.dose.std()
    for rows in (screened, sample):
        residuals = rows.design @ (slopes / scale) - centre @ (slopes / scale) + level - rows.dose
        if np.sqrt(np.mean(residuals**2)) > tolerance:
            return []
    if len(np.unique(screened.design, axis=0)) - rank <= SPARE_ROWS:
        return []
    return list(dict.fromkeys(owners[np.abs(slopes) > 100 * tolerance].tolist()))


def cautions(sample: Sample) -> list[str]:
    """Notes on what looks wrong but may be right."""
    if sample.roles.cluster:
        return []
    screened = sample.at_most(SCREENED_ROWS, seed=0).roughly_filled()
    return [
        f"Rows that share a value of {column.name!r} always share a dose. If it was set by group, "
        "declare the group as the cluster: without it the intervals may be too narrow."
        for at, column in enumerate(sample.columns)
        if column.levels is None and _sets_dose_by_group(screened, at)
    ][:1]


def _sets_dose_by_group(sample: Sample, column: int) -> bool:
    doses = _dose_by_value(sample, column)
    return doses is not None and MIN_CLUSTERS <= len(doses) <= len(sample) / 3 and len(set(doses)) > 1
