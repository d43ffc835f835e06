"""Threads that share a pass over batches of rows. Their number changes no result."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from threadpoolctl import threadpool_limits

from doselab.models.data.folds import CHUNK_ROWS

Item = TypeVar("Item")
Output = TypeVar("Output")

MOST_THREADS = 4  # each holds a batch in memory

_count: ContextVar[int] = ContextVar("batch_threads", default=1)


@contextmanager
def batch_threads() -> Iterator[None]:
    """Take over the threads that BLAS may use. NumPy's and SciPy's pools would fight over small solves."""
    with threadpool_limits(1, "blas") as limits:
        count = max(limits.get_original_num_threads().get("blas") or 1, _count.get())
        token = _count.set(min(count, MOST_THREADS))
        try:
            yield
        finally:
            _count.reset(token)


def in_threads(function: Callable[[Item], Output], items: Iterable[Item], rows: int) -> Iterator[Output]:
    """`map`, for the batches of so many rows. Inside `batch_threads` it works a few of them ahead."""
    if (count := _count.get()) == 1 or rows <= CHUNK_ROWS:
        yield from map(function, items)
        return
    ahead: deque[Future[Output]] = deque()
    with ThreadPoolExecutor(count) as pool:
        for item in items:
            ahead.append(pool.submit(function, item))
            if len(ahead) > count:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
