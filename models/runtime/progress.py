"""Long stages announce themselves here, and whoever owns the terminal may listen."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[int], None]
Listener = Callable[[str, int | None], AbstractContextManager[Advance]]

_listener: ContextVar[Listener | None] = ContextVar("progress_listener", default=None)


def stage(title: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """A stage of `total` steps, or of unknown length. Call what it yields with the steps just done."""
    listener = _listener.get()
    return listener(title, total) if listener else nullcontext(lambda steps: None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send the stages begun inside the block to `listener`; None silences them."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
