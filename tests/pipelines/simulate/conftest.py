import sys
from uuid import uuid4

import pandas as pd
import pytest

from doselab.cli import main

# A user's own design. Files beside it make the replicate with a given seed misbehave.
DESIGN = """
import os, signal, time
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import norm

from doselab.models.designs.base import Design, Draw
from doselab.models.data.sample import Sample

HERE = Path(__file__).parent


class Line(Design):
    rows: int = 100
    slope: float = 2.0

    def draw(self, seed):
        with (HERE / "drawn").open("a") as log:
            print(seed, os.getpid(), file=log)
        if (HERE / f"hang-{seed}").exists():
            time.sleep(120)
        if (HERE / f"raise-{seed}").exists():
            raise RuntimeError("=no luck")
        if (HERE / f"die-{seed}").exists():
            (HERE / f"die-{seed}").unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        random = np.random.default_rng(seed)
        x = random.normal(size=(2 * self.rows, 1))
        t = random.normal(0.5 * x[:, 0])
        rows = Sample.from_arrays(x, t, random.normal(self.slope * t + x[:, 0]))
        return Draw(
            sample=rows.take(slice(self.rows)),
            test=rows.take(slice(self.rows, None)),
            doses=np.linspace(-1, 1, 5),
            truth=lambda t: self.slope * t,
            stated=lambda t: self.slope * t - 3,
            oracle=lambda t, x: norm.pdf(t, 0.5 * x[:, 0]),
        )
"""


class Lab:
    """A folder with that design, and the command that studies it."""

    def __init__(self, folder):
        self.folder, self.module = folder, f"design_{uuid4().hex}"
        self.source = folder / f"{self.module}.py"
        self.source.write_text(DESIGN)
        self.design = f"{self.module}:Line"

    def arguments(self, *extra):
        fixed = "--estimator linear --density oracle --no-intervals --replicates 3 --jobs 1 --out out"
        return ["simulate", "--design", self.design, *fixed.split(), *map(str, extra)]

    def run(self, *extra):
        """The exit status. `drawn` then lists what this command drew."""
        (self.folder / "drawn").write_text("")
        return main(self.arguments(*extra))

    def drawn(self):
        lines = (self.folder / "drawn").read_text().splitlines()
        return [tuple(map(int, line.split())) for line in lines]

    def table(self, name="replicates.csv"):
        table = pd.read_csv(self.folder / "out" / name)
        return table.drop(columns=["seconds", "seconds_se"], errors="ignore")

    def runs(self, kind):
        from doselab.tracking.store.connection import connect, experiment_id

        return connect().search_runs([experiment_id()], f"tags.`doselab.kind` = '{kind}'")


@pytest.fixture
def lab(store, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    return Lab(tmp_path)


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing is most of the time of so small a study."""
    monkeypatch.setattr("doselab.pipelines.simulate.outputs.curves_figure", lambda *_: b"")
