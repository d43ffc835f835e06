"""The parameters, metrics and tags of a fit's run. `queries` reads them back."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from doselab.models.analysis import Result
from doselab.models.arrays import Floats, weighted_quantile
from doselab.models.data.sample import Sample
from doselab.models.diagnostics.assessment import Assessment
from doselab.models.diagnostics.digest import data_digest
from doselab.models.estimands.curve import Curve
from doselab.tracking.runs.drafts import Draft, as_text
from doselab.tracking.runs.queries import RECORD_FORMAT
from doselab.tracking.store.redaction import redact

# The curve's columns that become stepped metrics, which the UI can overlay against `dose`.
_SERIES = {
    "dose": "dose",
    "curve": "estimate",
    "curve_lower": "lower",
    "curve_upper": "upper",
    "curve_supported": "supported",
}


def log_data(draft: Draft, data: Sample, name: str, source: str) -> None:
    """The data's name, digest and schema, and none of its rows."""
    roles, digest = data.roles, data_digest(data)
    counts = {"rows": len(data), "dropped_rows": data.dropped_rows}
    given = {role: columns for role, columns in asdict(roles).items() if columns}
    draft.log(params={"data": {"name": name, "digest": digest} | counts | given})
    types = dict.fromkeys(roles.columns("numbers", "either"), "double")
    types |= {name: "string" for name in roles.columns("labels") if name != roles.dose}
    schema = [{"name": column, "type": kind, "required": True} for column, kind in types.items()]
    draft.dataset = {
        "name": redact(name)[:500],
        "digest": digest[:32],
        "source_type": "local",
        "source": json.dumps({"uri": as_text(source)}),
        "schema": json.dumps({"mlflow_colspec": schema}),
        "profile": json.dumps({"num_rows": len(data)}),
    }


def log_settings(draft: Draft, settings: Mapping[str, Any]) -> None:
    """One estimator's resolved settings, under keys that MLproject does not declare."""
    chosen = {key: value for key, value in settings.items() if key not in ("estimators", "options")}
    [estimator] = settings["estimators"]
    draft.log(params={"fit": {"estimator": estimator} | chosen, "options": settings["options"]})
    draft.log(tags={"doselab.format": RECORD_FORMAT})


def log_result(draft: Draft, result: Result) -> None:
    density, sample = result.analysis.problem.density, result.analysis.sample
    resolved = {"density": density.name, "atoms": sample.atoms, "rows": len(sample)}
    resolved["imputations"] = len(result.analysis.imputations) if result.analysis.data.has_gaps else 0
    tuned = _tuned(result.name, result.fit.tuned) | _tuned("density", density.tuned)
    columns, slope = result.curve.curve(_median_last(result.curve)), result.curve.average_slope()
    draft.log(
        params={"resolved": resolved, "tuned": tuned},
        metrics={
            "fit_seconds": result.seconds,
            "flat_p_value": result.curve.flat_p_value(),
            "average_slope": slope["estimate"].item(),
            "average_slope_se": slope["std_error"].item(),
        },
        series={key: columns[column].tolist() for key, column in _SERIES.items()},
    )
    if sample.notes:  # from reading the table, and from trimming it
        draft.log(tags={"doselab.data_notes": " ".join(sample.notes)})


def _median_last(curve: Curve) -> Floats:
    """The UI shows a metric's last step as the run's value, and sorts a chart's steps by their dose."""
    doses, median = np.sort(curve.nodes), weighted_quantile(curve.nodes, 0.5, curve.shares)
    return np.append(doses[doses != median], median)


def _tuned(owner: str, values: Mapping[str, Any]) -> dict[str, str]:
    # As text, since a mapping's keys may be column names, which MLflow would refuse in a key.
    return {f"{owner}.{key}": as_text(value) for key, value in values.items()}


def log_assessment(draft: Draft, assessment: Assessment) -> None:
    """The diagnostics, with all that ranking and promotion need, so that they download nothing."""
    # Blocking ones first, and each cut short, so that the list stays whole JSON within a tag's length.
    concerns = sorted(assessment.concerns, key=lambda concern: not concern.blocking)
    room = 3500 // max(len(concerns), 1)
    draft.log(
        metrics=assessment.metrics,
        tags={
            "doselab.scorer": assessment.scorer,
            "doselab.block_losses": list(map(float, assessment.block_losses)),
            "doselab.concerns": [
                {"code": each.code, "message": redact(each.message)[:room], "blocking": bool(each.blocking)}
                for each in concerns
            ],
        },
    )
