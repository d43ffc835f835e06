"""The kernel density as an object of its own, for arrays and data frames."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from doselab.models.arrays import Floats, Mask
from doselab.models.data.nodes import with_atoms
from doselab.models.data.preparation import AS_GIVEN
from doselab.models.data.roles import Roles
from doselab.models.data.sample import Sample
from doselab.models.data.validation import validate, validate_population
from doselab.models.data.validation.rows import negligible
from doselab.models.densities.kde.family import Kde, Kernel
from doselab.models.errors import InputError, unknown
from doselab.models.settings import Settings

if TYPE_CHECKING:
    from doselab.models.densities.kde.fitted import FittedKde

_DEFAULTS = Kde()


class _State(NamedTuple):
    density: FittedKde
    sample: Sample
    names: list[str]  # of the columns of X
    kept: Mask  # the rows of X that have any weight


class ConditionalKDE:
    """The density of a dose t given covariates x, from product kernels with a bandwidth for each column.

        r(t, x) = (Σ wⱼ K(x, xⱼ) L(t, tⱼ) + ε g(t)) / (Σ wⱼ K(x, xⱼ) + ε)

    The bandwidths and ε, the weight of a broad density g, maximise the leave-out likelihood. At an atom r is
    a probability, and elsewhere a density per unit of dose.

    Parameters
    ----------
    kernel
        "epanechnikov" or "gaussian".
    restarts
        The number of starting points of the bandwidth search.
    seed
        Seeds the search, and the thinning to `max_rows`.
    atoms
        The doses with a probability of their own. "auto" finds them, and None allows none.
    bandwidths
        The dose's, then each covariate's. They give the plain estimator, with no search and no transform.
        A bandwidth is the kernel's standard deviation; a category's is the weight of its other levels.
    transform
        Whether to straighten skewed columns with an inverse hyperbolic sine.
    max_rows
        A larger sample is thinned at random to this many kernels.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 2))
    >>> t = X[:, 0] + rng.normal(size=200)
    >>> kde = ConditionalKDE(restarts=1).fit(X, t)
    >>> near, far = kde.density([1.0, -2.0], [[1.0, 0.0], [1.0, 0.0]])
    >>> bool(near > far)
    True
    """

    def __init__(
        self,
        *,
        kernel: Kernel = _DEFAULTS.kernel,
        restarts: int = _DEFAULTS.restarts,
        seed: int = 0,
        atoms: Literal["auto"] | Sequence[float] | None = "auto",
        bandwidths: Sequence[float] | None = None,
        transform: bool = _DEFAULTS.transform,
        max_rows: int = _DEFAULTS.max_rows,
    ) -> None:
        # The options check these sequences, and make tuples of them.
        self._family = Kde(
            kernel=kernel,
            restarts=restarts,
            bandwidths=cast(Any, bandwidths),
            transform=transform,
            max_rows=max_rows,
        )
        self._settings = Settings(atoms=cast(Any, atoms), seed=seed)
        self._state: _State | None = None

    def as_density(self) -> Kde:
        """The same settings as a density of `DoseResponse`, which brings its own seed and atoms.

        Examples
        --------
        >>> ConditionalKDE(kernel="gaussian").as_density().kernel
        'gaussian'
        """
        return self._family

    def fit(
        self,
        X: ArrayLike | pd.DataFrame,
        t: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        cluster: ArrayLike | None = None,
        categorical: Sequence[str | int] | None = None,
    ) -> Self:
        """Choose the bandwidths and keep the rows. The arguments pair up by position, not by index.

        Parameters
        ----------
        X
            The covariates, of shape (rows, covariates).
        t
            The doses, of shape (rows,).
        sample_weight
            A non-negative weight for each row.
        cluster
            A label for each row. The search leaves out a row's whole cluster.
        categorical
            The columns that hold categories: a frame's labels, or an array's positions.

        Examples
        --------
        >>> X = pd.DataFrame({"age": np.arange(40), "ward": np.arange(40) % 2})
        >>> kde = ConditionalKDE(restarts=1).fit(X, np.sin(X["age"]), categorical=["ward"])
        >>> kde.bandwidths.index.tolist()
        ['t', 'age', 'ward']
        """
        from doselab.models.densities.kde.fitted import FittedKde

        frame = _as_frame(X)
        names, roles = list(frame.columns), {}
        for role, values in {"t": _as_doses(t), "sample_weight": sample_weight, "cluster": cluster}.items():
            if values is not None:
                roles[role] = role
                while roles[role] in names:
                    roles[role] += "_"
                frame[roles[role]] = _one_per_row(role, values, len(frame))
        given = Roles(
            dose=roles["t"],
            outcome=None,
            covariates=tuple(names),
            weights=roles.get("sample_weight"),
            cluster=roles.get("cluster"),
            categorical=tuple(_names_of(categorical, names, by_position=not isinstance(X, pd.DataFrame))),
        )
        sample = with_atoms(validate(frame, given, AS_GIVEN), self._settings.atoms)
        kept = (
            np.ones(len(frame), bool)
            if sample_weight is None
            else ~negligible(np.asarray(sample_weight, float))
        )
        self._state = _State(
            FittedKde.fit(self._family, sample, self._settings.seed), sample, names, kept.ravel()
        )
        return self

    def density(self, t: ArrayLike, X: ArrayLike | pd.DataFrame) -> Floats:
        """r(tᵢ, xᵢ), of shape (rows,): per unit of dose, or a probability at an atom.

        Parameters
        ----------
        t
            A dose for each row, or one for all.
        X
            The covariates, with the columns of the fit.

        Examples
        --------
        >>> x = np.arange(40.0)
        >>> ConditionalKDE(bandwidths=[1, 5]).fit(x, np.sin(x)).density(0.5, [10, 20]).shape
        (2,)
        """
        rows, doses = self._rows(X), _as_doses(t)
        doses = _one_per_row("t", np.full(len(rows), doses) if doses.ndim == 0 else doses, len(rows))
        return self._fitted.density.at(replace(rows, dose=doses), leave_out=False)

    def matrix(self, doses: ArrayLike, X: ArrayLike | pd.DataFrame) -> Floats:
        """r(t, xᵢ) for every row at every dose, of shape (rows, doses).

        Parameters
        ----------
        doses
            The doses at which to evaluate each row.
        X
            The covariates, with the columns of the fit.

        Examples
        --------
        >>> x = np.arange(40.0)
        >>> ConditionalKDE(bandwidths=[1, 5]).fit(x, np.sin(x)).matrix([-1, 0, 1], [10, 20]).shape
        (2, 3)
        """
        return self._fitted.density.matrix(_as_doses(doses).ravel(), self._rows(X), leave_out=False)

    def leave_out_density(self) -> Floats:
        """r(tᵢ, xᵢ) for the fitted rows, each from the other clusters alone: the GPS to adjust for.

        A row of zero weight gets NaN.

        Examples
        --------
        >>> x = np.arange(40.0)
        >>> kde = ConditionalKDE(bandwidths=[1, 5]).fit(x, np.sin(x))
        >>> bool((kde.leave_out_density() < kde.density(np.sin(x), x)).all())
        True
        """
        state = self._fitted
        values = np.full(len(state.kept), np.nan)
        values[state.kept] = state.density.at(state.sample)
        return values

    @property
    def bandwidths(self) -> pd.Series:
        """By column, the dose first. A covariate that was smoothed away has infinity, or 1 if a category.

        Examples
        --------
        >>> x = np.arange(40.0)
        >>> ConditionalKDE(bandwidths=[1, 5]).fit(x, np.sin(x)).bandwidths.round(6).to_dict()
        {'t': 1.0, 'x0': 5.0}
        """
        return pd.Series(self._fitted.density.bandwidths, name="bandwidth")

    @property
    def atoms(self) -> tuple[float, ...]:
        """The doses at which the density is a probability.

        Examples
        --------
        >>> x = np.arange(100.0)
        >>> ConditionalKDE(bandwidths=[1, 5]).fit(x, np.sin(x).clip(0)).atoms
        (0.0,)
        """
        return self._fitted.sample.atoms

    @property
    def trials(self) -> pd.DataFrame:
        """The bandwidth search's Optuna trials, one for each restart. Empty if `bandwidths` were given.

        Examples
        --------
        >>> x = np.arange(40.0)
        >>> len(ConditionalKDE(restarts=2).fit(x, np.sin(x)).trials)
        2
        """
        return pd.DataFrame([trial for found in self._fitted.density.searches for trial in found.trials])

    @property
    def _fitted(self) -> _State:
        if self._state is None:
            raise InputError("This ConditionalKDE is not fitted yet. Call fit(X, t) first.")
        return self._state

    def _rows(self, X: ArrayLike | pd.DataFrame) -> Sample:
        names, frame = self._fitted.names, _as_frame(X)
        if not isinstance(X, pd.DataFrame) or (names == _numbered(len(names)) and names[0] not in frame):
            if frame.shape[1] != len(names):
                raise InputError(f"X has {frame.shape[1]} columns, and the fit had {len(names)}.")
            frame.columns = names
        return validate_population(frame, self._fitted.sample)


def _numbered(count: int) -> list[str]:
    return [f"x{number}" for number in range(count)]


def _as_frame(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X.rename(columns=str).reset_index(drop=True)
    if np.ndim(X) not in (1, 2):
        raise InputError(f"X needs the shape (rows, covariates), not {np.shape(X)}.")
    frame = pd.DataFrame(X).infer_objects().reset_index(drop=True)
    return frame.set_axis(_numbered(frame.shape[1]), axis=1)


def _names_of(categorical: Sequence[str | int] | None, names: list[str], by_position: bool) -> list[str]:
    labels = (
        [categorical] if isinstance(categorical, str | int) else [] if categorical is None else categorical
    )
    chosen = [f"x{label}" if by_position and not isinstance(label, str) else str(label) for label in labels]
    for name in chosen:
        if name not in names:
            raise unknown("categorical column", name, names)
    return chosen


def _one_per_row(name: str, values: Any, rows: int) -> Any:
    values = np.asarray(values)
    if values.shape not in ((rows,), (rows, 1)):
        raise InputError(
            f"{name} needs one value for each of the {rows:,} rows of X, not shape {values.shape}."
        )
    return values.ravel()


def _as_doses(values: ArrayLike) -> Floats:
    try:
        doses = np.asarray(values, float)
    except (TypeError, ValueError):
        raise InputError("The doses must be numbers.") from None
    if not np.isfinite(doses).all():
        raise InputError(f"{np.count_nonzero(~np.isfinite(doses)):,} of the doses are missing or infinite.")
    return doses
