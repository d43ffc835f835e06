"""What a run keeps of its table, so that another model can be measured on it later without the rows."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import pandas as pd

from doselab.models.arrays import Floats, centre_and_scale
from doselab.models.data.anonymity import LEAST_ROWS
from doselab.models.data.sample import Sample
from doselab.models.diagnostics.scorer import Scorer
from doselab.models.errors import DoselabError
from doselab.models.estimands.curve import Curve

FORMAT_VERSION = 1
Profile = dict[str, tuple[float, float]]  # each covariate's or level's mean and SD


@dataclass(frozen=True, eq=False, kw_only=True)
class Yardstick:
    """A fixed curve f has the block loss mean(f² − 2 f a) + b, with a = m + (θ − m) and b free of f.

    Of (a, b less the run's own loss) only the mean and its covariance are kept: a block holds few rows.
    """

    doses: Floats
    mean: Floats
    covariance: Floats
    blocks: int
    profile: Profile

    @classmethod
    def of(cls, scorer: Scorer, own_losses: Floats, data: Sample) -> Self:
        references, corrections = scorer.block_references, scorer.corrections
        rest = (references**2 + 2 * references * corrections).mean(axis=1) - own_losses
        terms = np.column_stack([references + corrections, rest])
        return cls(
            doses=scorer.doses,
            mean=terms.mean(axis=0),
            covariance=np.cov(terms, rowvar=False) / len(terms),
            blocks=len(terms),
            profile=profile_of(data),
        )

    def gap(self, curve: Curve) -> tuple[float, float]:
        """That curve's `curve_risk` on this table less the run's own, and the standard error."""
        values = curve.curve(self.doses.clip(curve.nodes.min(), curve.nodes.max()))["estimate"]
        by_term = np.append(-2 * values / len(values), 1)
        variance = max(float(by_term @ self.covariance @ by_term), 0)
        return float(np.mean(values**2) + by_term @ self.mean), variance**0.5

    def to_state(self) -> dict[str, Any]:
        state = {
            name: each.tolist() if isinstance(each, np.ndarray) else each for name, each in vars(self).items()
        }
        return {"format_version": FORMAT_VERSION} | state

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        if (version := state.get("format_version")) != FORMAT_VERSION:
            raise DoselabError(
                f"This yardstick has format {version}; this doselab reads {FORMAT_VERSION}. Upgrade it."
            )
        values: dict[str, Any] = {each.name: state[each.name] for each in fields(cls)}
        values |= {name: np.array(each) for name, each in values.items() if isinstance(each, list)}
        return cls(**values)


def profile_of(data: Sample) -> Profile:
    profile = {}
    for column, values in zip(data.columns, data.covariates.T, strict=True):
        values, weights = values[known := ~np.isnan(values)], data.weights[known]
        if column.levels is None and np.count_nonzero(values != np.median(values)) >= LEAST_ROWS:
            mean, spread = centre_and_scale(values, weights)
            profile[column.name] = float(mean), float(spread)
        elif column.levels and not column.absorbed:
            shares = np.bincount(values.astype(int), weights, len(column.levels)) / weights.sum()
            for level, share in zip(column.levels, shares.tolist(), strict=True):
                profile[f"{column.name} = {level}"] = share, (share * abs(1 - share)) ** 0.5
    return profile


def covariate_shifts(old: Profile, new: Profile) -> pd.DataFrame:
    """Of those in both, the largest first. `shift` is in the smaller SD, and `spread` the SDs' ratio."""
    records = [(name, *old[name], *new[name]) for name in new if name in old and old[name][1] * new[name][1]]
    table = pd.DataFrame(records, columns=["covariate", "mean_before", "sd_before", "mean", "sd"])
    shifts = (table["mean"] - table["mean_before"]) / np.minimum(table["sd"], table["sd_before"])
    table = table.assign(shift=shifts, spread=table["sd"] / table["sd_before"])
    return table.sort_values("shift", key=abs, ascending=False, ignore_index=True)
