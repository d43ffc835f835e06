"""How strong an unmeasured confounder would have to be to erase a contrast (Cinelli and Hazlett 2020).

A confounder that explains a share R²_T of what the covariates leave of the dose, and R²_Y of what they and
the dose leave of the outcome, biases a contrast by up to

    √(R²_Y R²_T / (1 − R²_T)) × σ_Y × |dose − baseline| / σ_T,

where σ are the residual standard deviations. That is exact when the confounder acts linearly.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtri

from doselab.models.analysis import Analysis, Result
from doselab.models.arrays import Floats, mid_ranks
from doselab.models.data.sample import Sample
from doselab.models.diagnostics.held_out import partition
from doselab.models.errors import InputError
from doselab.models.learners.additive import covariate_terms, dose_terms, standardised, unexplained
from doselab.models.panels.absorber import within_levels
from doselab.models.runtime.caching import weak_cache

ALL = "(all together)"
NEAR_COPY = 0.9  # a correlation


@dataclass(frozen=True, eq=False, kw_only=True)
class Sensitivity:
    """How strong a hidden confounder must be to erase a contrast. See `DoseResponse.sensitivity`."""

    dose: float
    baseline: float
    effect: float
    lower: float
    upper: float
    confidence: str  # of that interval, as in "95%"
    robustness_value: float  # the share of both residual variances that takes the effect to zero
    robustness_value_interval: float  # the share that takes the interval to zero
    bias_scale: float  # σ_Y × |dose − baseline| / σ_T
    covariates: pd.DataFrame  # each one's two shares, and the most bias from a confounder as strong

    def bias(self, dose_r2: float, outcome_r2: float) -> float:
        """The largest bias from a confounder with these two shares.

        Parameters
        ----------
        dose_r2, outcome_r2
            The shares that it explains of the dose's and the outcome's remaining variance.

        Examples
        --------
        >>> model.sensitivity(3, 1).bias(0.0, 0.5)
        0.0
        """
        if not (0 <= dose_r2 < 1 and 0 <= outcome_r2 <= 1):
            raise InputError(f"The shares must lie between 0 and 1, not {dose_r2!r} and {outcome_r2!r}.")
        return float(self.bias_scale * _bias_factor(dose_r2, outcome_r2))


def sensitivity(result: Result, dose: float, baseline: float) -> Sensitivity:
    """The sensitivity of E[Y(dose)] − E[Y(baseline)] to one more confounder."""
    nodes = result.curve.nodes
    try:
        contrast = {name: values.item() for name, values in result.curve.contrast(dose, baseline).items()}
    except ValueError:
        raise InputError(
            f"The dose and baseline must be one finite number each: {dose!r}, {baseline!r}."
        ) from None
    ends = np.array([contrast["dose"], contrast["baseline"]])
    if ends[0] == ends[1] or np.isnan(contrast["estimate"]):
        raise InputError(
            f"Give two different doses within those observed, {nodes.min():g} to {nodes.max():g}."
        )
    strengths = _strengths(result.analysis)
    # A confounder may act on the dose or, as with a skewed one, on its normal scores. Assume the worse.
    spans = [abs(np.diff(np.interp(ends, strengths.doses, scale))[0]) for scale in strengths.scales]
    scale = float(strengths.outcome_sd * max(spans))
    table = strengths.table.assign(
        bias=scale * _benchmark_factor(*strengths.table[["dose_r2", "outcome_r2"]].T.values)
    )
    return Sensitivity(
        dose=contrast["dose"],
        baseline=contrast["baseline"],
        effect=contrast["estimate"],
        lower=contrast["lower"],
        upper=contrast["upper"],
        confidence=result.curve.confidence,
        robustness_value=_robustness(abs(contrast["estimate"]), scale),
        robustness_value_interval=_robustness(np.max([contrast["lower"], -contrast["upper"], 0]), scale),
        bias_scale=scale,
        covariates=table,
    )


def confounding_table(analysis: Analysis) -> pd.DataFrame:
    """Partial R² with the dose and the outcome: of each covariate, strongest first, and then of all."""
    return _strengths(analysis).table


@dataclass(frozen=True, eq=False)
class _Strengths:
    table: pd.DataFrame
    outcome_sd: float
    doses: Floats
    scales: list[Floats]  # `doses` and their normal scores, each in residual standard deviations


@weak_cache
def _strengths(analysis: Analysis) -> _Strengths:
    sample = partition(analysis.data).thin(analysis.sample)
    (names, blocks), weights = _grouped_terms(sample), sample.weights
    scores, within = ndtri(mid_ranks(sample.dose, weights)), within_levels(sample.panel, weights)
    dose, outcome, curve_terms, *blocks = map(
        within, [sample.dose, sample.outcome, dose_terms(sample), *blocks]
    )
    dose_left, dose_without = unexplained(blocks, dose, weights)
    outcome_left, outcome_without = unexplained([*blocks, curve_terms], outcome, weights)
    dose_alone = unexplained([], dose, weights)[0]
    outcome_alone = unexplained([curve_terms], outcome, weights)[0]
    table = pd.DataFrame(
        {
            "covariate": [*names, ALL],
            "dose_r2": _partial_r2(dose_left, np.append(dose_without, dose_alone)),
            "outcome_r2": _partial_r2(outcome_left, np.append(outcome_without[:-1], outcome_alone)),
        }
    )
    bias = _benchmark_factor(table["dose_r2"].to_numpy(), table["outcome_r2"].to_numpy())
    order = [*np.argsort(-bias[:-1], kind="stable"), len(names)]
    doses, first = np.unique(sample.dose, return_index=True)
    scales = [
        doses / np.sqrt(dose_left),
        scores[first] / np.sqrt(unexplained(blocks, within(scores), weights)[0]),
    ]
    return _Strengths(table.iloc[order].reset_index(drop=True), float(np.sqrt(outcome_left)), doses, scales)


def _grouped_terms(sample: Sample) -> tuple[list[str], list[Floats]]:
    """Near-copies, such as age and its square, count as one covariate. Apart, each would hide the other."""
    blocks, size = covariate_terms(sample), len(sample.columns)
    values = standardised(sample.covariates, sample.weights) * ~sample.categorical
    alike = np.abs((values.T * sample.weights) @ values / len(sample)) > NEAR_COPY
    count, labels = connected_components(alike) if size else (0, [])
    absorbed = sample.panel.places if sample.panel else ()
    groups = [np.setdiff1d(np.flatnonzero(labels == label), absorbed).astype(int) for label in range(count)]
    groups = [group for group in groups if len(group)]
    names = [" + ".join(sample.columns[member].name for member in group) for group in groups]
    return names, [np.hstack([blocks[member] for member in group]) for group in groups]


def _partial_r2(left: float, without: Floats) -> Floats:
    return np.clip(1 - left / np.maximum(without, np.finfo(float).tiny), 0, 1 - 1e-9)


def _bias_factor(dose_r2: Floats | float, outcome_r2: Floats | float) -> Floats:
    return np.asarray(np.sqrt(outcome_r2 * dose_r2 / (1 - dose_r2)))


def _benchmark_factor(dose_r2: Floats, outcome_r2: Floats) -> Floats:
    """The bias factor of a confounder as strong as a covariate with these shares, by their formal bound.

    The covariate's own shares understate it, being measured with the confounder left out and given the dose,
    which links the two. With f² = R² / (1 − R²), the confounder's shares are at most

        R²_T = f²_T,    R²_Y = f²_Y (1 + f²_T) / (1 − f²_T).

    From f²_T = 1 on, it could account for all that is left of the dose, and there is no bound.
    """
    dose, outcome = dose_r2 / (1 - dose_r2), outcome_r2 / (1 - outcome_r2)
    bounded = np.minimum(dose, 1 - 1e-9)
    factor = _bias_factor(bounded, np.minimum(outcome * (1 + bounded) / (1 - bounded), 1))
    return np.where((dose < 1) | (outcome == 0), factor, np.inf)


def _robustness(effect: float, scale: float) -> float:
    """The share R with R² / (1 − R) = (effect / scale)²."""
    return float(2 * effect / (effect + np.hypot(effect, 2 * scale))) if effect else 0.0
