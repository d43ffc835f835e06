"""The outcome against the dose alone: the reference that shows how much adjustment matters."""

from typing import ClassVar

from doselab.models.estimators.base import Adjustment
from doselab.models.estimators.weighting.dose_regression import DoseRegression


class Unadjusted(DoseRegression):
    """E[Y | T = t], which is the causal curve only when nothing confounds."""

    adjusts_by: ClassVar[Adjustment] = "nothing"
