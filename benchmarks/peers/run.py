"""Fit the peers to a study's samples, on one core. Run it again to resume, or to add replicates."""

import argparse
import os
import subprocess

from benchmarks.peers.samples import draws, load_study
from benchmarks.peers.store import OUT, PEERS, PEERS_PYTHON, ROOT, write_sample


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", help="a study's name or path, as for `doselab simulate`")
    parser.add_argument("--replicates", type=int, default=30)
    parser.add_argument("--only", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--fits", default=OUT, help="the folder for the samples and the peers' curves")
    arguments = parser.parse_args(argv)
    if not PEERS_PYTHON.exists():
        parser.error("the peers are not installed: run benchmarks/peers/install.sh")

    study = load_study(arguments.config)
    folders = [str(write_sample(arguments.fits, draw)) for _, _, draw in draws(study, arguments.replicates)]
    one_thread = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"], "1")
    command = [PEERS_PYTHON, "-m", "benchmarks.peers.worker", *arguments.only]
    subprocess.run(
        command, input="\n".join(folders), text=True, cwd=ROOT, env=os.environ | one_thread, check=True
    )


if __name__ == "__main__":
    main()
