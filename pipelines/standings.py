"""Recorded runs in the order that `compare` shows and that `--register` and `promote` choose by."""

from collections.abc import Iterable

from doselab.models.diagnostics.ranking import Entry, Standing, rank
from doselab.tracking.runs.queries import FitRun


def rank_runs(runs: Iterable[FitRun]) -> list[Standing]:
    return rank(
        Entry(run.id, run.data_digest, run.scorer, run.block_losses, run.estimator, bool(objections_to(run)))
        for run in runs
    )


def objections_to(run: FitRun) -> list[str]:
    """The messages of its blocking concerns."""
    return [concern["message"] for concern in run.concerns if concern["blocking"]]
