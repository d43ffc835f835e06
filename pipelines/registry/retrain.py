"""The retrain job: refit a champion's config on a new table, gate it, promote it, and say what changed."""

from pathlib import Path
from typing import Any

from doselab.models.constants import MATERIAL_CHANGE
from doselab.models.runtime.workers import Workers
from doselab.pipelines.fit.config import input_files, stored_config
from doselab.pipelines.fit.job import run_fit
from doselab.pipelines.registry.gate import Checks
from doselab.pipelines.registry.history import history_of
from doselab.pipelines.registry.promote import Refused, check_request, promote
from doselab.pipelines.report.changes import changes_report
from doselab.pipelines.report.exports import prepare_folder, writing_in
from doselab.pipelines.report.terminal import printable
from doselab.tracking.registry import versions
from doselab.tracking.store.connection import connect, store_errors

REPORT = "changes.html"


def retrain(
    name: str,
    data: str,
    *,
    alias: str = "champion",
    reason: str | None = None,
    force: bool = False,
    material: float = MATERIAL_CHANGE,
    changes: dict[str, Any] | None = None,
    workers: Workers | None = None,
    out: Path | None = None,
) -> dict[str, Any]:
    """`changes` override the config. A refused run stays recorded, with its report, and is not registered."""
    check_request(name, alias, reason, force, material)
    champion = versions.fit_of(holder := versions.required_holder(name, alias))
    with store_errors():
        experiment = connect().get_experiment(champion.experiment_id).name
    config = stored_config(champion.id, {"experiment": experiment} | (changes or {}) | {"data": data})
    if out:
        prepare_folder(out, [REPORT], input_files(data))
    fitted = run_fit(config, workers=workers, out=out)
    run_ids = [each["run_id"] for each in fitted["runs"]]

    def report(checks: Checks, run_id: str, outcome: str) -> None:
        page = changes_report(checks, history_of(name), outcome, f"version {holder.number}", fitted["data"])
        if out:
            with writing_in(out):
                (out / REPORT).write_text(page, encoding="utf-8")
        with store_errors():
            connect().log_text(run_id, page, REPORT)

    try:
        done = promote(name, run_ids=run_ids, alias=alias, reason=reason, force=force, material=material)
    except Refused as refusal:
        run_id, flags = refusal.result["run_id"], refusal.result["needs"]
        report(refusal.checks, run_id, f"Not promoted: @{alias} stays as it was. To promote it, add {flags}.")
        refusal.result = fitted | refusal.result
        refusal.add_note(
            f"It need not be fitted again: doselab promote '{name}' --alias {alias} --run {run_id}"
        )
        raise
    outcome = f"Promoted: models:/{name}@{alias} is now version {done.version.number}."
    report(done.checks, done.version.run_id, f"{outcome} {reason or ''}".strip())
    print(printable(f"\n{outcome}\n{done.reason}"))
    return fitted | done.result
