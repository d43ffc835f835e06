"""Writes a store with a release of doselab, and packs it. A later release adds an archive; none is remade.

PYTHONPATH=CHECKOUT_OF_THE_RELEASE python make_store.py fixtures/d6bdc6b.tar.xz
"""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import tarfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

HOME = Path("/tmp/stored-analysis")
STORE = HOME / "mlflow.db"
DOSELAB = "import sys; sys.argv[0] = 'doselab'; from doselab.cli import main; sys.exit(main())"
FIT = "fit ads.csv --dose ads --outcome sales --covariates size,region --resamples 20 --jobs 1"


def start(command):
    settings = {
        "LOGNAME": "analyst",
        "MLFLOW_EXPERIMENT_NAME": "ads",
        "MLFLOW_TRACKING_URI": f"sqlite:///{STORE}",
        "XDG_DATA_HOME": str(HOME / "user-data"),
    }
    arguments = [sys.executable, "-c", DOSELAB, *command.split()]
    return subprocess.Popen(arguments, cwd=HOME, env=os.environ | settings)


def write_table():
    rng = np.random.default_rng(0)
    size, region = rng.normal(size=300), rng.integers(3, size=300)
    ads = 5 + 0.4 * size + 0.2 * region + rng.normal(size=300)
    sales = 10 + 2 * ads + 2 * size + region + rng.normal(size=300)
    names = np.array(["north", "south", "west"])[region]
    table = pd.DataFrame({"ads": ads, "sales": sales, "size": size, "region": names})
    table.round(3).to_csv(HOME / "ads.csv", index=False)


def lose_the_store_during(command):
    """Wipe the database once the run has begun, and afterwards restore it from a backup."""
    process = start(command)
    with closing(sqlite3.connect(STORE)) as database:
        while not database.execute("SELECT 1 FROM runs WHERE status = 'RUNNING'").fetchall():
            time.sleep(0.02)
    time.sleep(0.2)
    process.send_signal(signal.SIGSTOP)
    backup = STORE.read_bytes()
    STORE.write_bytes(bytes(len(backup)))
    process.send_signal(signal.SIGCONT)
    assert process.wait() == 1
    STORE.write_bytes(backup)


def pack(folder, path):
    """Without owners, and without the pictures and pages, which are large and which doselab never reads."""

    def keep(member):
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return None if member.name.endswith((".png", ".html")) else member

    with tarfile.open(path, "w:xz") as archive:
        archive.add(folder, ".", filter=keep)


if __name__ == "__main__":
    HOME.mkdir()
    write_table()
    for command in (
        f"{FIT} --estimator unadjusted,ipw,linear --density normal --option ipw.degree=2 --register sales",
        "promote sales --reason first",
        f"{FIT} --estimator dr --register sales",
        "promote sales --reason second",
    ):
        assert start(command).wait() == 0
    lose_the_store_during(f"{FIT} --estimator ipw --seed 1")
    pack(HOME, sys.argv[1])
    shutil.rmtree(HOME)
