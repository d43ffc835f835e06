"""The one ranking of curves, for comparisons and promotion alike."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import stdtrit

from doselab.models.arrays import Floats
from doselab.models.curve import LEVEL
from doselab.models.diagnostics.digest import data_digest

if TYPE_CHECKING:
    from doselab.models.analysis import Result
    from doselab.models.diagnostics.assessment import Assessment

NEGLIGIBLE_SHARE = 0.1  # of the best risk; a paired test alone would tell near-identical curves apart


@dataclass(frozen=True)
class Entry:
    """A run, or a fresh fit, to be ranked. `key` is whatever its caller knows it by."""

    key: str
    digest: str
    scorer: str
    block_losses: Sequence[float]

    @classmethod
    def of(cls, key: str, result: Result, assessment: Assessment) -> Self:
        return cls(key, data_digest(result.analysis.data), assessment.scorer, assessment.block_losses)


@dataclass(frozen=True)
class Standing:
    """An entry's place among those with the same data and scorer."""

    key: str
    group: tuple[str, str]  # the digest and the scorer
    rank: int | None = None  # 1 is the best; None when the entry has no score
    risk: float = np.nan
    gap: float = np.nan  # the risk above the best one's
    gap_se: float = np.nan
    tied: bool = False  # with the best, or the best itself

    @property
    def verdict(self) -> str:
        if self.rank is None:
            return "not scored"
        return "best" if self.rank == 1 else "tied" if self.tied else "worse"


def rank(entries: Iterable[Entry]) -> list[Standing]:
    """Groups in the order first met, each from best to worst. Equal risks keep the order given."""
    groups: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[entry.digest, entry.scorer].append(entry)
    standings = []
    for group, members in groups.items():
        if scored := [entry for entry in members if _is_scored(entry)]:
            standings += _rank_group(group, scored)
        standings += [Standing(entry.key, group) for entry in members if not _is_scored(entry)]
    return standings


def standard_error(block_losses: Floats) -> Any:
    """Of the mean along the last axis."""
    return block_losses.std(axis=-1, ddof=1) / np.sqrt(block_losses.shape[-1])


def _is_scored(entry: Entry) -> bool:
    return len(entry.block_losses) > 1 and bool(np.isfinite(sum(entry.block_losses)))


def _rank_group(group: tuple[str, str], entries: list[Entry]) -> list[Standing]:
    losses = np.array([entry.block_losses for entry in entries], float)
    risks = losses.mean(axis=1)
    order = np.argsort(risks, kind="stable")
    best = order[0]
    gaps, errors = risks - risks[best], standard_error(losses - losses[best])
    critical = stdtrit(losses.shape[1] - 1, (1 + LEVEL) / 2)
    tied = gaps <= np.maximum(critical * errors, NEGLIGIBLE_SHARE * abs(risks[best]))
    return [
        Standing(
            entries[i].key, group, place, float(risks[i]), float(gaps[i]), float(errors[i]), bool(tied[i])
        )
        for place, i in enumerate(order, start=1)
    ]
