"""Runs in the peers' environment: prints the wall seconds of one fit, or dies of SIGALRM at the limit."""

import contextlib
import io
import signal
import sys
import time
import warnings
from pathlib import Path

from benchmarks.peers import estimators
from benchmarks.peers.store import read_sample


def main(peer, folder, limit):
    sample = read_sample(Path(folder))
    signal.alarm(int(limit))
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        getattr(estimators, peer)(**sample)
    signal.alarm(0)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
