"""A fitted dose-response curve. It needs NumPy alone, because a registered model ships this file."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import lru_cache
from statistics import NormalDist
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Columns = dict[str, NDArray[Any]]
Place = tuple[NDArray[np.intp], Floats]  # the nodes around each dose, and their weights

FORMAT_VERSION = 2  # format 1 lacks the fields after `limits`
LEVEL = 0.95
LOW_OVERLAP = 0.75
DRAWS = 10_000


@dataclass(frozen=True, eq=False, kw_only=True)
class Curve:
    """E[Y(t)] at a set of nodes: the sorted `grid`, then the `atoms`, where the curve may jump.

    Between grid doses the curve is a straight line, so every value, contrast and slope is a linear
    combination of the nodes and takes its error from `covariance`. Outside the observed doses every
    figure is NaN. The intervals are NaN too when the fit had them switched off.

    Its methods take the parameters of `DoseResponse`'s, and return a mapping of NumPy columns.

    Examples
    --------
    >>> curve = Curve.from_state(model.result.curve.to_state())  # a run's curve.json holds that state
    >>> curve.contrast(3, 1)["estimate"].round()
    array([4.])
    """

    dose_name: str
    outcome_name: str
    grid: Floats
    atoms: Floats
    estimates: Floats  # (nodes,)
    covariance: Floats  # (nodes, nodes)
    supported: NDArray[np.bool_]  # (nodes,)
    overlap: Floats  # (nodes,)
    shares: Floats  # (nodes,): the share of the rows that lie nearest to each node
    point_critical: float
    band_critical: float
    step: float  # that of a slope, were the doses not skewed
    limits: tuple[float | None, float | None] = (None, None)  # (0, 1) for a risk
    level: float = LEVEL  # of the intervals and the band
    # From an estimator whose curve is shrunk toward a flat one, and so would understate both.
    unshrunk_slope: tuple[float, float, float] | None = None  # with its standard error and critical value
    unshrunk_p_value: float | None = None
    measure: str = "mean outcome"  # what the curve is, in words
    counted: str = "rows"  # what its population is made of
    horizon: float | None = None  # of a risk by some time
    labels: dict[str, str] = field(default_factory=dict)  # any of dose, outcome, dose_unit and outcome_unit

    @property
    def is_risk(self) -> bool:
        return self.limits == (0, 1) and self.counted == "rows"

    @property
    def dose_label(self) -> str:
        return self.labels.get("dose", self.dose_name)

    @property
    def outcome_label(self) -> str:
        return self.labels.get("outcome", self.outcome_name)

    @property
    def nodes(self) -> Floats:
        return np.concatenate([self.grid, self.atoms])

    @property
    def confidence(self) -> str:
        return f"{100 * self.level:g}%"

    def curve(self, doses: ArrayLike | None = None) -> Columns:
        """The estimate with its pointwise interval and simultaneous band; by default at every node."""
        at = self.as_doses(doses)
        nodes, weights = self.locate(at)
        estimate, error = self._combine(nodes, weights)
        low, high = self.limits

        def bound(critical: float) -> Floats:
            return np.clip(estimate + critical * error, low, high)

        return {
            "dose": at,
            "estimate": estimate,
            "std_error": error,
            "lower": bound(-self.point_critical),
            "upper": bound(self.point_critical),
            "band_lower": bound(-self.band_critical),
            "band_upper": bound(self.band_critical),
            "supported": self._is_supported(nodes, weights),
            "overlap": np.nan_to_num((self.overlap[nodes] * weights).sum(axis=1)),
        }

    def contrast(
        self,
        dose: ArrayLike | None,
        baseline: ArrayLike,
        scale: Literal["difference", "ratio"] = "difference",
    ) -> Columns:
        """E[Y(dose)] − E[Y(baseline)], or their ratio, whose interval is symmetric in its logarithm."""
        _check_scale(scale, ("difference", "ratio"))
        at, against = np.broadcast_arrays(self.as_doses(dose), self.as_doses(baseline))
        doses, first, second = {"dose": at, "baseline": against}, self.locate(at), self.locate(against)
        if scale == "difference":
            return doses | self._difference(first, second, 1.0)
        above, below = (
            self._positive_mean(first, at, "A ratio"),
            self._positive_mean(second, against, "A ratio"),
        )
        logs = self._answer(np.log(above / below), [first, second], [1 / above, -1 / below])
        with np.errstate(over="ignore"):  # a mean that cannot be told from zero leaves no upper limit
            ratios = {name: np.exp(logs[name]) for name in ("estimate", "lower", "upper")}
        return doses | logs | ratios | {"std_error": logs["std_error"] * above / below}

    def slope(
        self,
        doses: ArrayLike | None = None,
        step: float | None = None,
        scale: Literal["unit", "elasticity"] = "unit",
    ) -> Columns:
        """The change per unit of dose over `step`, centred on each dose and cut at the grid's ends.

        It is NaN at an atom, and never includes the jump at one. The elasticity is t θ′(t) / θ(t).
        """
        _check_scale(scale, ("unit", "elasticity"))
        if step is not None and not step > 0:
            raise ValueError(f"A slope's step must be positive, not {step!r}.")
        at = self.as_doses(doses)
        half = (step or self._local_step(at)) / 2
        undefined = np.isin(at, self.atoms) | ~self._is_observed(at)
        centre = np.where(undefined, np.nan, np.clip(at, self.grid[0], self.grid[-1]))
        above, below = np.minimum(centre + half, self.grid[-1]), np.maximum(centre - half, self.grid[0])
        ends = self._on_grid(above), self._on_grid(below)
        change = self._difference(*ends, above - below)
        if scale == "elasticity":
            middle = self._on_grid(centre)
            mean = self._positive_mean(middle, at, "An elasticity")
            factor = centre / mean / (above - below)
            elasticity = centre * change["estimate"] / mean
            change = self._answer(elasticity, [*ends, middle], [factor, -factor, -elasticity / mean])
        return {"dose": at, "step": above - below} | change

    def average_slope(self) -> Columns:
        """Cov(θ(T), T) / Var T: the slope of the least-squares line through the curve."""
        weights = line_weights(self.nodes, self.shares)
        variance = np.maximum(weights @ self.covariance @ weights, 0)
        plain = weights @ self.estimates, np.sqrt(variance), self.point_critical
        estimate, error, critical = np.array(self.unshrunk_slope or plain)[:, None]
        return {
            "estimate": estimate,
            "std_error": error,
            "lower": estimate - critical * error,
            "upper": estimate + critical * error,
        }

    def flat_p_value(self) -> float:
        """For "the dose has no effect": by scores, or else by the largest standardised gap from the mean."""
        if self.unshrunk_p_value is not None:
            return self.unshrunk_p_value
        nodes = np.flatnonzero(self.supported if self.supported.sum() > 1 else np.isfinite(self.estimates))
        shares = self.shares[nodes] + 1e-12
        centring = np.eye(len(nodes)) - shares / shares.sum()
        covariance = centring @ self.covariance[np.ix_(nodes, nodes)] @ centring.T
        if not np.isfinite(covariance).all():
            return float("nan")
        errors = np.sqrt(np.maximum(np.diag(covariance), np.finfo(float).tiny))
        largest = np.max(np.abs(centring @ self.estimates[nodes]) / errors)
        draws = (
            largest_deviations(covariance) * self.point_critical / NormalDist().inv_cdf((1 + self.level) / 2)
        )
        return float((1 + np.sum(draws >= largest)) / (1 + len(draws)))

    def to_state(self) -> dict[str, Any]:
        """Plain values for JSON, which `from_state` reads back exactly."""
        state = {each.name: getattr(self, each.name) for each in fields(self)}
        state = {
            name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in state.items()
        }
        if np.isnan(self.covariance).all():
            state["covariance"] = None
        return {"format_version": FORMAT_VERSION} | state

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        values = dict(state)
        if (version := values.pop("format_version", None)) not in (1, FORMAT_VERSION):
            raise ValueError(
                f"This curve has format {version}; this doselab reads up to {FORMAT_VERSION}. Upgrade it."
            )
        kind = "the risk of" if list(values.get("limits", ())) == [0, 1] else "mean"
        values.setdefault("measure", f"{kind} {values['outcome_name']}")
        if values["covariance"] is None:
            values["covariance"] = np.full((len(values["estimates"]),) * 2, np.nan)
        values |= {name: tuple(values[name]) for name in ("limits", "unshrunk_slope") if values.get(name)}
        values |= {name: np.array(value) for name, value in values.items() if isinstance(value, list)}
        return cls(**values)

    def as_doses(self, doses: ArrayLike | None) -> Floats:
        if doses is None:
            return np.sort(self.nodes)
        try:
            at = np.asarray(doses, float).ravel()
        except (TypeError, ValueError) as error:
            raise ValueError(f"Doses must be numbers: {error}.") from None
        if not np.isfinite(at).all():
            raise ValueError(f"Doses must be finite numbers, but one is {at[~np.isfinite(at)][0]}.")
        return at

    def locate(self, doses: Floats) -> Place:
        """The weights are NaN outside the observed doses."""
        nodes, weights = self._on_grid(doses)
        for node, atom in enumerate(self.atoms, start=len(self.grid)):
            nodes[doses == atom], weights[doses == atom] = node, (1.0, 0.0)
        weights[~self._is_observed(doses)] = np.nan
        return nodes, weights

    def _local_step(self, doses: Floats) -> Floats:
        """A tenth of the 5th to 95th percentile range on the scale log |t − t₀| that makes it symmetric.

        With the percentiles low, middle and high, and the skew k = (high − middle) / (middle − low), that is
        `step` times 2 log k / (k² − 1) · (k + (k − 1)(t − middle) / (middle − low)), which is 1 at k = 1.
        """
        shares = self.shares[: len(self.grid)]
        low, middle, high = np.interp(
            [0.05, 0.5, 0.95], (np.cumsum(shares) - shares / 2) / shares.sum(), self.grid
        )
        if not low < middle < high or np.isclose(skew := (high - middle) / (middle - low), 1):
            return np.full(len(doses), self.step)
        factor = 2 * np.log(skew) / (skew**2 - 1) * (skew + (skew - 1) * (doses - middle) / (middle - low))
        left = bracket(self.grid, doses)[0]
        return np.asarray(np.maximum(self.step * factor, np.diff(self.grid)[left]))

    def _is_observed(self, doses: Floats) -> NDArray[np.bool_]:
        nodes = self.nodes
        slack = 1e-9 * np.ptp(nodes)
        return np.asarray((doses >= nodes.min() - slack) & (doses <= nodes.max() + slack))

    def _on_grid(self, doses: Floats) -> Place:
        """The two grid nodes around each dose, and their weights."""
        left, share = bracket(self.grid, doses)
        return np.column_stack([left, left + 1]), np.column_stack([1 - share, share])

    def _combine(self, nodes: NDArray[np.intp], weights: Floats) -> tuple[Floats, Floats]:
        """aᵀθ and √(aᵀΣa), where a is `weights` at `nodes`, both of shape (doses, terms)."""
        block = self.covariance[nodes[:, :, None], nodes[:, None, :]]
        variance = np.einsum("ni,nij,nj->n", weights, block, weights)
        return (self.estimates[nodes] * weights).sum(axis=1), np.sqrt(np.maximum(variance, 0))

    def _is_supported(self, nodes: NDArray[np.intp], weights: Floats) -> NDArray[np.bool_]:
        return np.asarray((np.isfinite(weights) & (self.supported[nodes] | (weights == 0))).all(axis=1))

    def _positive_mean(self, place: Place, doses: Floats, what: str) -> Floats:
        """NaN where the mean is not above zero, and an error if it is nowhere so."""
        mean = self._combine(*place)[0]
        if (mean <= 0).any() and not (mean > 0).any():
            first = np.flatnonzero(mean <= 0)[0]
            raise ValueError(
                f"{what} needs a mean above zero, and that of {self.outcome_name!r} is {mean[first]:.3g} at "
                f"the dose {doses[first]:g}. Use the default scale."
            )
        return np.where(mean > 0, mean, np.nan)

    def _difference(self, first: Place, second: Place, per: Floats | float) -> Columns:
        change = self._combine(*first)[0] - self._combine(*second)[0]
        return self._answer(change / per, [first, second], [1 / per, -1 / per])

    def _answer(self, estimate: Floats, places: list[Place], derivatives: list[Floats | float]) -> Columns:
        """By the delta method, from the estimate's derivative with respect to the curve at each place."""
        nodes, weights = (np.hstack(parts) for parts in zip(*places, strict=True))
        gradient = [
            shares * np.reshape(by, (-1, 1)) for (_, shares), by in zip(places, derivatives, strict=True)
        ]
        error = self._combine(nodes, np.hstack(gradient))[1]
        return {
            "estimate": estimate,
            "std_error": error,
            "lower": estimate - self.point_critical * error,
            "upper": estimate + self.point_critical * error,
            "supported": self._is_supported(nodes, weights),
        }


def horizon_among(curves: Sequence[Curve], horizon: float) -> int:
    """The position of the curve by that time."""
    if horizon not in (known := [curve.horizon for curve in curves]):
        fitted = "it has none" if None in known else "it has " + ", ".join(f"{each:g}" for each in known)
        raise ValueError(f"This fit has no horizon {horizon!r}: {fitted}.")
    return known.index(horizon)


def _check_scale(scale: str, known: tuple[str, str]) -> None:
    if scale not in known:
        raise ValueError(f"The scale is {known[0]!r} or {known[1]!r}, not {scale!r}.")


def bracket(grid: Floats, doses: Floats) -> tuple[NDArray[np.intp], Floats]:
    """The grid node to the left of each dose, and how far the dose lies toward the next one."""
    left = np.clip(np.searchsorted(grid, doses) - 1, 0, len(grid) - 2)
    return left, np.clip((doses - grid[left]) / (grid[left + 1] - grid[left]), 0, 1)


def line_weights(nodes: Floats, shares: Floats) -> Floats:
    """What turns values at the nodes into their least-squares slope."""
    centred = nodes - np.average(nodes, weights=shares)
    return np.asarray(shares * centred / (shares @ centred**2))


def largest_deviations(covariance: Floats) -> Floats:
    """Draws of max |Z| over the standardised entries of a normal vector with this covariance."""
    errors = np.sqrt(np.maximum(np.diag(covariance), 0))
    varying = errors > 1e-9 * errors.max()
    if not varying.any():
        return np.zeros(DRAWS)
    return np.asarray(np.abs(correlated_normals(covariance[np.ix_(varying, varying)])).max(axis=1))


def correlated_normals(covariance: Floats) -> Floats:
    """(draws, entries): seeded standard normals with the correlations of this covariance."""
    errors = np.sqrt(np.maximum(np.diag(covariance), 1e-150))
    values, vectors = np.linalg.eigh(covariance / np.outer(errors, errors))
    # The symmetric root does not depend on the signs that LAPACK gives the eigenvectors.
    root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
    return np.asarray(_normals(len(root)) @ root)


@lru_cache(2)
def _normals(entries: int) -> Floats:
    return np.random.default_rng(0).standard_normal((DRAWS, entries))
