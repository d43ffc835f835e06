"""Real workers, a real scheduler, and real signals."""

import signal
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest

from doselab.models.arrays import child_seed
from doselab.models.errors import DoselabError
from doselab.pipelines.simulate.replicate import run_replicate
from doselab.tracking.runs.provenance import software

pytestmark = pytest.mark.usefixtures("no_figures")

SEEDS = [child_seed(0, "replicate", number) for number in range(8)]
EIGHT = ("--replicates", 8)


def assert_same_as_one_worker(lab, *extra):
    names = ("replicates.csv", "summary.csv", "curves.csv")
    found = [lab.table(name) for name in names]
    assert found[0].error.isna().all()
    assert lab.run(*EIGHT, *extra, "--experiment", "one worker") == 0
    for name, table in zip(names, found, strict=True):
        pd.testing.assert_frame_equal(table, lab.table(name), check_exact=True)


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("more", ["unadjusted", pytest.param("gbm,nn,dr", marks=pytest.mark.slow)])
def test_a_dask_cluster_that_loses_a_worker_gives_the_same_numbers(lab, more):
    from distributed import LocalCluster

    death = lab.folder / f"die-{SEEDS[4]}"
    death.touch()
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        assert lab.run(*EIGHT, "--estimator", more, "--scheduler", cluster.scheduler_address) == 0
    assert not death.exists()
    assert_same_as_one_worker(lab, "--estimator", more)


@pytest.mark.parametrize("stop", [signal.SIGKILL, pytest.param(signal.SIGINT, marks=pytest.mark.slow)])
def test_two_workers_are_stopped_and_resumed_to_the_same_numbers(lab, stop, capsys):
    hangs = [lab.folder / f"hang-{seed}" for seed in SEEDS[5:]]
    for path in [*hangs, lab.folder / "drawn"]:
        path.touch()
    command = [sys.executable, "-m", "doselab", *lab.arguments(*EIGHT, "--jobs", 2)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: set(SEEDS[5:7]) <= {seed for seed, _ in lab.drawn()} or process.poll())
            workers = psutil.Process(process.pid).children()
            assert lab.run(*EIGHT) == 2
            assert "already running" in capsys.readouterr().err
            process.send_signal(stop)
            errors = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    wait_until(lambda: all(map(has_ended, workers)))
    if stop == signal.SIGINT:
        assert (process.returncode, lab.runs("study")[0].info.status) == (130, "KILLED")
        assert "5 of 8 replicates are saved" in errors
        assert "Traceback" not in errors
    for path in hangs:
        path.unlink()
    assert lab.run(*EIGHT) == 0
    assert [seed for seed, _ in lab.drawn()[1:]] == SEEDS[5:]
    assert [run.info.status for run in lab.runs("study")] == ["FINISHED"]
    assert_same_as_one_worker(lab)


def test_a_worker_with_other_software_is_refused():
    with pytest.raises(DoselabError, match="A worker has numpy"):
        run_replicate(None, ("scenario", 0), software() | {"numpy": "1.0"})
