"""A run's verdict and rank, where MLflow's UI shows them. In chart mode it shows only the name."""

import re

from mlflow.entities import RunTag

from doselab.tracking.runs.queries import RANK_TAG, VERDICT_TAG, FitRun
from doselab.tracking.store.connection import connect, store_errors

NUMBERED_RANKS = 20  # or each new fit would have to relabel every run below it
_SUFFIX = re.compile(r" · (chosen|tied|worse|blocked|not scored)$")


def label_run(run: FitRun, verdict: str, rank: int | None) -> bool:
    """Whether anything changed. Tags sort as text, so ranks have two digits."""
    place = f"{rank:02}" if rank and rank <= NUMBERED_RANKS else f"{NUMBERED_RANKS + 1}+"
    tags = {
        VERDICT_TAG: verdict,
        RANK_TAG: place,
        "mlflow.runName": f"{_SUFFIX.sub('', run.name)} · {verdict}",
    }
    if changed := [RunTag(key, value) for key, value in tags.items() if run.tags.get(key) != value]:
        with store_errors():
            connect().log_batch(run.id, tags=changed, synchronous=True)
    return bool(changed)
