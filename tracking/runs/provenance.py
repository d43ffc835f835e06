"""Which code made a run, and who ran it."""

from functools import cache
from hashlib import sha256
from importlib import import_module
from importlib.metadata import distributions
from itertools import islice
from pathlib import Path

from doselab import __version__

_PACKAGE = Path(__file__).parents[2]
_LIBRARIES = ("lightgbm", "numba", "numpy", "optuna", "scikit-learn", "scipy", "statsmodels", "torch")


@cache
def code_digest() -> str:
    """A hash of the statistics and the pipelines, which tells apart edits that no commit or version does."""
    digest = sha256()
    for name in ("models", "pipelines"):
        folder = Path(import_module(f"doselab.{name}").__path__[0])
        for path in sorted(folder.rglob("*.py")):
            digest.update(path.relative_to(folder).as_posix().encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()[:16]


def software() -> dict[str, str]:
    """The code that a numerical result depends on."""
    installed = (each for name in _LIBRARIES for each in islice(distributions(name=name), 1))
    return {"doselab": code_digest()} | {each.name: each.version.partition("+")[0] for each in installed}


@cache
def _commit() -> str | None:
    from mlflow.utils.git_utils import get_git_commit

    # An installed copy may lie inside the user's own repository, whose commit is not ours.
    root = _PACKAGE.parent
    return get_git_commit(str(root)) if (root / "MLproject").exists() else None


def code_tags() -> dict[str, str]:
    from mlflow.tracking.context.default_context import DefaultRunContext

    tags = DefaultRunContext().tags() | {"doselab.version": __version__, "doselab.code_digest": code_digest()}
    return dict(tags) | ({"mlflow.source.git.commit": commit} if (commit := _commit()) else {})
