"""Each group's own curve, and the test that the dose's effect is the same in all."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.linalg import pinvh
from scipy.special import fdtrc

from doselab.models.analysis import Result
from doselab.models.arrays import Floats, Ints, Mask, centre_and_scale
from doselab.models.constants import SAME_EFFECT_SHARES
from doselab.models.data.grouping import Grouping
from doselab.models.data.sample import Sample
from doselab.models.estimands.curve import Columns, Curve
from doselab.models.estimators.base import Fit
from doselab.models.estimators.dr.subgroups import Members, Subgroup, subgroup_fits
from doselab.models.estimators.dr.surface import InfluenceSurface
from doselab.models.inference.bands import make_curve
from doselab.models.inference.pooling import pooled, with_wild_rows
from doselab.models.inference.support import Support

OVERLAP_ROWS = 2_000


@dataclass(frozen=True, eq=False)
class Groups:
    name: str
    curves: Mapping[Hashable, Curve]
    sizes: Mapping[Hashable, int]  # in rows
    # That the differences between doses are the same in every group, and that the ratios are.
    p_values: Mapping[str, float]

    def table(self, question: Callable[[Curve], Columns]) -> pd.DataFrame:
        """Each curve's answer, after a column `group`."""
        answers = [pd.DataFrame(question(curve)) for curve in self.curves.values()]
        table = pd.concat(answers, ignore_index=True)
        table.insert(0, "group", pd.Series(list(self.curves)).repeat(len(answers[0])).to_numpy())
        return table


def group_curves(result: Result, grouping: Grouping) -> Groups:
    analysis, count = result.analysis, len(grouping.labels)
    surfaces, problem = result.surfaces("Groups"), analysis.problem
    rows = [_rows_of(analysis.sample, grouping, group) for group in range(count)]
    samples = [
        _with_own_wild_rows(analysis.sample, own, grouping.codes == group) for group, own in enumerate(rows)
    ]
    supports = [
        analysis.support_meter.measure(each, each.at_most(OVERLAP_ROWS, problem.seed)) for each in samples
    ]
    shapes = _common_shapes(problem.nodes, analysis.support, supports)
    *fits, differences, ratios = map(
        pooled, zip(*(_fits(each, grouping, rows, shapes) for each in surfaces), strict=True)
    )
    curves = [
        make_curve(problem, with_wild_rows(fit, sample, problem.nodes), support, analysis.settings.level)
        for fit, sample, support in zip(fits, samples, supports, strict=True)
    ]
    return Groups(
        grouping.name,
        dict(zip(grouping.labels, curves, strict=True)),
        dict(zip(grouping.labels, map(len, rows), strict=True)),
        {"difference": _same_p_value(differences, count), "ratio": _same_p_value(ratios, count)},
    )


def _fits(fit: InfluenceSurface, grouping: Grouping, rows: Sequence[Ints], shapes: Floats) -> list[Fit]:
    """Each group's curve, then the coefficients of `shapes` in all the curves, and in their logarithms."""
    link, own, averaged, groups = fit.surface.link, fit.posterior.model.table, fit.curve.table, []
    for group, members in enumerate(rows):
        population = table = own.take(members)
        if averaged is not own and len(others := _rows_of(averaged.sample, grouping, group)):
            population = averaged.take(others)
        groups.append(Subgroup(fit, Members(members, table), population))
    curves = link.in_outcome_units(np.array([group.values for group in groups]))
    identity, is_positive = np.eye(curves.shape[1]), (curves[:, shapes.any(axis=0)] > 0).all()
    positive = np.where(curves > 0, curves, 1)
    # Each answer's values, and their derivative with respect to each curve that they depend on.
    answers: list[tuple[Floats, dict[Subgroup, Floats]]]
    answers = [(curve, {group: identity}) for curve, group in zip(curves, groups, strict=True)]
    answers.append(((curves @ shapes.T).ravel(), dict.fromkeys(groups, shapes)))
    logarithms = (np.log(positive) @ shapes.T).ravel() * (1 if is_positive else np.nan)
    answers.append((logarithms, dict(zip(groups, shapes / positive[:, None], strict=True))))
    return subgroup_fits(fit, answers)


def _rows_of(sample: Sample, grouping: Grouping, group: int) -> Ints:
    return np.flatnonzero(grouping.codes[sample.positions] == group)


def _with_own_wild_rows(sample: Sample, rows: Ints, in_group: Mask) -> Sample:
    part = sample.weights[rows].sum() / len(sample)
    own = (row for row in sample.wild_rows if in_group[row.position])
    wild = tuple(row._replace(share=row.share / (row.share + (1 - row.share) * part)) for row in own)
    return replace(sample.take(rows), wild_rows=wild)


def _common_shapes(nodes: Floats, whole: Support, groups: Sequence[Support]) -> Floats:
    """(shapes, nodes): what takes a line, a bend and a cubic from a curve, where every group has data."""
    shares = whole.shares * np.all([group.supported for group in groups], axis=0)
    if np.count_nonzero(shares) < 2:
        shares = whole.shares
    degree = min(len(SAME_EFFECT_SHARES), int(np.count_nonzero(shares)) - 1)
    centre, spread = centre_and_scale(nodes, shares)
    root = np.sqrt(shares / shares.sum())[:, None]
    return np.asarray(
        (np.linalg.qr(np.vander((nodes - centre) / spread, degree + 1, True) * root)[0] * root).T[1:]
    )


def _same_p_value(coefficients: Fit, groups: int) -> float:
    """An F test for each shape, and the least p over its share of the level (Bonferroni)."""
    if coefficients.covariance is None or np.isnan(coefficients.values).any():
        return float("nan")
    shapes, gaps, p_values = len(coefficients.values) // groups, np.diff(np.eye(groups), axis=0), []
    for shape in range(shapes):
        values = gaps @ coefficients.values[shape::shapes]
        covariance = gaps @ coefficients.covariance[shape::shapes, shape::shapes] @ gaps.T
        statistic = values @ pinvh(covariance) @ values / len(gaps)
        p_values.append(fdtrc(len(gaps), len(gaps) * (coefficients.degrees_of_freedom or 1), statistic))
    shares = np.array(SAME_EFFECT_SHARES[:shapes])
    return float(min(1, np.min(p_values / shares * shares.sum())))
