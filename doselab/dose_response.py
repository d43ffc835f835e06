"""The Python interface."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

import pandas as pd
from numpy.typing import ArrayLike

from doselab.models.analysis import Analysis, Result
from doselab.models.densities.custom import DensityModel, as_density
from doselab.models.errors import DoselabError, InputError
from doselab.models.parallel import Workers
from doselab.models.settings import Settings
from doselab.models.validation import validate, validate_population
from doselab.pipelines.terminal import show_progress

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from doselab.models.diagnostics import Assessment


class DoseResponse:
    """The curve E[Y(t)]: the mean outcome if everyone got dose t.

    `density` is a name, or an object with `fit(X, t)` and `density(t, X)` such as `ConditionalKDE`.
    `options` holds the settings of an estimator or a density under its name, as in
    `{"ipw": {"basis": "polynomial"}}`. It touches no disk and no server; `record` saves it as a run.
    """

    def __init__(
        self,
        *,
        estimator: str = "dr",
        density: str | DensityModel = "auto",
        options: Mapping[str, Mapping[str, Any]] | None = None,
        atoms: Literal["auto"] | Sequence[float] | None = "auto",
        trim: Mapping[str, Sequence[float]] | None = None,
        intervals: bool = True,
        resamples: int = 200,
        jobs: int | None = None,
        scheduler: str | None = None,
        seed: int = 0,
    ) -> None:
        self.settings = Settings(
            estimators=(estimator,),
            density=density if isinstance(density, str) else "custom",
            options=options or {},
            atoms=atoms,
            trim=trim,
            intervals=intervals,
            resamples=resamples,
            seed=seed,
        )
        self._density = None if isinstance(density, str) else as_density(density)
        self._workers = Workers(jobs, scheduler)
        self._result: Result | None = None

    def fit(
        self,
        frame: pd.DataFrame,
        *,
        dose: str,
        outcome: str,
        covariates: Sequence[str],
        weights: str | None = None,
        cluster: str | None = None,
        categorical: Sequence[str] | None = None,
    ) -> Self:
        """Estimate the curve. Each role names a column of `frame`."""
        sample = validate(
            frame,
            dose=dose,
            outcome=outcome,
            covariates=covariates,
            weights=weights,
            cluster=cluster,
            categorical=categorical,
        )
        with show_progress():
            [self._result] = Analysis(sample, self.settings, density=self._density, workers=self._workers).fit()
        return self

    @property
    def result(self) -> Result:
        if self._result is None:
            raise DoselabError("This model is not fitted yet. Call fit(frame, dose=..., ...) first.")
        return self._result

    def curve(self, doses: ArrayLike | None = None) -> pd.DataFrame:
        """The estimate at each dose, with its 95% pointwise interval and simultaneous band."""
        return pd.DataFrame(self.result.curve.curve(doses))

    def contrast(self, dose: ArrayLike, baseline: ArrayLike) -> pd.DataFrame:
        """The effect of `dose` against `baseline`, with its 95% interval."""
        return pd.DataFrame(self.result.curve.contrast(dose, baseline))

    def slope(self, doses: ArrayLike | None = None, step: float | None = None) -> pd.DataFrame:
        """The effect of one more unit of dose, measured over `step`, with its 95% interval."""
        return pd.DataFrame(self.result.curve.slope(doses, step))

    def flat_p_value(self) -> float:
        """The p-value of the test that the dose has no effect anywhere in the supported range."""
        return self.result.curve.flat_p_value()

    def plot(self, axes: Any = None) -> "Figure":
        """The curve, its band and the dose distribution."""
        figure: Figure = self.result.curve.plot(axes)
        return figure
