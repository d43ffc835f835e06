"""The rules that turn diagnostics into plain statements of what could make a curve wrong."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from doselab.models.analysis import Analysis, Result
from doselab.models.arrays import Mask, effective_size, weighted_sd
from doselab.models.data.anonymity import LEAST_ROWS
from doselab.models.data.sample import Sample
from doselab.models.data.validation.cells import counted
from doselab.models.diagnostics.assessment import Assessment, Concern
from doselab.models.diagnostics.balance import is_unbalanced, worst_first
from doselab.models.diagnostics.checks import Measurements, measure, measure_design
from doselab.models.diagnostics.scorer import VERSION as SCORER_VERSION
from doselab.models.estimands.curve import LOW_OVERLAP
from doselab.models.estimators.base import Adjustment
from doselab.models.inference.pooling import level_shifts
from doselab.models.panels.absorber import within_levels
from doselab.models.runtime.caching import weak_cache
from doselab.pipelines.report.wording import covariate_label, dose_ranges

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BADLY_BALANCED = 0.25
CHANCE_ERRORS = 3.5  # a correlation within this many standard errors of zero may be chance
POOR_OVERLAP = 0.5
LOW_EFFECTIVE_SHARE = 0.25
TINY_EFFECTIVE_SHARE = 0.05
MISCALIBRATED = 0.1
FEW_CLUSTERS = 30
MANY_DROPPED = 0.05
MANY_GAPS = 0.2
FEW_EVENTS, TOO_FEW_EVENTS = 30, 10
TAIL_SHARE = 0.5  # of the outcome's variance, in 1% of the rows


class Diagnostics(Assessment):
    def plot(self) -> "Figure":
        """Balance before and after weighting, overlap along the dose, and the density's calibration."""
        from doselab.pipelines.report.diagnostic_plots import plot_diagnostics

        return plot_diagnostics(self.tables)


@weak_cache
def assess(result: Result) -> Diagnostics:
    """A fit's measurements, with the concerns that they raise."""
    return _judged(result.analysis, measure(result), result.estimator.adjusts_by, SCORER_VERSION)


def assess_design(analysis: Analysis) -> Diagnostics:
    """The same before any outcome is read."""
    return _judged(analysis, measure_design(analysis), "model", "")


def _judged(analysis: Analysis, found: Measurements, adjusts_by: Adjustment, scorer: str) -> Diagnostics:
    concerns = [
        *_support_concerns(analysis),
        *_data_concerns(analysis),
        *_calibration_concerns(analysis.sample, found),
        *_weight_concerns(analysis.sample, found, adjusts_by),
    ]
    if cause := found.failures.get("scores"):
        message = f"The curve cannot be ranked, because a fit to part of the rows failed: {cause}"
        concerns.insert(0, Concern("unscored", message, blocking=True))
    return Diagnostics(
        metrics={name: float(value) for name, value in found.metrics.items() if np.isfinite(value)},
        tables=found.tables,
        concerns=sorted(concerns, key=lambda concern: not concern.blocking),
        block_losses=found.block_losses,
        scorer=scorer,
    )


def _data_concerns(analysis: Analysis) -> Iterator[Concern]:
    data, sample = analysis.data, analysis.sample
    if analysis.settings.trim and (added := sample.notes[len(data.notes) :]):
        yield Concern("trimmed", " ".join(added))
    if (share := data.dropped_rows / (data.dropped_rows + len(data))) > MANY_DROPPED:
        yield Concern(
            "dropped_rows",
            f"{data.dropped_rows:,} rows ({share:.0%}) could not be used. If they differ from the rest, "
            "the curve does not describe them.",
        )
    yield from _gap_concerns(data)
    if sample.wild_rows:
        count, shift = len(sample.wild_rows), sum(level_shifts(sample))
        yield Concern(
            "wild_outcome",
            f"{'One row carries' if count == 1 else f'{count} rows carry'} part of the whole curve's level, "
            f"and much of its intervals' width: there {sample.roles.outcome} dwarfs all others.",
            blocking=bool(abs(shift) > weighted_sd(sample.outcome, sample.weights)),
        )
    if (events := _events(sample if data.follow_up is None else data.observed_rows())) < min(
        FEW_EVENTS, len(sample) / 2
    ):
        yield Concern(
            "few_events",
            f"{sample.roles.outcome} departs from its usual value in only {counted(events, 'row')}. "
            "That says little about a curve, and the intervals are rough.",
            blocking=events < TOO_FEW_EVENTS,
        )
    if sample.roles.cluster and sample.cluster_count < FEW_CLUSTERS:
        yield Concern("few_clusters", f"With only {sample.cluster_count} clusters, the intervals are rough.")
    if sample.precision is not None and (share := sample.precision.mean()) < LOW_EFFECTIVE_SHARE:
        yield Concern(
            "censored",
            f"Censoring leaves {share:.0%} of the information on the risk by {sample.roles.horizon[-1]:g}. "
            "The curve rests on the few who were followed that long, and an earlier horizon would be surer.",
        )
    is_amount = sample.roles.outcome and sample.follow_up is None and not sample.binary_outcome
    if is_amount and (share := _tail_share(sample)) > TAIL_SHARE:
        yield Concern(
            "heavy_tail",
            f"1% of the rows hold {share:.0%} of the variance of {sample.roles.outcome}. A few extreme rows "
            "can move the curve, and its intervals may be too narrow.",
        )


def _gap_concerns(data: Sample) -> Iterator[Concern]:
    if (share := 1 - data.observed.mean()) > MANY_DROPPED:
        yield Concern(
            "unobserved",
            f"{share:.0%} of the rows lack a dose or an outcome. The curve describes them too, if the "
            "dose and the covariates explain who was observed.",
        )
    if data.has_gaps and (shares := np.isnan(data.covariates).mean(axis=0)).max() > MANY_GAPS:
        yield Concern(
            "imputed",
            f"{data.columns[shares.argmax()].name} is imputed in {shares.max():.0%} of the rows. That "
            "adjusts for it only if a gap says no more of its value than the rest of the row does.",
        )


def _support_concerns(analysis: Analysis) -> Iterator[Concern]:
    support, sample = analysis.support, analysis.sample

    def where(marked: Mask, widened: bool = False) -> str:
        ranges = dose_ranges(analysis.problem.nodes, len(sample.atoms), marked, widened=widened)
        return f"{sample.roles.dose} is {ranges} ({_percent(support.shares[marked].sum())} of the rows)"

    # On a short scale nobody asks about the doses in between.
    asked = support.shares > 0 if sample.has_few_doses else True
    if (unsupported := ~support.supported & asked).any():
        only_atoms = not support.supported[: len(support.supported) - len(sample.atoms)].any()
        place = where(unsupported, widened=not sample.has_few_doses)
        yield Concern(
            "unsupported",
            f"There is too little data to trust the curve where {place}.",
            blocking=only_atoms or bool(support.shares[~support.supported].sum() > 0.5),
        )
    if (low := support.supported & asked & (support.overlap < LOW_OVERLAP)).any():
        yield Concern(
            "low_overlap",
            f"Overlap is low where {where(low)}: as little as {support.overlap[low].min():.0%} of the "
            "population could plausibly get such a dose, so there the curve leans on the model.",
            blocking=bool(support.shares[support.overlap < POOR_OVERLAP].sum() > 0.5),
        )


def _calibration_concerns(sample: Sample, found: Measurements) -> Iterator[Concern]:
    if cause := found.failures.get("calibration"):
        yield Concern("unchecked_density", f"The density cannot be checked on held-out rows: {cause}")
    error = found.metrics.get("gps_calibration_error", 0)
    # The second figure is the 1% point of the Kolmogorov statistic.
    if error > max(MISCALIBRATED, 1.63 / np.sqrt(_independent_units(sample))):
        yield Concern(
            "miscalibrated",
            f"The model of {sample.roles.dose} is off by up to {100 * error:.0f} percentage points on "
            "held-out rows, so its weights and overlap are rough. Try another density, or declare a heaped "
            "dose an atom.",
        )


def _weight_concerns(sample: Sample, found: Measurements, adjusts_by: Adjustment) -> Iterator[Concern]:
    metrics, balance = found.metrics, worst_first(found.tables["balance"])
    share = metrics["effective_sample_size"] / effective_size(sample.weights)
    units = min(_independent_units(sample), metrics["effective_sample_size"])
    chance = 0.0 if adjusts_by == "nothing" else CHANCE_ERRORS / np.sqrt(units)
    if (count := int(is_unbalanced(balance["remaining"]).sum())) > 0:
        covariate, level, worst = balance.iloc[0][["covariate", "level", "remaining"]]
        name = covariate_label(covariate, level)
        others = f", as {'does 1 other' if count == 2 else f'do {count - 1} others'}" if count > 1 else ""
        finding = f"{name} goes with {sample.roles.dose} (correlation {worst:.2f}){others}"
        luck = " With so few effective rows that may be chance, but it moves a curve all the same." * bool(
            worst < chance
        )
        if adjusts_by == "nothing":
            yield Concern("unadjusted", f"This curve adjusts for nothing, yet {finding}.", blocking=True)
        elif adjusts_by == "weights":
            message = (
                f"Even after weighting, {finding}.{luck} This curve has only the weights to remove that."
            )
            yield Concern("imbalance", message, blocking=bool(worst > max(BADLY_BALANCED, chance)))
        else:
            message = f"Even after weighting, {finding}.{luck} The outcome model must remove that."
            yield Concern("imbalance", message)
    if share < LOW_EFFECTIVE_SHARE:
        heaviest = _percent(LEAST_ROWS * metrics["largest_weight_share"])
        yield Concern(
            "extreme_weights",
            f"Weighting leaves the information of {metrics['effective_sample_size']:,.0f} of the "
            f"{len(sample):,} rows; the heaviest {LEAST_ROWS} have {heaviest} of the weight."
            + (" A curve that rests on weights alone would be unstable." if adjusts_by == "model" else ""),
            blocking=adjusts_by == "weights" and share < TINY_EFFECTIVE_SHARE,
        )


def _independent_units(sample: Sample) -> float:
    return effective_size(np.bincount(sample.fold_units, sample.weights).astype(float))


def _events(sample: Sample) -> int:
    """The rows off the commonest outcome, if most rows share one, and else at least half of them."""
    return int(np.count_nonzero(sample.outcome != np.median(sample.outcome)))


def _tail_share(sample: Sample) -> float:
    """Of the variance. Many rows with a rare event each are no tail, and nor is a panel's largest unit."""
    if sample.exposure is not None and np.median(sample.outcome) == 0:
        return 0.0
    outcome = within_levels(sample.panel, sample.weights)(sample.outcome)
    squares = sample.weights * (outcome - np.average(outcome, weights=sample.weights)) ** 2
    return float(np.sort(squares)[::-1][: len(sample) // 100].sum() / (squares.sum() or 1))


def _percent(share: float) -> str:
    return "under 1%" if share < 0.01 else f"{share:.0%}"
