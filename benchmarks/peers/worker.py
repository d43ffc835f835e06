"""Runs in the peers' environment: fits each peer named in the arguments to each sample folder on stdin."""

import contextlib
import io
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from benchmarks.peers import estimators
from benchmarks.peers.store import read_fit, read_sample, write_fit
from benchmarks.peers.tree_means import QuickPseudoOutcome


def fit(estimator, sample):
    start = time.process_time()
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            curve = estimator(**sample)
        result = {"curve": curve.tolist()} if np.isfinite(curve).all() else {"failure": "a non-finite curve"}
    except Exception as error:  # a peer's failure is one of the results
        result = {"failure": f"{type(error).__name__}: {error}"[:300]}
    return result | {"seconds": time.process_time() - start}


def main(peers):
    table = {peer: getattr(estimators, peer) for peer in peers}
    if "skcausal_dr" in table:
        table["skcausal_dr"] = partial(estimators.skcausal_dr, estimator=QuickPseudoOutcome)
    folders = map(Path, sys.stdin.read().splitlines())
    missing = [(folder, peer) for folder in folders for peer in peers if read_fit(folder, peer) is None]
    for folder, peer in tqdm(missing, unit="fit", disable=None):
        write_fit(folder, peer, fit(table[peer], read_sample(folder)))


if __name__ == "__main__":
    main(sys.argv[1:])
