"""The kernel density's speed and held-out likelihood, beside statsmodels and R's np.

    python benchmarks/kde.py [--rscript PATH]

np is skipped when there is no Rscript. To get one: micromamba create -p DIR -c conda-forge r-np
"""

import argparse
import resource
import shutil
import subprocess
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np

from doselab import ConditionalKDE
from doselab.configs.schema import load_config
from doselab.models.arrays import Floats
from doselab.pipelines.tables.datasets import urban_niebler

COVARIATES = 10
TEST_ROWS = 5000

NP_SCRIPT = """
suppressMessages(library(np)); options(np.messages = FALSE)
given <- commandArgs(TRUE); train <- read.table(given[1]); test <- read.table(given[2])
seconds <- system.time(bw <- npcdensbw(
  xdat = train[-1], ydat = train[1], bwmethod = "cv.ml",
  cxkertype = given[3], cykertype = given[3], nmulti = 1
))[["elapsed"]]
fit <- npcdens(bw, txdat = train[-1], tydat = train[1], exdat = test[-1], eydat = test[1])
writeLines(format(c(seconds, fitted(fit)), digits = 15))
"""


def draw(rows: int, seed: int) -> tuple[Floats, Floats, Floats]:
    """Covariates, doses and the true density. Three covariates set the dose's mean and spread."""
    rng = np.random.default_rng(seed)
    X, noise = rng.normal(size=(rows, COVARIATES)), rng.normal(size=rows)
    spread = np.exp(0.3 * X[:, 2])
    return (
        X,
        X[:, 0] + np.sin(2 * X[:, 1]) + spread * noise,
        np.exp(-(noise**2) / 2) / spread / np.sqrt(2 * np.pi),
    )


def timed_fit(X: Any, t: Any, **options: Any) -> tuple[float, ConditionalKDE]:
    started = perf_counter()
    kde = ConditionalKDE(**options).fit(X, t)
    return perf_counter() - started, kde


def warm_up() -> None:
    """Imports and compilation are paid once, so they are left out of the times."""
    timed_fit(*draw(100, 0)[:2], restarts=1)


def against_statsmodels() -> Iterator[str]:
    from statsmodels.nonparametric.kernel_density import KDEMultivariateConditional

    X, t, _ = draw(8000, 1)
    peer = KDEMultivariateConditional(t, X, "c", "c" * COVARIATES, bw="normal_reference", rng=0)
    started = perf_counter()
    peer.loo_likelihood(peer.bw, func=np.log)
    evaluation = perf_counter() - started
    ads, study = urban_niebler().sample(8000, random_state=0), load_config("urban_niebler")
    yield "| 8,000 rows, 10 covariates | seconds | in statsmodels evaluations |\n|---|---|---|"
    for label, seconds in {
        "statsmodels, one likelihood evaluation": evaluation,
        "50 restarts, Epanechnikov": timed_fit(X, t, restarts=50)[0],
        "50 restarts, Gaussian": timed_fit(X, t, restarts=50, kernel="gaussian")[0],
        "50 restarts, Epanechnikov, campaign ads": timed_fit(
            ads[study["covariates"]], ads[study["dose"]], **study["options"]["kde"]
        )[0],
    }.items():
        yield f"| {label} | {seconds:.2f} | {seconds / evaluation:.2f} |"


def against_np(rscript: str) -> Iterator[str]:
    """np gives some rows no density at all. Both sides are scored on the other rows, which favours np."""
    (X, t, _), (X_test, t_test, _) = draw(500, 2), draw(TEST_ROWS, 3)
    yield (
        "| 500 rows, one restart | np seconds | doselab seconds | times faster | np log-likelihood "
        "| doselab log-likelihood | rows np gives zero |\n|---|---|---|---|---|---|---|"
    )
    with TemporaryDirectory() as folder:
        script, train, test = (Path(folder, name) for name in ("np.R", "train", "test"))
        script.write_text(NP_SCRIPT)
        np.savetxt(train, np.column_stack([t, X]))
        np.savetxt(test, np.column_stack([t_test, X_test]))
        for kernel in ("epanechnikov", "gaussian"):
            printed = subprocess.check_output([rscript, script, train, test, kernel], text=True)
            values = np.array(printed.split(), float)
            peer_seconds, peer, kept = values[0], values[1:], values[1:] > 0
            fits = [timed_fit(X, t, restarts=1, kernel=kernel) for _ in range(5)]
            seconds = np.median([seconds for seconds, _ in fits])
            ours = fits[0][1].density(t_test, X_test)
            yield (
                f"| {kernel.title()} | {peer_seconds:.1f} | {seconds:.3f} | {peer_seconds / seconds:.0f} "
                f"| {np.log(peer[kept]).mean():.3f} | {np.log(ours[kept]).mean():.3f} "
                f"| {1 - kept.mean():.1%} |"
            )


def one_size(rows: int, max_rows: int) -> str:
    warm_up()
    X_test, t_test, truth = draw(TEST_ROWS, 3)
    seconds, kde = timed_fit(*draw(rows, 1)[:2], restarts=50, max_rows=max_rows)
    shortfall = np.log(truth / kde.density(t_test, X_test)).mean()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # Linux counts KiB
    return f"| {rows:,} | {min(rows, max_rows):,} | {seconds:.1f} | {peak:.2f} | {shortfall:.3f} |"


def scaling() -> Iterator[str]:
    default = ConditionalKDE().as_density().max_rows
    yield "| rows | rows with a kernel | seconds | peak GiB | log-likelihood short of the truth |"
    yield "|---|---|---|---|---|"
    # A process for each, so that the peak memory is that fit's own.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        yield from pool.map(one_size, [8000, 100_000, 100_000], [default, default, 100_000])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", default=shutil.which("Rscript"), help="an Rscript that has np installed")
    rscript = parser.parse_args().rscript
    print(*scaling(), "", sep="\n", flush=True)
    warm_up()
    print(*against_statsmodels(), "", sep="\n", flush=True)
    print(*against_np(rscript) if rscript else ["No Rscript was found, so np was skipped."], sep="\n")


if __name__ == "__main__":
    main()
