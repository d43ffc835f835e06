"""Runs wait on disk until the store has them, so that a lost server loses no result."""

import json
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from tempfile import mkdtemp
from typing import Self
from zipfile import BadZipFile

from filelock import FileLock
from platformdirs import user_data_path

from doselab.models.errors import DoselabError, InputError
from doselab.models.runtime.progress import stage
from doselab.tracking.runs.drafts import CAUSE_TAG, Draft, abandon
from doselab.tracking.store.connection import (
    StoreError,
    Unreachable,
    connect,
    experiment_id,
    if_visible,
    store_address,
    store_errors,
)
from doselab.tracking.store.redaction import redact_message

FORMAT_VERSION = 1
MANIFEST = "runs.json"
ORIGIN_TAG = "doselab.original_run_id"


def pending_folder() -> Path:
    return user_data_path("doselab") / "pending"


@dataclass(kw_only=True)
class PendingRuns:
    """A run and its children, parents first, in a folder with their files."""

    folder: Path
    store: str
    experiment: str
    drafts: list[Draft] = field(default_factory=list)

    @classmethod
    def create(cls, experiment: str) -> Self:
        return cls(folder=Path(mkdtemp(prefix="doselab-run-")), store=store_address(), experiment=experiment)

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            state = json.loads((folder / MANIFEST).read_bytes())
            if (version := state["format_version"]) == FORMAT_VERSION:
                drafts = [Draft(**values) for values in state["runs"]]
                kept = cls(folder=folder, store=state["store"], experiment=state["experiment"], drafts=drafts)
                kept._check_files(state.get("sizes", {}))
                return kept
        except (OSError, ValueError, LookupError, TypeError, BadZipFile) as error:
            raise InputError(
                f"{folder} holds no whole runs that doselab kept: {error}. Copy it again, or fit again "
                "from the config.yaml in it and delete it."
            ) from None
        raise InputError(f"{folder} has format {version}; this doselab reads {FORMAT_VERSION}. Upgrade it.")

    def _check_files(self, written: dict[str, int]) -> None:
        """Against the sizes that they had, or where the manifest lists none, against being empty."""
        from doselab.models.rows.storage import Stored

        sizes = self._sizes()
        for name in sizes | written:
            if name not in sizes or sizes[name] != written.get(name, sizes[name] or None):
                raise ValueError(f"{name} is missing, empty or cut short")
        for draft in self.drafts:
            if draft.has_model:
                Stored.read(self.files(draft))

    def _sizes(self) -> dict[str, int]:
        paths = (path for draft in self.drafts for path in self.files(draft).rglob("*") if path.is_file())
        return {path.relative_to(self.folder).as_posix(): path.stat().st_size for path in paths}

    def files(self, draft: Draft) -> Path:
        (path := self.folder / draft.tags.get(ORIGIN_TAG, draft.id)).mkdir(exist_ok=True)
        return path

    def deliver(self) -> None:
        """Send the runs, or keep them and say where."""
        unsent = list(self.drafts)
        try:
            with suppress(OSError):  # a full disk must not hold back what the store can still take
                self._write_manifest()
            with stage("Recording"):
                self._send(unsent)
        except BaseException as error:
            note = self._keep()
            if not isinstance(error, Unreachable):
                with suppress(DoselabError):
                    for draft in unsent:
                        abandon(draft.id, error)
            if not isinstance(error, Exception):
                error.add_note(note)
                raise
            cause = error if isinstance(error, DoselabError) else f"Recording the run failed: {error}."
            raise StoreError(redact_message(f"{cause}\n{note}")) from None
        shutil.rmtree(self.folder)

    def upload(self) -> None:
        """Send kept runs to the present store, which need not know them, and remove the folder."""
        with FileLock(self.folder / "upload.lock"):
            if not (self.folder / MANIFEST).exists():  # another upload came first
                return
            ids: dict[str, str] = {}
            for draft in self.drafts:
                if (parent := draft.tags.get("mlflow.parentRunId")) in ids:
                    draft.tags["mlflow.parentRunId"] = ids[parent]
                original = draft.id
                ids[original] = draft.id = self._find_or_create(draft)
            self._send(list(self.drafts))
            for draft in self.drafts:
                shutil.rmtree(self.files(draft))
            (self.folder / MANIFEST).unlink()
        (self.folder / "upload.lock").unlink(missing_ok=True)
        with suppress(OSError):  # the user may have put files of their own there
            self.folder.rmdir()

    def _find_or_create(self, draft: Draft) -> str:
        client = connect()
        with store_errors():
            if (run := if_visible(lambda: client.get_run(draft.id))) and run.info.lifecycle_stage == "active":
                if CAUSE_TAG in run.data.tags:
                    client.delete_tag(draft.id, CAUSE_TAG)
                return draft.id
            draft.tags[ORIGIN_TAG], experiment = draft.id, experiment_id(self.experiment)
            copies = client.search_runs([experiment], f"tags.`{ORIGIN_TAG}` = '{draft.id}'")
            run = (
                copies[0] if copies else client.create_run(experiment, draft.started, draft.tags, draft.name)
            )
        return str(run.info.run_id)

    def _send(self, unsent: list[Draft]) -> None:
        """Children first. What is left in `unsent` did not arrive."""
        while unsent:
            unsent[-1].send(self.files(unsent[-1]))
            unsent.pop()

    def _write_manifest(self) -> None:
        state = {"format_version": FORMAT_VERSION, "store": self.store, "experiment": self.experiment}
        contents = {"runs": [asdict(draft) for draft in self.drafts], "sizes": self._sizes()}
        (self.folder / MANIFEST).write_text(json.dumps(state | contents), encoding="utf-8")

    def _keep(self) -> str:
        """Move out of the temporary directory, and say what the user should do."""
        try:
            pending_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            self.folder = Path(shutil.move(self.folder, pending_folder()))
            self._write_manifest()
        except OSError as error:
            return (
                f"The runs could not be put in {pending_folder()}: {error}. "
                f"Copy {self.folder} somewhere safe, and later send it with `doselab upload FOLDER`."
            )
        return f"Nothing is lost: the runs are kept in {self.folder}. Send them later with `doselab upload`."


def pending_folders() -> list[Path]:
    """Oldest first."""
    manifests = sorted(pending_folder().glob(f"*/{MANIFEST}"), key=lambda path: path.stat().st_mtime)
    return [manifest.parent for manifest in manifests]
