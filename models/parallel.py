"""The one path for parallel work: simulation replicates and bootstrap resamples."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

Item = TypeVar("Item")
Output = TypeVar("Output")


@dataclass(frozen=True)
class Workers:
    """Local processes (`jobs`; None for every core), or the Dask cluster at `scheduler`."""

    jobs: int | None = None
    scheduler: str | None = None

    def map(self, function: Callable[[Item], Output], items: Iterable[Item]) -> Iterator[Output]:
        """Yield each item's output as it finishes, in any order."""
        from joblib import Parallel, delayed

        pool = Parallel(n_jobs=self.jobs or -1, return_as="generator_unordered")
        yield from pool(delayed(function)(item) for item in items)
