"""The outcome against the dose alone: the reference that shows how much adjustment matters."""

from typing import ClassVar

from doselab.models.estimators.dose_regression import DoseRegression


class Unadjusted(DoseRegression):
    """E[Y | T = t], which is the causal curve only when nothing confounds."""

    adjusts: ClassVar[bool] = False
