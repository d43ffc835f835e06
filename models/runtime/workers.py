"""The one path for parallel work: simulation replicates and bootstrap resamples.

It feeds loky's and Dask's executors itself. `joblib.Parallel` runs ahead of a slow consumer without bound,
and gives up every item when one worker dies.
"""

import os
import pickle
import signal
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from threading import Thread
from time import sleep
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from doselab.models.errors import DoselabError, InputError

Item = TypeVar("Item")
Output = TypeVar("Output")

CONNECT_SECONDS = 10
QUEUED_PER_WORKER = 2  # enough that none waits, and few enough that memory does not grow with the items
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}


class WorkerLost(DoselabError):
    """One item keeps killing the worker that runs it."""


@dataclass(frozen=True)
class Workers:
    """Local processes (`jobs`; None for every core), or the Dask cluster at `scheduler`."""

    jobs: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"The number of jobs must be at least 1, not {self.jobs}.")

    def map(
        self,
        function: Callable[[Item], Output],
        items: Iterable[Item],
        if_lost: Callable[[Item], Output] | None = None,
    ) -> Generator[Output, None, None]:
        """Yield each item's output as it finishes, in any order. Each call runs on one thread.

        The items of a worker that dies are run again. One that kills a worker even when it runs alone raises
        `WorkerLost`, or gets its output from `if_lost`.
        """
        from joblib import cpu_count

        jobs, items = self.jobs or cpu_count(), iter(items)
        if jobs == 1 and not self.scheduler:
            for item in items:
                with threadpool_limits(1):
                    output = function(item)
                yield output
        elif first := list(islice(items, jobs)):
            with closing(_Cluster(self.scheduler) if self.scheduler else _Processes(len(first))) as pool:
                yield from _as_completed(pool, function, chain(first, items), if_lost)


def _as_completed(
    pool: "_Processes | _Cluster",
    function: Callable[[Item], Output],
    items: Iterator[Item],
    if_lost: Callable[[Item], Output] | None,
) -> Iterator[Output]:
    import cloudpickle

    pickled = cloudpickle.dumps(function)
    running: dict[Future[Output], Item] = {}
    suspects: list[Item] = []  # lost with a worker; each runs alone, to tell which one killed it
    while True:
        alone = bool(suspects) and not running
        room = 0 if suspects else max(QUEUED_PER_WORKER * pool.size() - len(running), 0)
        for item in [suspects.pop(0)] if alone else islice(items, room):
            running[pool.submit(pickled, item)] = item
        if not running:
            return
        # The timeout lets a cluster that has grown get more work.
        for future in wait(running, None if alone else 5, FIRST_COMPLETED).done:
            item = running.pop(future)
            if future.cancelled() or isinstance(future.exception(), ConnectionError):
                raise DoselabError("The Dask scheduler went away, or cancelled the work.")
            if not isinstance(future.exception(), pool.died):
                yield future.result()
            elif not alone:
                suspects.append(item)
            elif if_lost:
                yield if_lost(item)
            else:
                raise WorkerLost(
                    "A worker died twice on the same task, perhaps for lack of memory. Use fewer jobs."
                )


class _Processes:
    """A pool that replaces itself when a worker dies, which takes the others' items with it."""

    died = BrokenExecutor  # what a future raises when its worker is gone

    def __init__(self, count: int) -> None:
        from joblib.externals.loky import ProcessPoolExecutor

        self.count = count
        self.start = partial(ProcessPoolExecutor, count, initializer=_init_worker, initargs=(os.getpid(),))
        self.executor = self.start(env=_ONE_THREAD)

    def size(self) -> int:
        return self.count

    def submit(self, function: bytes, item: Any) -> Any:
        try:
            return self.executor.submit(_call, function, item)
        except BrokenExecutor:
            self.close()
            self.executor = self.start(env=_ONE_THREAD)
            return self.executor.submit(_call, function, item)

    def close(self) -> None:
        self.executor.shutdown(kill_workers=True)


class _Cluster:
    def __init__(self, address: str) -> None:
        from distributed import Client, KilledWorker

        self.died = KilledWorker
        try:
            self.client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot reach a Dask scheduler at {address!r}: {error}.") from None
        self.executor = self.client.get_executor(pure=False)

    def size(self) -> int:
        try:
            return max(sum(self.client.nthreads().values()), 1)
        except (OSError, RuntimeError) as error:
            raise DoselabError(f"The Dask scheduler went away: {error}") from None

    def submit(self, function: bytes, item: Any) -> Any:
        return self.executor.submit(_call, function, item)

    def close(self) -> None:
        self.client.close()


def _call(function: bytes, item: Any) -> Any:
    if "numba" not in sys.modules:  # it fixes its count as it loads, and Dask limits only the others
        os.environ.setdefault("NUMBA_NUM_THREADS", "1")
    work = pickle.loads(function)
    # Never undone, since a Dask worker may be running another call in another thread.
    threadpool_limits(1)
    return work(item)


def _init_worker(parent: int) -> None:
    """A local worker leaves Ctrl-C to its parent, and does not outlive one that is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=watch, daemon=True).start()
