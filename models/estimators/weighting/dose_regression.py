"""A weighted regression of the outcome on the dose alone, as `ipw` and `unadjusted` end in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from doselab.models.arrays import Floats, weighted_quantile
from doselab.models.data.sample import Sample
from doselab.models.estimators.base import Adjustment, Estimator, Fit
from doselab.models.estimators.problem import Problem


@dataclass(frozen=True, eq=False)
class DoseBasis:
    """Powers of the dose, or a natural cubic spline through `knots`, and a step at each atom."""

    knots: Floats
    degree: int | None
    atoms: tuple[float, ...]

    def __call__(self, doses: Floats) -> Floats:
        low, high = self.knots[[0, -1]]
        if self.degree is not None:
            smooth = np.vander((2 * doses - low - high) / (high - low), self.degree + 1, increasing=True)
        else:
            smooth = self._spline(doses)
        return np.hstack([smooth, doses[:, None] == np.array(self.atoms)]) if self.atoms else smooth

    @cached_property
    def _spline(self) -> Callable[[Floats], Floats]:
        """With a straight piece at each end, which carries on outwards."""
        from scipy.interpolate import CubicSpline, PPoly  # slow to import, and every command comes by here

        knots, span = self.knots, np.ptp(self.knots)
        spline = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
        pieces = np.pad(spline.c, ((0, 0), (1, 1), (0, 0)))
        pieces[2:, 0] = spline(knots[0], 1), spline(knots[0]) - span * spline(knots[0], 1)
        pieces[2:, -1] = spline(knots[-1], 1), spline(knots[-1])
        extended: Callable[[Floats], Floats] = PPoly(pieces, [knots[0] - span, *knots, knots[-1] + span])
        return extended


class DoseRegression(Estimator):
    """`degree` is the polynomial's, or the spline's degrees of freedom beyond a constant."""

    adjusts_by: ClassVar[Adjustment] = "weights"

    basis: Literal["spline", "polynomial"] = "spline"
    degree: Annotated[int, Field(ge=1, le=20)] = 4

    def balancing_weights(self, problem: Problem) -> Floats | None:
        """What multiplies each row's sampling weight."""
        return None

    def fit(self, problem: Problem) -> Fit:
        return self._regress(problem, self._basis(problem.sample))

    def refit(self, problems: Sequence[Problem], hyperparameters: DoseBasis) -> list[Fit]:
        return [self._regress(problem, hyperparameters) for problem in problems]

    def _basis(self, sample: Sample) -> DoseBasis:
        doses, weights = sample.dose[~sample.on_atom], sample.weights[~sample.on_atom]
        knots = np.unique(weighted_quantile(doses, np.linspace(0.025, 0.975, self.degree + 1), weights))
        if len(knots) < 2:
            knots = np.array([doses.min(), doses.max()])
        degree = min(self.degree, len(np.unique(doses)) - 1) if self.basis == "polynomial" else None
        return DoseBasis(knots, degree, sample.atoms)

    def _regress(self, problem: Problem, basis: DoseBasis) -> Fit:
        sample, balancing = problem.sample, self.balancing_weights(problem)
        weights = sample.weights if balancing is None else sample.weights * balancing
        terms, level = basis(sample.dose), float(np.average(sample.outcome, weights=weights))
        weighted = terms.T * weights
        # About the mean, a term that a resample leaves without rows falls back to it and not to zero.
        coefficients = np.linalg.lstsq(weighted @ terms, weighted @ (sample.outcome - level), rcond=1e-13)[0]
        curve = partial(_evaluate, basis, coefficients, level)
        tuned = {}
        if basis.degree is not None:
            grid = problem.nodes[: len(problem.nodes) - len(sample.atoms)]
            powers = np.polynomial.Polynomial.fit(grid, curve(grid), basis.degree).convert().coef
            tuned = {f"coefficient_{power}": float(value) for power, value in enumerate(powers)}
        return Fit(
            values=curve(problem.nodes),
            predict=partial(_predict, curve),
            tuned=tuned,
            hyperparameters=basis,
            balancing_weights=balancing,
        )


def _evaluate(basis: DoseBasis, coefficients: Floats, level: float, doses: Floats) -> Floats:
    return np.asarray(level + basis(doses) @ coefficients)


def _predict(curve: Callable[[Floats], Floats], rows: Sample) -> Floats:
    return curve(rows.dose)
