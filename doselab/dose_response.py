"""The Python interface."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from functools import partial
from inspect import Parameter
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from doselab.models.analysis import Analysis, Result
from doselab.models.data.roles import Role, takes_roles
from doselab.models.data.validation import validate, validate_population
from doselab.models.data.validation.names import as_roles
from doselab.models.densities.custom import DensityModel, as_density
from doselab.models.errors import DoselabError, InputError
from doselab.models.estimands.best_dose import Payoff, best_dose
from doselab.models.estimands.curve import Columns
from doselab.models.runtime.progress import stage
from doselab.models.runtime.workers import Workers
from doselab.models.settings import Settings
from doselab.pipelines.report.terminal import printable, show_progress

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from doselab.models.diagnostics.assessment import Assessment
    from doselab.models.diagnostics.confounding import Sensitivity


def _keyword(role: Role) -> Parameter:
    kind: Any = Sequence[str] if role.several else str
    if role.required:
        return Parameter(role.name, Parameter.KEYWORD_ONLY, annotation=kind)
    return Parameter(role.name, Parameter.KEYWORD_ONLY, default=None, annotation=kind | None)


class DoseResponse:
    """The curve E[Y(t)]: the mean outcome if everyone got dose t.

    It touches no disk and no server; `record` saves it as a run.

    Parameters
    ----------
    estimator
        "dr" (doubly robust), "linear", "gbm", "nn", "ipw" or "unadjusted".
    learner
        A scikit-learn regressor or classifier, or its import path, as the outcome model of "dr". Copies of it
        are cross-fitted on an array of the dose and then the covariates, with categories as indicators.
    density
        The model of the dose given the covariates: "auto", "normal", "lognormal", "gamma", "tobit",
        "boosted", "kde", or an object with `fit(X, t)` and `density(t, X)` such as `ConditionalKDE`.
    options
        The settings of an estimator or a density under its name, as in `{"ipw": {"basis": "polynomial"}}`.
    atoms
        Doses with a probability of their own, where the curve may jump. "auto" looks at both ends.
    prepare
        Overrides of the automatic choices about gaps, codes, ids, clusters and wild values, as in
        `{"detect_clusters": False}`.
    trim
        The percentiles of the rows to keep, as in `{"dose": (1, 99), "gps": (5, 100)}`.
    intervals
        False skips resampling, which leaves every estimator but "dr" without intervals.
    level
        The confidence level of every interval and band, from 0.5 to 0.999.
    resamples
        The number of bootstrap resamples.
    jobs, scheduler
        Local processes for resampling (by default, every core), or a Dask scheduler's address.
    seed
        The seed of everything random.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> income = rng.normal(size=500)
    >>> ads = 2 + income / 2 + rng.normal(size=500)
    >>> frame = pd.DataFrame({"income": income, "ads": ads, "sales": 2 * ads + income + rng.normal(size=500)})
    >>> DoseResponse().fit(frame, dose="ads", outcome="sales", covariates=["income"])
    <DoseResponse dr: 'sales' by 'ads', 500 rows>

    The methods' examples use this `frame`, and this fit as `model`.
    """

    def __init__(
        self,
        *,
        estimator: str = "dr",
        learner: Any = None,
        density: str | DensityModel = "auto",
        options: Mapping[str, Mapping[str, Any]] | None = None,
        atoms: Literal["auto", "none"] | float | Sequence[float] | None = "auto",
        prepare: Mapping[str, Any] | None = None,
        trim: Mapping[str, Sequence[float]] | None = None,
        intervals: bool = True,
        level: float = 0.95,
        resamples: int = 200,
        jobs: int | None = None,
        scheduler: str | None = None,
        seed: int = 0,
    ) -> None:
        if isinstance(atoms, str) and atoms != "auto":
            if atoms != "none":
                raise InputError(f"atoms is 'auto', a list of doses or None, not {atoms!r}.")
            atoms = None
        elif isinstance(atoms, Real):
            atoms = [float(atoms)]
        loosely_typed: dict[str, Any] = {
            "options": options or {},
            "atoms": atoms,
            "prepare": prepare or {},
            "trim": trim,
        }
        self.settings = Settings(
            estimators=(estimator,),
            learner=learner,
            density=density if isinstance(density, str) else "custom",
            **loosely_typed,
            intervals=intervals,
            level=level,
            resamples=resamples,
            seed=seed,
        )
        self._density = None if isinstance(density, str) else as_density(density)
        self._workers = Workers(jobs, scheduler)
        self._result: Result | None = None
        self._transported = False

    def __repr__(self) -> str:
        state = "not fitted"
        if self._result:
            sample = self._result.analysis.sample
            state = f"{sample.roles.outcome!r} by {sample.roles.dose!r}, {len(sample):,} rows"
        return f"<DoseResponse {self.settings.estimators[0]}: {state}>"

    @takes_roles(_keyword)
    def fit(self, frame: pd.DataFrame, **roles: Any) -> Self:
        """Estimate the curve. Its `notes` also go to the "doselab" logger.

        Parameters
        ----------
        frame
            The table. It is left as it is.
        {roles}

        Examples
        --------
        >>> DoseResponse(estimator="ipw").fit(frame, dose="ads", outcome="sales", covariates=["inc*"])
        <DoseResponse ipw: 'sales' by 'ads', 500 rows>
        """
        with show_progress():
            [self._result] = self._analysis(frame, roles).fit()
        self._transported = False
        return self

    @property
    def result(self) -> Result:
        if self._result is None:
            raise DoselabError("This model is not fitted yet. Call fit(frame, dose=..., ...) first.")
        return self._result

    @property
    def notes(self) -> tuple[str, ...]:
        """How the table was read: rows dropped or trimmed, gaps filled, and values that look wrong."""
        return self.result.analysis.sample.notes

    def curve(self, doses: ArrayLike | None = None) -> pd.DataFrame:
        """The estimate at each dose, with its pointwise interval and simultaneous band.

        Parameters
        ----------
        doses
            By default, about 100 over the observed range. Outside that range every figure is NaN.

        Examples
        --------
        >>> model.curve([1, 3])[["dose", "estimate", "supported"]].round()
           dose  estimate  supported
        0   1.0       2.0       True
        1   3.0       6.0       True
        """
        return _answer(self.result.curve.curve, doses)

    def contrast(
        self,
        dose: ArrayLike | None,
        baseline: ArrayLike,
        scale: Literal["difference", "ratio"] = "difference",
    ) -> pd.DataFrame:
        """E[Y(dose)] against E[Y(baseline)], with its interval.

        Parameters
        ----------
        dose
            One dose or several. None gives the whole curve against the baseline.
        baseline
            One dose, or one for each `dose`.
        scale
            A ratio is NaN where a mean is not above zero.

        Examples
        --------
        >>> model.contrast(3, 1).estimate.round().item()
        4.0
        >>> model.contrast(3, 2, scale="ratio").estimate.round(1).item()
        1.5
        """
        sizes = {self.result.curve.nodes.size if dose is None else np.size(dose), np.size(baseline)}
        if baseline is None or len(sizes - {1}) > 1:
            raise InputError("Give one baseline, or one for each dose.")
        return _answer(partial(self.result.curve.contrast, scale=scale), dose, baseline)

    def slope(
        self,
        doses: ArrayLike | None = None,
        step: float | None = None,
        scale: Literal["unit", "elasticity"] = "unit",
    ) -> pd.DataFrame:
        """The effect of one more unit of dose, measured over `step`, with its interval.

        Parameters
        ----------
        doses
            By default, about 100 over the observed range. Outside that range every figure is NaN.
        step
            The distance between the two doses compared, which is centred on each dose.
        scale
            An elasticity is the percent change in the mean outcome for one percent more dose.

        Examples
        --------
        >>> model.slope([2]).estimate.round().item()
        2.0
        """
        return _answer(partial(self.result.curve.slope, step=step, scale=scale), doses)

    def average_slope(self) -> pd.DataFrame:
        """The effect of one more unit of dose as one figure, with its interval.

        It is the slope of the least-squares line through the curve, over the doses that the rows got.

        Examples
        --------
        >>> model.average_slope().estimate.round().item()
        2.0
        """
        return _answer(self.result.curve.average_slope)

    def best_dose(self, value: float = 1, value_per_dose: float = 0, cost: float = 0) -> pd.DataFrame:
        """The supported dose that maximises outcome × (value + value_per_dose × dose) − cost × dose.

        `estimate` is that payoff for the average row, with an interval that allows for the dose's having been
        chosen. The doses from `dose_lower` to `dose_upper` may be as good.

        Parameters
        ----------
        value
            That of a unit of outcome: −1 for a harm, or minus the unit cost when the dose is a price.
        value_per_dose
            What each unit of dose adds to that value: 1 when the dose is a price.
        cost
            That of a unit of dose.

        Examples
        --------
        >>> model.best_dose(value=4, value_per_dose=-1).dose.round().item()
        2.0
        """
        return pd.DataFrame(best_dose(self.result.curve, Payoff(value, value_per_dose, cost)))

    def flat_p_value(self) -> float:
        """The p-value of the test that the dose has no effect: no trend, hump or jump.

        Examples
        --------
        >>> model.flat_p_value() < 0.001
        True
        """
        return self.result.curve.flat_p_value()

    def plot(
        self,
        axes: Any = None,
        *,
        baseline: float | None = None,
        scale: Literal["difference", "ratio"] = "difference",
    ) -> "Figure":
        """The curve, its band and the dose distribution.

        Parameters
        ----------
        axes
            Matplotlib axes to draw in. By default, a new figure.
        baseline, scale
            With a reference dose, it draws each dose's `contrast` with that one.

        Examples
        --------
        >>> model.plot().savefig("curve.png")
        """
        from doselab.pipelines.report.plots import plot_contrast, plot_curve

        if baseline is None and scale == "difference":
            return plot_curve(self.result.curve, axes)
        if not isinstance(baseline, Real):
            raise InputError(
                f"A plot against a reference dose needs one number as its baseline, not {baseline!r}."
            )
        with _as_input_errors():
            return plot_contrast(self.result.curve, float(baseline), scale, axes)

    def for_population(self, frame: pd.DataFrame) -> Self:
        """The same analysis, averaged over the covariate rows of `frame` in place of the sample's own.

        Parameters
        ----------
        frame
            It needs the covariates alone. Its weights count, if the fit had any.

        Examples
        --------
        >>> model.for_population(frame.query("income > 0")).curve([2]).estimate.round().item()
        5.0
        """
        analysis = self.result.analysis
        if self.result.estimator.adjusts_by != "model":
            raise InputError(f"{self.result.name!r} has no outcome model to carry to other rows. Use 'dr'.")
        other = copy(self)
        with show_progress():
            with stage("Checking the table"):
                population = validate_population(frame, analysis.data)
            [other._result] = analysis.for_population(population).fit()
        other._transported = True
        return other

    def diagnostics(self) -> "Assessment":
        """Balance, overlap, calibration, out-of-fold scores, and the concerns that they raise.

        Examples
        --------
        >>> sorted(model.diagnostics().tables)
        ['balance', 'calibration', 'confounding', 'overlap', 'weights']
        """
        from doselab.pipelines.report.concerns import assess

        with show_progress():
            return assess(self._own_result("Diagnostics"))

    def sensitivity(self, dose: float, baseline: float) -> "Sensitivity":
        """How strong an unmeasured confounder would have to be to erase this contrast.

        Parameters
        ----------
        dose, baseline
            Two different doses within the observed range.

        Examples
        --------
        >>> model.sensitivity(3, 1).robustness_value > 0.5
        True
        """
        from doselab.pipelines.report.sensitivity import stated_sensitivity

        with show_progress():
            return stated_sensitivity(self._own_result("Sensitivities"), dose, baseline)

    def report(self) -> str:
        """The HTML of a report that stands alone.

        Examples
        --------
        >>> "The effect of ads on sales" in model.report()
        True
        """
        from doselab.pipelines.report.fit import fit_report

        return fit_report([self._own_result("Reports")], [self.diagnostics()])

    def _analysis(self, frame: pd.DataFrame, roles: Mapping[str, Any]) -> Analysis:
        with stage("Checking the table"):
            sample = validate(frame, as_roles(roles), self.settings.prepare)
        analysis = Analysis(sample, self.settings, density=self._density, workers=self._workers)
        for note in analysis.sample.notes:
            logging.getLogger("doselab").warning("Note: %s", printable(note))
        return analysis

    def _own_result(self, what: str) -> Result:
        if self._transported:
            raise InputError(f"{what} describe the sample's own curve. Use the model that fit returned.")
        return self.result


@contextmanager
def _as_input_errors() -> Iterator[None]:
    """A curve ships without doselab, so it cannot raise our errors."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise InputError(str(error)) from None


def _answer(question: Callable[..., Columns], *doses: ArrayLike | None) -> pd.DataFrame:
    """A row for each dose. It keeps the index of a Series, so that it lines up with the user's frame."""
    with _as_input_errors():
        table = pd.DataFrame(question(*doses))
    indexes = [each.index for each in doses if isinstance(each, pd.Series) and len(each) == len(table)]
    return table.set_axis(indexes[0]) if indexes else table


def record(model: DoseResponse, *, experiment: str | None = None, data: str | None = None) -> str:
    """Save a fitted model as an MLflow run, the one that `doselab fit` would make, and return its id.

    Parameters
    ----------
    model
        What `DoseResponse.fit` returned.
    experiment
        The MLflow experiment, which is created if new.
    data
        The table's path, where it has one, so that the run's config.yaml can read it again.

    Examples
    --------
    >>> run_id = record(model, experiment="ads")
    """
    from doselab.pipelines.fit.job import record_results

    [run_id] = record_results([model._own_result("Runs")], experiment=experiment, data_name=data)
    return run_id


@takes_roles(_keyword, without=["outcome"])
def diagnose(
    frame: pd.DataFrame,
    *,
    density: str | DensityModel = "auto",
    prepare: Mapping[str, Any] | None = None,
    seed: int = 0,
    **roles: Any,
) -> "Assessment":
    """Balance, overlap and calibration at the design stage, before any outcome is seen.

    Parameters
    ----------
    frame
        The table. It is left as it is.
    {roles}
    density, prepare, seed
        As for `DoseResponse`.

    Examples
    --------
    >>> metrics = diagnose(frame, dose="ads", covariates=["income"]).metrics
    >>> metrics["balance_after"] < metrics["balance_before"]
    True
    """
    from doselab.pipelines.report.concerns import assess_design

    model = DoseResponse(density=density, prepare=prepare, seed=seed)
    with show_progress():
        return assess_design(model._analysis(frame, roles | {"outcome": None}))
