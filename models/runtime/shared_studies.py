"""Where Optuna studies outlive the process, and the names that keep one problem's trials from another's."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from doselab.models.data.sample import Sample

if TYPE_CHECKING:
    from optuna.storages import BaseStorage


@dataclass(frozen=True)
class SharedStudies:
    """`scope` is a digest of all that a fit's losses depend on: its data, its settings and the code."""

    storage: BaseStorage
    scope: str

    def name(self, search: str, *details: object) -> str:
        return f"{search}-{digest(self.scope, *details)}"


_current: ContextVar[SharedStudies | None] = ContextVar("shared_studies", default=None)


def current() -> SharedStudies | None:
    return _current.get()


@contextmanager
def sharing(studies: SharedStudies) -> Iterator[None]:
    """Keep the searches begun inside the block in `studies`."""
    token = _current.set(studies)
    try:
        yield
    finally:
        _current.reset(token)


def digest(*parts: object) -> str:
    """The same for equal values in any process."""
    import joblib

    # A fresh copy of a sample has none of the cached properties, which depend on what ran before.
    return str(joblib.hash([replace(part) if isinstance(part, Sample) else part for part in parts], "sha1"))
