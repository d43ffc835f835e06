"""100,000 units by 10 periods, beside a plain table as long: `python -m benchmarks.layouts.speed`."""

import resource
from multiprocessing import Pool
from time import perf_counter

import numpy as np
import pandas as pd

from doselab import DoseResponse

UNITS, PERIODS = 100_000, 10


def measure(is_panel: bool) -> str:
    rng, (unit, period) = np.random.default_rng(0), np.divmod(np.arange(UNITS * PERIODS), PERIODS)
    level, season = is_panel * rng.normal(size=UNITS)[unit], is_panel * rng.normal(size=PERIODS)[period]
    *x, luck, noise = rng.normal(size=(7, len(unit)))
    t = 0.6 * level + 0.3 * season + 0.5 * x[0] - 0.3 * x[1] + luck
    y = 3 * level + season + np.sin(t) + x[0] + 0.5 * x[1] ** 2 + 0.2 * t * x[2] + noise
    frame = pd.DataFrame(np.transpose(x)).add_prefix("x").assign(t=t, y=y, unit=unit, period=period)
    started = perf_counter()
    DoseResponse().fit(
        frame, dose="t", outcome="y", covariates="x*", fixed_effects=["unit", "period"] * is_panel
    )
    gibibytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return f"{'panel' if is_panel else 'plain'}: {perf_counter() - started:.0f} s, {gibibytes:.1f} GiB"


if __name__ == "__main__":
    with Pool(1, maxtasksperchild=1) as pool:
        print(*pool.map(measure, [False, True], chunksize=1), sep="\n")
