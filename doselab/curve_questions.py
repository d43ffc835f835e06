"""The Python interface's questions about the curve, for everyone or by group."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from doselab.fitted import By, Fitted
from doselab.models.errors import InputError, as_input_errors, unknown
from doselab.models.estimands.best_dose import Payoff, best_dose
from doselab.models.estimands.curve import Columns, Curve

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class CurveQuestions(Fitted):
    def curve(self, doses: ArrayLike | None = None, *, by: By | None = None) -> pd.DataFrame:
        """The estimate at each dose, with its pointwise interval and simultaneous band.

        Parameters
        ----------
        doses
            By default, about 100 over the observed range. Outside that range every figure is NaN.
        by
            Any column of the fitted table, or a Series with its index. Each `group` then gets its own
            figures. A number or a date with more than 8 values is cut at its quartiles.

        Examples
        --------
        >>> model.curve([2], by=frame.income > 0)[["group", "estimate"]].round()
           group  estimate
        0  False       3.0
        1   True       5.0
        >>> model.curve([1, 3])[["dose", "estimate", "supported"]].round()
           dose  estimate  supported
        0   1.0       2.0       True
        1   3.0       6.0       True
        """
        return self._answer(Curve.curve, by, doses)

    def contrast(
        self,
        dose: ArrayLike | None,
        baseline: ArrayLike,
        scale: Literal["difference", "ratio"] = "difference",
        *,
        by: By | None = None,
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
        by
            As for `curve`.

        Examples
        --------
        >>> model.contrast(3, 1).estimate.round().item()
        4.0
        >>> model.contrast(3, 2, scale="ratio").estimate.round(1).item()
        1.5
        """
        sizes = {self._curve.nodes.size if dose is None else np.size(dose), np.size(baseline)}
        if baseline is None or len(sizes - {1}) > 1:
            raise InputError("Give one baseline, or one for each dose.")
        return self._answer(partial(Curve.contrast, scale=scale), by, dose, baseline)

    def slope(
        self,
        doses: ArrayLike | None = None,
        step: float | None = None,
        scale: Literal["unit", "elasticity"] = "unit",
        *,
        by: By | None = None,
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
        by
            As for `curve`.

        Examples
        --------
        >>> model.slope([2]).estimate.round().item()
        2.0
        """
        return self._answer(partial(Curve.slope, step=step, scale=scale), by, doses)

    def average_slope(self, *, by: By | None = None) -> pd.DataFrame:
        """The effect of one more unit of dose as one figure, with its interval.

        It is the slope of the least-squares line through the curve, over the doses that the rows got.

        Parameters
        ----------
        by
            As for `curve`.

        Examples
        --------
        >>> model.average_slope().estimate.round().item()
        2.0
        """
        return self._answer(Curve.average_slope, by)

    def best_dose(
        self, value: float = 1, value_per_dose: float = 0, cost: float = 0, *, by: By | None = None
    ) -> pd.DataFrame:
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
        by
            As for `curve`.

        Examples
        --------
        >>> model.best_dose(value=4, value_per_dose=-1).dose.round().item()
        2.0
        """
        return self._answer(partial(best_dose, payoff=Payoff(value, value_per_dose, cost)), by)

    def flat_p_value(self) -> float:
        """The p-value of the test that the dose has no effect: no trend, hump or jump.

        Examples
        --------
        >>> model.flat_p_value() < 0.001
        True
        """
        return self._curve.flat_p_value()

    def same_effect_p_value(self, by: By, scale: Literal["difference", "ratio"] = "difference") -> float:
        """The p-value of the test that the dose has the same effect in every group.

        Parameters
        ----------
        by
            As for `curve`.
        scale
            Whether it is the differences between doses that are the same, or the ratios.

        Examples
        --------
        >>> model.same_effect_p_value(by="income") > 0.05
        True
        """
        if scale not in (p_values := self._groups(by).p_values):
            raise unknown("scale", scale, p_values)
        return p_values[scale]

    def plot(
        self,
        axes: Any = None,
        *,
        baseline: float | None = None,
        scale: Literal["difference", "ratio"] = "difference",
        by: By | None = None,
    ) -> "Figure":
        """The curve, its band and the dose distribution. Several horizons share one plot.

        Parameters
        ----------
        axes
            Matplotlib axes to draw in. By default, a new figure.
        baseline, scale
            With a reference dose, it draws each dose's `contrast` with that one.
        by
            As for `curve`. Each group gets a panel of a new figure.

        Examples
        --------
        >>> model.plot().savefig("curve.png")
        """
        from doselab.pipelines.report.decision_plots import plot_groups
        from doselab.pipelines.report.plots import plot_contrast, plot_curve, plot_horizons

        draw: Callable[..., Figure] = plot_curve
        if baseline is not None or scale != "difference":
            if not isinstance(baseline, Real):
                raise InputError(
                    f"A plot against a reference dose needs one number as its baseline, not {baseline!r}."
                )
            draw = partial(plot_contrast, baseline=float(baseline), scale=scale)
        if by is not None and axes is not None:
            raise InputError("Groups take a panel each, in a new figure. Leave out `axes`.")
        if draw is plot_curve and by is None and len(models := self._by_horizon()) > 1:
            return plot_horizons([model._curve for model in models], axes)
        groups = None if by is None else self._groups(by)
        with as_input_errors():
            return plot_groups(groups, draw) if groups else draw(self._curve, axes=axes)

    def _answer(
        self, question: Callable[..., Columns], by: By | None, *doses: ArrayLike | None
    ) -> pd.DataFrame:
        return self._stacked(lambda model: model._answer_once(question, by, *doses))

    def _answer_once(
        self, question: Callable[..., Columns], by: By | None, *doses: ArrayLike | None
    ) -> pd.DataFrame:
        """A row for each dose. It keeps the index of a Series, so that it lines up with the user's frame."""
        if by is not None:
            groups = self._groups(by)
            with as_input_errors():
                return groups.table(lambda curve: question(curve, *doses))
        with as_input_errors():
            table = pd.DataFrame(question(self._curve, *doses))
        indexes = [each.index for each in doses if isinstance(each, pd.Series) and len(each) == len(table)]
        return table.set_axis(indexes[0]) if indexes else table
