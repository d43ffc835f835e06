"""What the diagnostics and the report cost beside the fit: `python -m benchmarks.diagnostics [ROWS...]`."""

import sys
from itertools import pairwise
from time import perf_counter

from doselab.models.analysis import Analysis
from doselab.models.designs import make_design
from doselab.models.diagnostics import assess
from doselab.models.settings import Settings
from doselab.pipelines.report import fit_report


def measure(rows: int) -> list[float]:
    sample = make_design("fong", {"rows": rows}).draw(0).sample
    marks = [perf_counter()]
    [result] = Analysis(sample, Settings()).fit()
    marks.append(perf_counter())
    assessment = assess(result)
    marks.append(perf_counter())
    fit_report([result], [assessment])
    marks.append(perf_counter())
    return [end - start for start, end in pairwise(marks)]


def main() -> None:
    measure(200)  # imports and compilation
    print("| rows | default fit | diagnostics | report |\n|---|---|---|---|")
    for rows in map(int, sys.argv[1:] or (1_000, 10_000, 100_000, 1_000_000)):
        print(f"| {rows:,} |", *(f"{seconds:.1f} s |" for seconds in measure(rows)), flush=True)


if __name__ == "__main__":
    main()
