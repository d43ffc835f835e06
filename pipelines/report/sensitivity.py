"""A contrast's sensitivity to a hidden confounder, in words."""

from dataclasses import dataclass

import numpy as np

from doselab.models.analysis import Result
from doselab.models.diagnostics.confounding import Sensitivity, sensitivity
from doselab.pipelines.report.figures import Figures


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class StatedSensitivity(Sensitivity):
    """It prints as a paragraph."""

    figures: Figures

    def __repr__(self) -> str:
        effect = self.figures.with_unit(self.figures.change(self.effect))
        text = (
            f"To erase the effect of {effect}, a confounder that was not measured would have to "
            f"explain {self.robustness_value:.1%} of the remaining variance of both the dose and the outcome."
        )
        if self.robustness_value_interval > 0:
            text += (
                f" At {self.robustness_value_interval:.1%} the {self.confidence} interval would reach zero."
            )
        elif np.isfinite(self.lower):
            text += f" The {self.confidence} interval includes zero even without one."
        if len(self.covariates) > 1:
            (name, dose_r2, outcome_r2, bias), together = self.covariates.iloc[0], self.covariates.iloc[-1]
            text += (
                f" The strongest measured covariate, {name}, explains {dose_r2:.1%} for the dose and "
                f"{outcome_r2:.1%} for the outcome. Another like it could move the effect by "
                f"{self.figures.bound(bias)}, and one as strong as all the covariates together by "
                f"{self.figures.bound(together['bias'])}."
            )
            if bias >= abs(self.effect):
                text += " So a confounder no stronger than a measured one would be enough."
        return text


def stated_sensitivity(result: Result, dose: float, baseline: float) -> Sensitivity:
    return StatedSensitivity(**vars(sensitivity(result, dose, baseline)), figures=Figures(result.curve))
