"""The one ranking of curves, for comparisons and promotion alike.

Runs with a blocking concern come last. Among the rest, those tied with the lowest risk come first. The order
of tied risks is chance, so there the doubly robust estimator leads: it needs only one of its two models to be
right. Everything else goes by risk.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import stdtrit

from doselab.models.arrays import Floats
from doselab.models.diagnostics.assessment import Assessment, is_blocked
from doselab.models.diagnostics.digest import data_digest
from doselab.models.estimands.curve import LEVEL

if TYPE_CHECKING:
    from doselab.models.analysis import Result

PREFERRED = "dr"
NEGLIGIBLE_SHARE = 0.1  # of the lowest risk; a paired test alone would tell near-identical curves apart


@dataclass(frozen=True)
class Entry:
    """A run, or a fresh fit, to be ranked. `key` is whatever its caller knows it by."""

    key: str
    digest: str
    scorer: str
    block_losses: Sequence[float]
    estimator: str = ""
    blocked: bool = False

    @classmethod
    def of(cls, key: str, result: Result, assessment: Assessment) -> Self:
        digest, blocked = data_digest(result.analysis.data), is_blocked(assessment.concerns)
        return cls(key, digest, assessment.scorer, assessment.block_losses, result.name, blocked)


@dataclass(frozen=True)
class Standing:
    """An entry's place among those with the same data and scorer."""

    key: str
    group: tuple[str, str]  # the digest and the scorer
    rank: int | None = None  # 1 is the one to use; None when the entry has no score
    risk: float = np.nan
    gap: float = np.nan  # above the lowest risk, which is that of an unblocked entry if there is one
    gap_se: float = np.nan
    tied: bool = False  # with the lowest risk, or below it
    blocked: bool = False

    @property
    def verdict(self) -> str:
        if self.rank is None:
            return "not scored"
        if self.blocked:
            return "blocked"
        return "chosen" if self.rank == 1 else "tied" if self.tied else "worse"


def rank(entries: Iterable[Entry]) -> list[Standing]:
    """Groups in the order first met, each from first to last. Equal risks keep the order given."""
    groups: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[entry.digest, entry.scorer].append(entry)
    standings = []
    for group, members in groups.items():
        if scored := [entry for entry in members if _is_scored(entry)]:
            standings += _rank_group(group, scored)
        standings += [
            Standing(each.key, group, blocked=each.blocked) for each in members if not _is_scored(each)
        ]
    return standings


def standard_error(block_losses: Floats) -> Any:
    """Of the mean along the last axis."""
    return block_losses.std(axis=-1, ddof=1) / np.sqrt(block_losses.shape[-1])


def _is_scored(entry: Entry) -> bool:
    return len(entry.block_losses) > 1 and bool(np.isfinite(sum(entry.block_losses)))


def _rank_group(group: tuple[str, str], entries: list[Entry]) -> list[Standing]:
    losses = np.array([entry.block_losses for entry in entries], float)
    risks = losses.mean(axis=1)
    blocked = np.array([entry.blocked for entry in entries])
    lowest = np.lexsort((risks, blocked))[0]
    gaps, errors = risks - risks[lowest], standard_error(losses - losses[lowest])
    critical = stdtrit(losses.shape[1] - 1, (1 + LEVEL) / 2)
    tied = gaps <= np.maximum(critical * errors, NEGLIGIBLE_SHARE * abs(risks[lowest]))
    preferred = tied & np.array([entry.estimator == PREFERRED for entry in entries])
    order = np.lexsort((risks, ~preferred, ~tied, blocked))
    return [
        Standing(
            entries[i].key,
            group,
            place,
            float(risks[i]),
            float(gaps[i]),
            float(errors[i]),
            bool(tied[i]),
            entries[i].blocked,
        )
        for place, i in enumerate(order, start=1)
    ]
