"""How time grows with the table, for each feature and each way in: `python -m benchmarks.scaling`."""

import argparse
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

from benchmarks.doors import DOORS, through
from benchmarks.spending import ROLES, spending
from doselab.models.analysis import Analysis, Result
from doselab.models.data.roles import Roles
from doselab.models.data.validation import validate
from doselab.models.densities import DENSITIES
from doselab.models.estimators import ESTIMATORS
from doselab.models.inference.resampling import resampled_covariances
from doselab.models.runtime.workers import Workers
from doselab.models.settings import Settings
from doselab.pipelines.fit.job import record_results
from doselab.pipelines.report.concerns import assess
from doselab.pipelines.report.fit import fit_report

FEATURES = (*DENSITIES, *ESTIMATORS, "diagnostics", "report", "logging")
ROWS = (500, 10_000, 100_000, 1_000_000)
SIZES = [size for size in product(ROWS, (5, 100)) if size != (1_000_000, 100)]
DOOR_SIZES = [(500, 5), (1_000_000, 10)]
FEW_RESAMPLES, FEWER_RESAMPLES, LARGE_CELLS = 10, 2, 100_000

Size = tuple[int, int]


class OverLimit(BaseException):
    """Not an Exception, which the code under test might handle."""


class Bench:
    """One table, and the stages that its features share. Those are not on a feature's clock."""

    def __init__(self, size: Size, options: argparse.Namespace) -> None:
        self.options, frame = options, spending(*size, options.levels)
        sample = validate(frame, Roles(**ROLES, covariates=tuple(frame.filter(regex="^x"))))
        self.analysis = Analysis(sample, Settings(intervals=False, density=options.density))

    def seconds(self, feature: str) -> float:
        """Infinity where it ran into the limit, or a stage that it needs did."""
        try:
            if feature in DENSITIES:
                return self._clock(partial(self._density, feature))
            if feature in ESTIMATORS:
                return self._estimator(feature)
            self._clock(lambda: self._default)
            assessing = self._clock(partial(assess, self._default))
            if feature == "diagnostics":
                return assessing
            if feature == "report":
                return self._clock(partial(fit_report, [self._default], [assess(self._default)]))
            return self._clock(partial(record_results, [self._default]))
        except OverLimit:
            return float("inf")

    @cached_property
    def _default(self) -> Result:
        return self.analysis.fit()[0]

    def _density(self, name: str) -> None:
        problem = Analysis(self.analysis.data, Settings(density=name)).problem
        _ = problem.gps, problem.gps_matrix

    def _estimator(self, name: str) -> float:
        self._clock(lambda: (self.analysis.problem.gps, self.analysis.support))
        problem, results = self.analysis.problem, []
        seconds = self._clock(lambda: results.extend(self.analysis.fit([name])))
        [result] = results
        if name == self.analysis.settings.estimators[0]:
            self._default = result
        if result.fit.covariance is not None:
            return seconds
        count = FEW_RESAMPLES if problem.sample.covariates.size < LARGE_CELLS else FEWER_RESAMPLES
        tuned = {name: (result.estimator, result.fit)}
        some = self._clock(partial(resampled_covariances, problem, tuned, count, Workers(1)))
        return seconds + some * self.analysis.settings.resamples / count

    def _clock(self, work: Callable[[], object]) -> float:
        clock = process_time if self.options.cpu else perf_counter
        started = clock()
        signal.alarm(self.options.limit)
        try:
            work()
        finally:
            signal.alarm(0)
        return clock() - started


def stop(*_: object) -> None:
    raise OverLimit


def worst_growth(times: dict[int, float]) -> str:
    ratios = [times[10 * rows] / times[rows] for rows in times if 10 * rows in times]
    finite = [ratio for ratio in ratios if 0 < ratio < float("inf")]
    return "unknown" if len(finite) < len(ratios) else f"{max(finite):.1f}" if finite else ""


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def feature_tables(features: Sequence[str], sizes: Sequence[Size], options: argparse.Namespace) -> None:
    warm = Bench((200, 5), argparse.Namespace(**vars(options) | {"limit": 0, "levels": 3}))
    for feature in features:  # imports, compilation and the new store
        warm.seconds(feature)
    for width in sorted({width for _, width in sizes}):
        times: dict[str, dict[int, float]] = {feature: {} for feature in features}
        counts, chosen = [rows for rows, columns in sizes if columns == width], []
        for rows in counts:
            bench = Bench((rows, width), options)
            for feature in features:
                times[feature][rows] = bench.seconds(feature)
            problem = vars(bench.analysis).get("problem")  # if any feature has fitted it
            chosen.append(problem.density.name if problem else "")
        print()
        print_row(
            f"seconds, {width} covariates", *(f"{rows:,} rows" for rows in counts), "worst tenfold growth"
        )
        print_row("---", *["---:"] * (len(counts) + 1))
        for feature, line in times.items():
            cells = (
                f"{each:.2f}" if each < float("inf") else f"over {options.limit}" for each in line.values()
            )
            print_row(feature if feature in FEATURES[-3:] else f"`{feature}`", *cells, worst_growth(line))
        print_row("the estimators' density", *chosen, "")
    print(
        "\nA density's time includes the GPS of every row. An estimator's leaves that out, and includes its "
        f"intervals: {FEWER_RESAMPLES} to {FEW_RESAMPLES} resamples are timed on one core and scaled to 200."
    )


def door_lines(
    doors: Sequence[str], size: Size, folder: Path, options: argparse.Namespace
) -> Iterator[list[str]]:
    spending(*size, options.levels).to_parquet(table := folder / "spending.parquet")
    for door in doors:
        seconds, peak = through(door, table, options.door_limit)
        time = f"{seconds:.1f}" if seconds < options.door_limit else f"over {options.door_limit}"
        yield [DOORS[door], f"{size[0]:,}", str(size[1]), time, f"{peak / 2**30:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*FEATURES, *DOORS], default=[*FEATURES, *DOORS])
    parser.add_argument("--rows", nargs="+", type=int, help="with --covariates, replaces the default sizes")
    parser.add_argument("--covariates", nargs="+", type=int, help="at least 5")
    parser.add_argument("--levels", type=int, default=6, help="of the one category")
    parser.add_argument("--density", choices=DENSITIES, default="auto", help="the estimators' density")
    parser.add_argument("--limit", type=int, default=60, help="seconds for a feature's cell; 0 for no limit")
    parser.add_argument("--door-limit", type=int, default=150, help="seconds for a whole fit")
    parser.add_argument("--cpu", action="store_true", help="time the features by CPU and not by the clock")
    options = parser.parse_args()
    given = (options.rows or options.covariates) and list(
        product(options.rows or ROWS, options.covariates or (5, 100))
    )
    signal.signal(signal.SIGALRM, stop)
    with TemporaryDirectory() as folder:
        os.environ |= {"MLFLOW_TRACKING_URI": f"sqlite:///{folder}/mlflow.db", "XDG_DATA_HOME": folder}
        if features := [feature for feature in FEATURES if feature in options.only]:
            feature_tables(features, given or SIZES, options)
        if doors := [door for door in DOORS if door in options.only]:
            print("\n| a default fit | rows | covariates | seconds | peak GiB |\n|---|---:|---:|---:|---:|")
            for size in given or DOOR_SIZES:
                for line in door_lines(doors, size, Path(folder), options):
                    print_row(*line)


if __name__ == "__main__":
    main()
