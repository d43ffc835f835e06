import os
import signal
from itertools import count, islice

import pytest

from doselab.models.errors import InputError
from doselab.models.runtime.workers import WorkerLost, Workers


def test_workers_are_other_processes_on_one_thread_and_take_items_only_as_needed():
    def describe(item):
        import numpy  # noqa: F401
        from threadpoolctl import threadpool_info

        return item, os.getpid(), max(pool["num_threads"] for pool in threadpool_info())

    items = count()
    outputs = Workers(2).map(describe, items)
    numbers, processes, threads = zip(*islice(outputs, 20), strict=True)
    outputs.close()
    assert len(set(numbers)) == 20
    assert os.getpid() not in processes
    assert set(threads) == {1}
    assert next(items) <= 24


def test_the_work_of_a_dead_worker_is_done_again_and_a_deadly_item_is_named(tmp_path):
    def work(item):
        is_unlucky = item == 1 and not (tmp_path / "died").exists()
        if is_unlucky:
            (tmp_path / "died").touch()
        if is_unlucky or item == 6:
            os.kill(os.getpid(), signal.SIGKILL)
        return item

    assert sorted(Workers(2).map(work, range(9), lambda item: -item)) == [-6, 0, 1, 2, 3, 4, 5, 7, 8]
    with pytest.raises(WorkerLost):
        list(Workers(2).map(work, [6]))


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_error_reaches_the_caller(jobs):
    with pytest.raises(ZeroDivisionError):
        list(Workers(jobs).map(lambda item: 1 / item, [0]))


def test_no_items_start_no_workers():
    assert list(Workers(scheduler="nonsense://").map(abs, [])) == []


def test_bad_settings_are_refused():
    with pytest.raises(InputError, match="at least 1"):
        Workers(0)
    with pytest.raises(InputError, match="Cannot reach a Dask scheduler"):
        list(Workers(scheduler="nonsense://127.0.0.1:1").map(abs, [1]))
