"""A saved view in MLflow's UI, which otherwise opens on a folded parent run and plots against the step."""

import json

from doselab.models.errors import DoselabError
from doselab.tracking.runs.drafts import Draft
from doselab.tracking.runs.lifecycle import KIND_TAG
from doselab.tracking.store.connection import connect, runs_url, store_errors

_RISK = "metrics.`curve_risk`"
_CHART = {"metricSectionId": "curves", "isGenerated": False, "deleted": False, "runsCountToCompare": 10}


def save_curves_view(experiment: str, fit: Draft) -> str:
    """Save the view of all fits to the same data as `fit`, ranked and overlaid, and return its link."""
    digest = fit.params["data.digest"]
    curves = {
        "uuid": "curve",
        "type": "LINE",
        "metricKey": "curve",
        "selectedMetricKeys": ["curve"],
        "xAxisKey": "metric",
        "selectedXAxisMetricKey": "dose",
        "useGlobalXaxisKey": False,
        "lineSmoothness": 0,
        "displayPoints": False,
    }
    state = {
        "searchFilter": f"tags.`{KIND_TAG}` = 'fit' AND params.`data.digest` = '{digest}'",
        "orderByKey": _RISK,
        "orderByAsc": True,
        "selectedColumns": [_RISK, "metrics.`test_mse`", "params.`resolved.density`", "attributes.`Models`"],
        "compareRunSections": [
            {
                "uuid": "curves",
                "name": "Curves",
                "display": True,
                "isReordered": True,
                "columns": 1,
                "cardHeight": 440,
            }
        ],
        "compareRunCharts": [_CHART | curves],
        "isAccordionReordered": True,
    }
    title = f"{fit.params['data.outcome'][:40]} by {fit.params['data.dose'][:40]} ({digest[:6]})"
    view = {"name": title, "createdAt": fit.started, "state": json.dumps(state)}
    try:
        with store_errors():
            # The user may have adjusted it since.
            if (key := f"mlflow.sharedViewState.{digest}") not in connect().get_experiment(experiment).tags:
                connect().set_experiment_tag(experiment, key, json.dumps(view))
    except DoselabError:  # the runs are recorded, and a convenience must not fail the command
        return runs_url(experiment)
    return f"{runs_url(experiment)}&compareRunsMode=CHART&viewStateShareKey={digest}"
