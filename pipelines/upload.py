"""The upload job: send the runs that a lost store left on disk."""

from collections.abc import Sequence
from pathlib import Path

from doselab.models.errors import DoselabError
from doselab.models.runtime.progress import stage
from doselab.pipelines.report.terminal import printable, show_progress, tell
from doselab.pipelines.standings import refresh_verdicts
from doselab.tracking.runs.pending import PendingRuns, pending_folders
from doselab.tracking.store.connection import connect, store_address


def upload_kept(folders: Sequence[Path]) -> None:
    """Send `folders`, or else all that were meant for the present store. One bad folder stops no other."""
    failures: list[DoselabError] = []
    if not (waiting := folders or pending_folders()):
        print("No runs are waiting.")
    for folder in waiting:
        try:
            pending = PendingRuns.read(folder)
            if not folders and pending.store != store_address():
                # A private result must not reach a team's server by accident, nor the reverse.
                tell(
                    f"Skipped {folder}, which is meant for {pending.store}. Set MLFLOW_TRACKING_URI to that, "
                    f"or name the folder to send it to {store_address()}."
                )
                continue
            with show_progress(), stage("Uploading"):
                connect()
                pending.upload()
        except DoselabError as error:
            if folder.exists():
                error.add_note(f"{folder} is still there.")
            failures.append(error)
            continue
        for draft in [each for each in pending.drafts if "doselab.scorer" in each.tags][:1]:
            refresh_verdicts(draft.id)
        for draft in pending.drafts:
            print(printable(f"Uploaded {draft.id} ({draft.name}, {draft.status}) to {store_address()}"))
    for failure in failures[:-1]:
        tell("\n".join([f"Error: {failure}", *failure.__notes__]))
    if failures:
        raise failures[-1]
