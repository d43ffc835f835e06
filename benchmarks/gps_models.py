"""The speed of `gbm` and `nn`: a tuned fit with default settings, and one bootstrap refit.

    python benchmarks/gps_models.py

Imports and the density, which all estimators share, are left out.
"""

from statistics import median
from time import perf_counter

from doselab.models.analysis import Analysis
from doselab.models.designs import make_design
from doselab.models.folds import resample
from doselab.models.settings import Settings

CASES = [  # design, density, rows, samples
    ("turkel_linear", "tobit", 2_000, 5),
    ("turkel_nonlinear", "tobit", 2_000, 5),
    ("wu", "normal", 2_000, 5),
    ("wu", "normal", 10_000, 3),
    ("wu", "normal", 100_000, 1),
    ("wu", "normal", 1_000_000, 1),
]
RESAMPLES = 5


def measure(design: str, density: str, rows: int, seed: int) -> list[float]:
    settings = Settings(density=density, seed=seed)
    problem = Analysis(make_design(design, {"rows": rows}).draw(seed).sample, settings).problem
    resamples = [problem.on(resample(problem.sample, number), number) for number in range(RESAMPLES)]
    for each in (problem, *resamples):
        _ = each.gps, each.gps_matrix
    seconds = []
    for estimator in map(settings.make_estimator, ("gbm", "nn")):
        started = perf_counter()
        fit = estimator.fit(problem)
        fitted = perf_counter()
        estimator.refit(resamples, fit)
        seconds += [fitted - started, (perf_counter() - fitted) / RESAMPLES]
    return seconds


def main() -> None:
    measure("wu", "normal", 200, 0)
    print("| design | rows | `gbm`, tuned | a resample | `nn`, 5 restarts | a resample |")
    print("|---|---:|---:|---:|---:|---:|")
    for design, density, rows, samples in CASES:
        columns = zip(*(measure(design, density, rows, seed) for seed in range(samples)), strict=True)
        cells = " | ".join(f"{median(column):.2g} s" for column in columns)
        print(f"| `{design}` | {rows:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
