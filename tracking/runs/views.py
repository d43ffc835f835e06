"""Saved views in MLflow's UI, which otherwise opens on a folded parent run and plots against the step."""

import json
from typing import Any

from doselab.models.errors import DoselabError
from doselab.tracking.runs.drafts import Draft
from doselab.tracking.runs.lifecycle import ActiveRun
from doselab.tracking.runs.queries import RANK_TAG, VERDICT_TAG, rivals_filter
from doselab.tracking.runs.studies import cells_filter
from doselab.tracking.store.connection import connect, runs_url, store_errors

VIEW_TAG = "doselab.view"  # on the latest run, so that `doselab server` can link to its view
_CHART = {"metricSectionId": "curves", "isGenerated": False, "deleted": False, "runsCountToCompare": 10}
_SECTION = {"uuid": "curves", "name": "Curves", "display": True, "isReordered": True, "columns": 1}


def save_curves_view(top: ActiveRun, fit: Draft) -> str:
    """Save the view of all finished rivals of `fit`, ranked and overlaid, and return its link."""
    digest, scorer = fit.params["data.digest"], fit.tags["doselab.scorer"]
    metrics = ("average_slope", "average_slope_se", "curve_risk", "test_mse")
    columns = [f"tags.`{RANK_TAG}`", f"tags.`{VERDICT_TAG}`", *(f"metrics.`{name}`" for name in metrics)]
    state = _state(rivals_filter(digest, scorer), [*columns, "params.`resolved.density`"], "curve")
    title = f"{fit.params['data.outcome'][:40]} by {fit.params['data.dose'][:40]} ({digest[:6]})"
    return _save(top, f"{digest}{scorer}", title, state, "&compareRunsMode=CHART")


def save_study_view(study: ActiveRun, score: str) -> str:
    """A row for each scenario and estimator, with its scores."""
    metrics = dict.fromkeys([score, "curve_mse", "coverage", "interval_width", "flat_rejected", "failed"])
    columns = ["params.`scenario`", "params.`estimator`", *(f"metrics.`{name}`" for name in metrics)]
    return _save(
        study, study.id, study.draft.name[:80], _state(cells_filter(study.id), columns, "estimate"), ""
    )


def view_url(experiment: str, view: str | None, server: str | None = None) -> str:
    """`view` is a run's tag."""
    return runs_url(experiment, server) + (f"&viewStateShareKey={view}" if view else "")


def _state(filter: str, columns: list[str], series: str) -> dict[str, Any]:
    """Sorted by the first column."""
    chart = {
        "uuid": "curve",
        "type": "LINE",
        "metricKey": series,
        "selectedMetricKeys": [series],
        "xAxisKey": "metric",
        "selectedXAxisMetricKey": "dose",
        "useGlobalXaxisKey": False,
        "lineSmoothness": 0,
        "displayPoints": False,
    }
    return {
        "searchFilter": filter,
        "orderByKey": columns[0],
        "orderByAsc": True,
        "selectedColumns": columns,
        "compareRunSections": [_SECTION | {"cardHeight": 440}],
        "compareRunCharts": [_CHART | chart],
        "isAccordionReordered": True,
    }


def _save(run: ActiveRun, key: str, title: str, state: dict[str, Any], mode: str) -> str:
    client, view = connect(), {"name": title, "createdAt": run.draft.started, "state": json.dumps(state)}
    try:
        with store_errors():
            # The user may have adjusted it since.
            if (tag := f"mlflow.sharedViewState.{key}") not in client.get_experiment(run.experiment_id).tags:
                client.set_experiment_tag(run.experiment_id, tag, json.dumps(view))
            client.set_tag(run.id, VIEW_TAG, key + mode)
    except DoselabError:  # the runs are recorded, and a convenience must not fail the command
        return view_url(run.experiment_id, None)
    return view_url(run.experiment_id, key + mode)
