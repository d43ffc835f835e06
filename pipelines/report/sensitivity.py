"""A contrast's sensitivity to a hidden confounder, in words."""

import numpy as np

from doselab.models.analysis import Result
from doselab.models.diagnostics.confounding import Sensitivity, sensitivity
from doselab.pipelines.report.wording import bound_text, number


class StatedSensitivity(Sensitivity):
    """It prints as a paragraph."""

    def __repr__(self) -> str:
        text = (
            f"To erase the effect of {number(self.effect)}, a confounder that was not measured would have to "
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
                f"{bound_text(bias)}, and one as strong as all the covariates together by "
                f"{bound_text(together['bias'])}."
            )
            if bias >= abs(self.effect):
                text += " So a confounder no stronger than a measured one would be enough."
        return text


def stated_sensitivity(result: Result, dose: float, baseline: float) -> Sensitivity:
    return StatedSensitivity(**vars(sensitivity(result, dose, baseline)))
