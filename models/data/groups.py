"""Groups that a table does not declare: ids among its numbers, and rows that got their dose together."""

import numpy as np
from pandas.util import hash_array

from doselab.models.arrays import Floats, Ints
from doselab.models.data.lack_of_fit import LackOfFit
from doselab.models.data.sample import Sample
from doselab.models.learners.additive import covariate_terms

TESTED_ROWS, TESTED_GROUPS = 30_000, 1_000
MIN_GROUPS = 10
MIN_EVEN_GROUPS = 20  # fewer evenly spaced doses are a scale, and any pattern along it is the curve
MIN_TIED_SHARE = 0.2

CLUSTER_P = 0.05  # a needless cluster costs some width, and a missed one gives a false effect
ROUNDED_ROUGHNESS = 5.0  # what it takes besides, where rounding alone would explain the ties
LUMPY = 1.6  # twice the median second difference of the roots of Poisson counts
ID_P, ID_SHARE = 1e-5, 0.01
SHARED_COVARIATE_SHARE = 0.25
TESTED_COVARIATES = 20


def _repeats(values: Floats) -> bool:
    """Whether enough values recur, in enough rows, to be groups."""
    counts = np.unique(values, return_counts=True)[1]
    return bool((counts > 1).sum() >= MIN_GROUPS and counts[counts > 1].sum() >= MIN_TIED_SHARE * len(values))


def varies_within(values: Floats, groups: Floats) -> bool:
    return _varying_share(values, groups) > 0


def _varying_share(values: Floats, groups: Floats) -> float:
    """Of the rows, those whose group holds more than one of the values."""
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    return float(np.mean(np.bincount(group, values != values[first][group])[group] > 0))


def same_groups(first: Ints, second: Ints) -> bool:
    """Whether two sets of codes, each from 0, part the rows alike."""
    lookup = np.zeros(first.max() + 1, second.dtype)
    lookup[first] = second
    return np.array_equal(lookup[first], second) and len(lookup) == np.count_nonzero(np.bincount(second))


def can_be_groups(values: Floats, dose: Floats) -> bool:
    """Groups need rows to compare, and most of them doses that differ within their group."""
    return 2 * len(np.unique(values)) <= len(values) and _varying_share(dose, values) > 0.5


def is_id(sample: Sample, column: int) -> bool:
    """Whether a column's whole numbers name groups that have their own level of dose or outcome."""
    values = sample.covariates[:, column]
    if any((part % 1 > 0).any() for part in (values[:100], values)):
        return False
    known = np.flatnonzero(sample.observed & ~np.isnan(values))
    tested = known[_tested_rows(values[known])]
    # A value that goes with the dose belongs to a market or the like, whose rows are one piece of evidence.
    if _varying_share(values[tested], sample.dose[tested]) < 0.5:
        tested = tested[np.unique(sample.dose[tested], return_index=True)[1]]
    values, dose, outcome = values[tested], sample.dose[tested], sample.outcome[tested]
    if not (_repeats(values) and can_be_groups(values, dose)):
        return False
    targets = [_tamed(dose), *([] if sample.roles.outcome is None else [_tamed(outcome)])]

    def stands_out(terms: Floats | None) -> bool:
        misfits = map(LackOfFit(values, terms), targets)
        return any(
            p_value < ID_P and share > ID_SHARE and roughness > 1 for p_value, share, roughness in misfits
        )

    # The first test is cheap. The second asks whether the other covariates account for what it found.
    return stands_out(None) and stands_out(_other_terms(sample.take(tested), values))


def dose_shares_residuals(sample: Sample) -> bool:
    """Whether rows with the same dose are more alike in outcome than the dose and the covariates explain."""
    if not _doses_recur(sample.dose[tested := _tested_rows(sample.dose)]):
        return False
    rows = sample.take(tested)
    misfit = LackOfFit(rows.dose, _other_terms(rows, rows.dose))(_tamed(rows.outcome))
    least_roughness = ROUNDED_ROUGHNESS if _looks_rounded(rows.dose) else 1
    return misfit.p_value < CLUSTER_P and misfit.roughness > least_roughness


def _tested_rows(values: Floats) -> Ints:
    """At most `TESTED_ROWS`. Where values are many, all rows of a few show more than a few rows of all."""
    if len(values) <= TESTED_ROWS:
        return np.arange(len(values))
    rows = np.random.default_rng(0).choice(len(values), TESTED_ROWS, replace=False)
    if (every := len(np.unique(values[rows])) // TESTED_GROUPS) > 1:
        every = min(every, len(values) // TESTED_ROWS + 1)
        rows = np.random.default_rng(0).permutation(np.flatnonzero(hash_array(values) % every == 0))
    return np.sort(rows[:TESTED_ROWS])


def _other_terms(rows: Sample, groups: Floats) -> Floats:
    """(rows, terms) of the covariates. That of a whole group gets one term, lest it fit the shocks."""
    rows = rows.roughly_filled()
    blocks = [
        block if varies_within(values, groups) else block[:, :1]
        for block, values in zip(covariate_terms(rows), rows.covariates.T, strict=True)
    ]
    return np.hstack([np.empty((len(rows), 0)), *blocks])[:, : len(rows) // 4]


def assignment_units(sample: Sample) -> Ints:
    """A code for each row, the same for rows whose covariates show that they got their dose together."""
    if _doses_recur(sample.dose[tested := _tested_rows(sample.dose)]):
        rows = sample.take(tested)
        misfits = map(LackOfFit(rows.dose), map(_tamed, rows.covariates.T[:TESTED_COVARIATES]))
        if any(p_value < ID_P and share > SHARED_COVARIATE_SHARE for p_value, share, _ in misfits):
            return np.unique(sample.dose, return_inverse=True)[1]
    return np.arange(len(sample))


def _doses_recur(doses: Floats) -> bool:
    return _repeats(doses) and (len(np.unique(doses)) > MIN_EVEN_GROUPS or not _looks_rounded(doses))


def _looks_rounded(doses: Floats) -> bool:
    """Evenly spaced, in counts as smooth as independent rows give. Groups come in lumps."""
    distinct, counts = np.unique(doses, return_counts=True)
    steps = np.diff(distinct)
    even = np.average(np.isclose(steps, np.median(steps), rtol=1e-3), weights=counts[1:]) > 0.7
    return bool(even and np.median(np.abs(np.diff(np.sqrt(counts), 2))) < LUMPY)


def _tamed(values: Floats) -> Floats:
    """Centred, and with the extremes drawn in, lest a few rows decide the test."""
    low, high = np.quantile(values, [0.01, 0.99])
    tamed = values.clip(low, high) if low < high else values
    return np.asarray(tamed - tamed.mean())
