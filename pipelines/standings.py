"""Recorded runs in the order that `compare` shows and that `--register` and `promote` choose by."""

from collections.abc import Iterable
from contextlib import suppress

from doselab.models.diagnostics.ranking import Entry, Standing, rank
from doselab.models.errors import DoselabError
from doselab.tracking.runs.labels import label_run
from doselab.tracking.runs.queries import FitRun, rivals_of

ROUNDS = 3


def rank_runs(runs: Iterable[FitRun]) -> list[Standing]:
    return rank(
        Entry(run.id, run.data_digest, run.scorer, run.block_losses, run.estimator, bool(objections_to(run)))
        for run in runs
    )


def objections_to(run: FitRun) -> list[str]:
    """The messages of its blocking concerns."""
    return [concern["message"] for concern in run.concerns if concern["blocking"]]


def refresh_verdicts(run_id: str) -> None:
    """Write each rival's verdict and rank on it. Another fit may end meanwhile, so it looks again."""
    with suppress(DoselabError):  # the runs are recorded, and the next fit mends their labels
        for _ in range(ROUNDS):
            runs = {run.id: run for run in rivals_of(run_id)}
            if not sum(
                label_run(runs[each.key], each.verdict, each.rank) for each in rank_runs(runs.values())
            ):
                return
