"""A fit to a folder and back, in the format of a logged model."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile

from doselab.models.errors import InputError
from doselab.models.rows.storage import CURVE, Stored
from doselab.pipelines.report.exports import writing_in
from doselab.tracking.registry.served_model import save_model

# All that a model's folder holds. Anything else in one is the user's.
_MODEL_FILES = re.compile(
    r"MLmodel|code|horizons|(curve|rows|payoff)\.(json|npz)|(conda|python_env)\.yaml|requirements\.txt"
)


def save(content: Stored, folder: Path) -> None:
    """An earlier model there is replaced only once the new one is whole."""
    folder = folder.resolve()
    if folder == Path.cwd():  # replacing it would leave the program in a deleted folder
        raise InputError("A model needs a folder of its own, and not the working directory. Name one.")
    if folder.exists() and not _is_replaceable(folder):
        raise InputError(f"{folder} holds something other than a saved model. Choose a new folder.")
    with writing_in(folder.parent), TemporaryDirectory(dir=folder.parent, prefix=".doselab-") as staging:
        (new := Path(staging) / "new").mkdir()
        save_model(content, new)
        if folder.exists():
            folder.rename(Path(staging) / "old")
        new.rename(folder)


def load(source: str) -> Stored:
    """From a folder, or from an MLflow URI such as models:/NAME@ALIAS."""
    if not re.match(r"(models|runs):/", source):
        return _read(Path(source).expanduser(), source)
    from mlflow.artifacts import download_artifacts

    from doselab.tracking.store.connection import connect, registry_uri, store_errors, tracking_uri

    connect()
    with TemporaryDirectory() as folder:
        with store_errors():
            path = download_artifacts(
                source, dst_path=folder, tracking_uri=tracking_uri(), registry_uri=registry_uri()
            )
        return _read(Path(path), source)


def _is_replaceable(folder: Path) -> bool:
    if not folder.is_dir():
        return False
    names = [path.name for path in folder.iterdir()]
    return not names or ({"MLmodel", CURVE} <= set(names) and all(map(_MODEL_FILES.fullmatch, names)))


def _read(folder: Path, source: str) -> Stored:
    if not (folder / CURVE).is_file():
        raise InputError(f"{source} holds no doselab model: it has no {CURVE}.")
    try:
        return Stored.read(folder)
    except (OSError, ValueError, LookupError, TypeError, BadZipFile) as error:
        raise InputError(f"The model in {source} cannot be read: {error}") from None
