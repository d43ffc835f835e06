"""Time the default fit, with bands, beside each doubly robust peer. Imports are not timed on either side."""

import argparse
import signal
import subprocess
import tempfile
import time

import pandas as pd

from benchmarks.peers.store import PEERS_PYTHON, ROOT, write_sample
from doselab import DoseResponse
from doselab.models.designs import make_design

DOUBLY_ROBUST = ("skcausal_dr", "npdoseresponse_dr", "econml_spline")


def time_doselab(draw):
    sample = draw.sample
    frame = pd.DataFrame(sample.covariates, columns=sample.roles.covariates)
    frame = frame.assign(dose=sample.dose, outcome=sample.outcome)
    start = time.perf_counter()
    model = DoseResponse().fit(frame, dose="dose", outcome="outcome", covariates=sample.roles.covariates)
    model.curve(draw.doses)
    return time.perf_counter() - start


def peer_cell(peer, folder, limit, ours):
    command = [PEERS_PYTHON, "-m", "benchmarks.peers.stopwatch", peer, folder, str(limit)]
    finished = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    if finished.returncode == -signal.SIGALRM:
        return f"over {limit} s (over {limit / ours:.1f}×)"
    if finished.returncode:
        return "failed"
    seconds = float(finished.stdout)
    return f"{seconds:.1f} s ({seconds / ours:.1f}×)"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--design", default="fong", help="default: fong, which has 10 covariates")
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument(
        "--limits", type=int, nargs="+", default=[15, 40], help="seconds a peer gets, by size"
    )
    arguments = parser.parse_args()
    if len(arguments.rows) != len(arguments.limits):
        parser.error("give one limit for each number of rows")

    time_doselab(make_design(arguments.design, {"rows": 300}).draw(0))  # pays for the lazy imports
    print("| rows | doselab |", " | ".join(DOUBLY_ROBUST), "|")
    print("|---:" * (2 + len(DOUBLY_ROBUST)) + "|")
    with tempfile.TemporaryDirectory() as out:
        for rows, limit in zip(arguments.rows, arguments.limits, strict=True):
            draw = make_design(arguments.design, {"rows": rows}).draw(1)
            ours, folder = time_doselab(draw), write_sample(out, draw)
            cells = [peer_cell(peer, folder, limit, ours) for peer in DOUBLY_ROBUST]
            print(f"| {rows:,} | {ours:.1f} s |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
