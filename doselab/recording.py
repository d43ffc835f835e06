"""A fit made in Python, as an MLflow run."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from doselab.dose_response import DoseResponse
from doselab.models.errors import InputError
from doselab.tracking.store.redaction import redact


def record(
    model: DoseResponse,
    *,
    experiment: str | None = None,
    data: str | Path | None = None,
    name: str | None = None,
    tags: Mapping[str, Any] | None = None,
    **questions: Any,
) -> str:
    """Save a fitted model as an MLflow run, the one that `doselab fit` would make, and return its id.

    Inside a run of your own it is nested, and by default in that run's experiment.

    Parameters
    ----------
    model
        What `DoseResponse.fit` returned.
    experiment
        The MLflow experiment, which is created if new.
    data
        The table's path, where it has one, so that the run's config.yaml can read it again. It is left
        out if the fit was of other rows.
    name, tags
        The run's. Its verdict is added to the name.
    questions
        As for `DoseResponse.report`.

    Examples
    --------
    >>> run_id = record(model, experiment="ads")
    """
    from doselab.pipelines.fit.job import holds_the_sample, record_results

    result, asked = model._own("Runs").own, model._asked(questions)
    if reserved := [key for key in tags or {} if not re.fullmatch(r"(?!doselab\.)[\w. -]{1,250}", str(key))]:
        raise InputError(
            f"The tag {reserved[0]!r} cannot be used. Take letters, digits, '_', '-' and '.', "
            "and do not start with 'doselab.'."
        )
    source = None if data is None else str(data)
    if source and not holds_the_sample(source, result.analysis):
        note = "Note: %r does not hold just the rows that were fitted, so the run's config does not name it."
        logging.getLogger("doselab").warning(note, redact(source))
        source = None
    [run_id] = record_results(
        [result], experiment=experiment, data_name=source, asked=asked, name=name, tags=tags
    )
    return run_id
