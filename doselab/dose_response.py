"""The Python interface."""

import logging
from collections.abc import Mapping, Sequence
from copy import copy
from inspect import Parameter
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import pandas as pd

from doselab.curve_questions import CurveQuestions
from doselab.fitted import Source
from doselab.models.analysis import Analysis
from doselab.models.data.frames import AnyFrame, as_frame
from doselab.models.data.roles import OUTCOME_ROLES, Role, takes_roles
from doselab.models.data.validation import validate, validate_population
from doselab.models.data.validation.names import as_roles
from doselab.models.densities.custom import DensityModel, as_density
from doselab.models.errors import InputError, unknown
from doselab.models.estimands.populations import for_population
from doselab.models.estimands.questions import Questions
from doselab.models.families.kinds import FamilyName
from doselab.models.rows.keeping import stored, stored_curves
from doselab.models.rows.storage import Stored
from doselab.models.runtime.progress import stage
from doselab.models.runtime.workers import Workers
from doselab.models.settings import Settings
from doselab.pipelines.report.terminal import printable, show_progress
from doselab.row_questions import RowQuestions

if TYPE_CHECKING:
    from doselab.models.diagnostics.confounding import Sensitivity
    from doselab.pipelines.fit.answers import Asked
    from doselab.pipelines.report.concerns import Diagnostics


def _keyword(role: Role) -> Parameter:
    kind: Any = float | Sequence[float] if role.content == "times" else Sequence[str] if role.several else str
    if role.required:
        return Parameter(role.name, Parameter.KEYWORD_ONLY, annotation=kind)
    return Parameter(role.name, Parameter.KEYWORD_ONLY, default=None, annotation=kind | None)


class DoseResponse(CurveQuestions, RowQuestions):
    """The curve E[Y(t)]: the mean outcome if everyone got dose t.

    It touches no disk and no server; `record` saves it as a run.

    Parameters
    ----------
    estimator
        "dr" (doubly robust), "linear", "gbm", "nn", "ipw" or "unadjusted".
    learner
        A scikit-learn regressor or classifier, or its import path, as the outcome model of "dr". Copies of it
        are cross-fitted on an array of the dose and then the covariates, with categories as indicators.
    family
        The link of that outcome model: "gaussian" (none), "poisson" (the logarithm) or "binomial" (the
        logit). "auto" goes by the outcome's values and by held-out errors.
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
    labels
        Words for plots and reports, as in `{"dose": "price", "dose_unit": "EUR", "outcome": "units sold"}`.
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
        family: FamilyName = "auto",
        density: str | DensityModel = "auto",
        options: Mapping[str, Mapping[str, Any]] | None = None,
        atoms: Literal["auto", "none"] | float | Sequence[float] | None = "auto",
        prepare: Mapping[str, Any] | None = None,
        trim: Mapping[str, Sequence[float]] | None = None,
        labels: Mapping[str, str] | None = None,
        intervals: bool = True,
        level: float = 0.95,
        resamples: int = 200,
        jobs: int | None = None,
        scheduler: str | None = None,
        seed: int = 0,
    ) -> None:
        self._params = {name: value for name, value in locals().items() if name != "self"}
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
            "labels": labels or {},
        }
        self.settings = Settings(
            estimators=(estimator,),
            learner=learner,
            family=family,
            density=density if isinstance(density, str) else "custom",
            **loosely_typed,
            intervals=intervals,
            level=level,
            resamples=resamples,
            seed=seed,
        )
        self._density = None if isinstance(density, str) else as_density(density)
        self._workers = Workers(jobs, scheduler)

    def __repr__(self) -> str:
        state = "not fitted"
        if isinstance(self._source, Stored):
            return f"<DoseResponse loaded: {self._curve.outcome_name!r} by {self._curve.dose_name!r}>"
        if self._source:
            sample = self.result.analysis.sample
            state = f"{sample.roles.outcome!r} by {sample.roles.dose!r}, {len(sample):,} rows"
        return f"<DoseResponse {self.settings.estimators[0]}: {state}>"

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments as they were given, as scikit-learn's `clone` needs them.

        Parameters
        ----------
        deep
            Whether to add those of a learner, as `learner__NAME`.

        Examples
        --------
        >>> model.get_params()["estimator"]
        'dr'
        """
        learner = self._params["learner"]
        inner = learner.get_params() if deep and hasattr(learner, "get_params") else {}
        return self._params | {f"learner__{name}": value for name, value in inner.items()}

    def set_params(self, **params: Any) -> Self:
        """Change some of them, and forget any fit.

        Parameters
        ----------
        params
            As `get_params` names them.

        Examples
        --------
        >>> DoseResponse().set_params(estimator="ipw")
        <DoseResponse ipw: not fitted>
        """
        for name in params.keys() - self.get_params().keys():
            raise unknown("parameter", name, self.get_params())
        inner = {name.partition("__")[2]: params.pop(name) for name in list(params) if "__" in name}
        changed = type(self)(**self._params | params)
        if inner:
            changed._params["learner"].set_params(**inner)
        vars(self).update(vars(changed), _source=None)
        return self

    @takes_roles(_keyword)
    def fit(self, frame: AnyFrame, **roles: Any) -> Self:
        """Estimate the curve. Its `notes` also go to the "doselab" logger.

        Parameters
        ----------
        frame
            A pandas, Polars or Arrow table. It is left as it is.
        {roles}

        Examples
        --------
        >>> DoseResponse(estimator="ipw").fit(frame, dose="ads", outcome="sales", covariates=["inc*"])
        <DoseResponse ipw: 'sales' by 'ads', 500 rows>
        """
        table = as_frame(frame)
        with show_progress(logged=True):
            [result] = self._analysis(table, roles).fit()
        # The copy is free: pandas copies a column only when the user changes it.
        self._source = Source.of(result, result, table.copy(deep=False))
        return self

    @property
    def notes(self) -> tuple[str, ...]:
        """How the table was read: rows dropped or trimmed, gaps filled, and values that look wrong."""
        return self.result.analysis.sample.notes

    def for_population(self, frame: AnyFrame) -> Self:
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
        source, other = self._fit("Other populations"), copy(self)
        with show_progress(logged=True):
            with stage("Checking the table"):
                population = validate_population(as_frame(frame), source.own.analysis.data)
            other._source = Source.of(for_population(source.own, population), source.own, source.frame)
        return other

    def save(self, path: str | Path, *, store_units: bool = False) -> None:
        """Write the MLflow model that a run would log. It holds no pickle and none of the table's rows.

        Parameters
        ----------
        path
            A new or empty folder, or one that holds a saved model, which is replaced.
        store_units
            Whether it keeps the names and levels of a panel's units, and so can predict for them.

        Examples
        --------
        >>> model.save("ads-model")
        """
        from doselab.pipelines.saving import save

        if not isinstance(content := self._source, Stored):
            source = self._fit("Models")
            content = (
                stored(source.own, None, store_units)
                if source.result is source.own
                else stored_curves(source.result)
            )
        save(content, Path(path).expanduser())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """A saved or registered model, with its curve, `predict` and `recommend`. No stored code is run.

        Parameters
        ----------
        path
            A folder, or an MLflow URI such as "models:/ads@champion".

        Examples
        --------
        >>> model.save("ads-model")
        >>> DoseResponse.load("ads-model")
        <DoseResponse loaded: 'sales' by 'ads'>
        """
        from doselab.pipelines.saving import load

        content = load(str(path))
        model = cls(level=content.curve.level)
        model._source = content
        return model

    def diagnostics(self) -> "Diagnostics":
        """Balance, overlap, calibration, out-of-fold scores, the concerns that they raise, and a `plot`.

        Examples
        --------
        >>> sorted(model.diagnostics().tables)
        ['balance', 'calibration', 'confounding', 'overlap', 'weights']
        """
        from doselab.pipelines.report.concerns import assess

        with show_progress(logged=True):
            return assess(self._own("Diagnostics").own)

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

        with show_progress(logged=True):
            return stated_sensitivity(self._own("Sensitivities").own, dose, baseline)

    def report(self, **questions: Any) -> str:
        """The HTML of a report that stands alone.

        Parameters
        ----------
        questions
            What else it should answer, by a config's keys: `contrast=(10, 5)`, `scale="ratio"`, `by="sex"`,
            `policy={"cap": 10}`, `payoff={"value": 3, "cost": 1}`.

        Examples
        --------
        >>> "The effect of ads on sales" in model.report()
        True
        """
        from doselab.pipelines.report.fit import fit_report

        result, asked = self._own("Reports").own, self._asked(questions)
        return fit_report([result], [self.diagnostics()], answers={result.name: asked.answer(result)})

    def _asked(self, keywords: Mapping[str, Any]) -> "Asked":
        from doselab.pipelines.fit.answers import Asked

        source = self._own("Reports")
        return Asked.of(Questions(**keywords), source.own.analysis, source.frame)

    def _analysis(self, frame: pd.DataFrame, roles: Mapping[str, Any]) -> Analysis:
        with stage("Checking the table"):
            sample = validate(frame, as_roles(roles), self.settings.prepare)
        analysis = Analysis(sample, self.settings, density=self._density, workers=self._workers)
        for note in analysis.sample.notes:
            logging.getLogger("doselab").warning("Note: %s", printable(note))
        return analysis


@takes_roles(_keyword, without=OUTCOME_ROLES)
def diagnose(
    frame: AnyFrame,
    *,
    density: str | DensityModel = "auto",
    prepare: Mapping[str, Any] | None = None,
    seed: int = 0,
    **roles: Any,
) -> "Diagnostics":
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
    with show_progress(logged=True):
        return assess_design(model._analysis(as_frame(frame), roles | {"outcome": None}))
