"""The search for the bandwidths with the best leave-out likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import NamedTuple, Self

import numpy as np
from optuna import Trial
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from doselab.models.arrays import Floats, effective_size
from doselab.models.data.sample import Sample
from doselab.models.densities.kde.axes import FEW_VALUES
from doselab.models.densities.kde.loops import FAR, Points
from doselab.models.densities.kde.smoother import KEEP_TIES, Precisions, Smoother
from doselab.models.runtime.progress import stage
from doselab.models.runtime.tuning import Search, search


class Rung(NamedTuple):
    """One round of successive halving."""

    share: float  # of the restarts still running
    scored: int  # rows whose likelihood is summed
    references: int | None  # rows with a kernel
    iterations: int
    gaussian: bool = False  # whatever the kernel: a compact one has false optima that trap a far start


RUNGS = (Rung(1.0, 1024, 1024, 10, gaussian=True), Rung(0.16, 2048, 4096, 12), Rung(0.04, 8192, None, 25))

NARROWEST = 0.02  # a kernel's least standard deviation, in kernel coordinates
WIDEST_DOSE = 5.0
SHARPEST_CATEGORY = 14.0  # other levels keep a thousandth of the weight
PRIOR_ROWS = (0.01, 1e6)
TIE = 1e-5
GENTLE = 0.1  # the precision under which the search moves linearly, so that it can reach 0 and leave it
PENALTY = 2.0  # nats in all, for each e-fold of a covariate's precision: more than noise tends to gain


@dataclass(frozen=True, eq=False)
class Criterion:
    """The loss of a point: log dose precision, log(1 + precision / GENTLE) per covariate, and log ε."""

    smoother: Smoother
    scored: Points
    tie: float
    penalty: float  # that of the whole sample, or a subsample would drop covariates that the whole can use
    bounds: Floats

    @classmethod
    def of(cls, smoother: Smoother) -> Self:
        """Ties reward a vanishing bandwidth, and may be an undeclared cluster, so a row's ties are left out.

        With few distinct doses that would leave little to learn from. They stay, and their spacing bounds
        the dose's bandwidth instead.
        """
        dose = smoother.references.dose
        gaps = np.diff(dose[dose <= FAR].astype(float))
        gaps = gaps[gaps > TIE]
        # A crowd of nearly equal doses acts like a tie, so a kernel must also span about √k of the k doses.
        spacing = max(np.median(gaps) / 2, min(len(gaps) ** -0.5, 0.15)) if len(gaps) else 1.0
        narrowest = np.clip(spacing, NARROWEST, WIDEST_DOSE / 2)
        sharpest = np.where(smoother.space.categorical, SHARPEST_CATEGORY, NARROWEST**-2)
        bounds = [
            -2 * np.log([WIDEST_DOSE, narrowest]),
            *((0, np.log1p(precision / GENTLE)) for precision in sharpest),
            np.log(PRIOR_ROWS),
        ]
        tie = KEEP_TIES if len(gaps) < FEW_VALUES else TIE
        penalty = PENALTY / effective_size(smoother.references.weights.astype(float))
        return cls(smoother, smoother.references, tie, penalty, np.array(bounds))

    def on(self, rung: Rung, seed: int) -> Self:
        """The criterion on a random subsample. One seed gives nested subsamples."""
        whole = self.smoother.references
        order = np.random.default_rng(seed).permutation(len(whole.dose))
        kept = whole.take(np.sort(order[: rung.references]))
        kept = kept._replace(weights=kept.weights / kept.weights.mean())
        smoother = Smoother(self.smoother.space, kept, self.smoother.gaussian or rung.gaussian)
        return replace(self, smoother=smoother, scored=whole.take(np.sort(order[: rung.scored])))

    def precisions(self, point: Floats) -> Precisions:
        prior = np.exp(point[-1]) / len(self.smoother.references.dose)
        return Precisions(float(np.exp(point[0])), GENTLE * np.expm1(point[1:-1]), float(prior))

    def loss(self, point: Floats) -> tuple[float, Floats]:
        precisions = self.precisions(point)
        score, gradient = self.smoother.log_likelihood(self.scored, precisions, self.tie)
        gradient[1:-1] = gradient[1:-1] * (precisions.covariates + GENTLE) - self.penalty
        return float(self.penalty * point[1:-1].sum() - score), -gradient

    def descend(self, start: Floats, iterations: int) -> tuple[float, Floats]:
        # With bounds, L-BFGS-B first steps by the bare gradient, and these gradients are small.
        def magnified(point: Floats) -> tuple[float, Floats]:
            loss, gradient = self.loss(point)
            return 20 * loss, 20 * gradient

        options = {"maxiter": iterations, "maxfun": 2 * iterations, "maxls": 6, "ftol": 1e-5, "gtol": 2e-3}
        start = np.clip(start, *self.bounds.T)
        found = minimize(magnified, start, jac=True, method="L-BFGS-B", bounds=self.bounds, options=options)
        return float(found.fun) / 20, found.x


def search_precisions(
    smoother: Smoother, sample: Sample, *, restarts: int, seed: int
) -> tuple[Precisions, Search]:
    """Each restart is an Optuna trial. Most are pruned on subsamples; the best finish on all references."""
    criterion, columns = Criterion.of(smoother), len(smoother.space.covariates)
    # Starts widen with the number of columns, or the product kernel would find no neighbours.
    typical = float(np.sqrt(max(columns, 1)) / 2)
    centres = {"start_dose": 0.3} | {f"start_{column + 1}": typical for column in range(columns)}

    def start(trial: Trial) -> Floats:
        dose, *others = (trial.suggest_float(key, at / 4, at * 4, log=True) for key, at in centres.items())
        return np.array([-2 * np.log(dose), *np.log1p(np.array(others) ** -2 / GENTLE), 0.0])

    def race(trials: Sequence[Trial]) -> list[float | None]:
        standings = [(0.0, start(trial), trial) for trial in trials]
        counts = [1 + ceil(rung.share * (restarts - 1)) for rung in RUNGS]
        with stage("Searching for bandwidths", sum(counts)) as advance:
            for count, rung in zip(counts, RUNGS, strict=True):
                part = criterion.on(rung, seed)
                # The first start is never pruned, so that more restarts never do worse than one.
                running = [standings[0], *sorted(standings[1:], key=lambda entry: entry[0])][:count]
                standings = []
                for _loss, point, trial in running:
                    loss, point = part.descend(point, rung.iterations)
                    standings.append((loss, point, trial))
                    trial.set_user_attr("point", point.tolist())
                    trial.set_user_attr("last_loss", loss)
                    trial.set_user_attr("reference_rows", len(part.smoother.references.dose))
                    advance(1)
        finished = {trial.number: loss for loss, _, trial in standings}
        return [finished.get(trial.number) for trial in trials]

    with threadpool_limits(1, "blas"):
        found = search("kde", race, trials=restarts, batch=restarts, seed=seed, first=[centres], rows=sample)
    return criterion.precisions(np.array(found.best["point"])), found
