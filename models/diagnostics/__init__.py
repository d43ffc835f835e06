"""Whether a curve can be believed: balance, overlap, calibration, ranking and sensitivity."""

from doselab.models.diagnostics.assessment import Assessment, Concern
from doselab.models.diagnostics.checks import curve_risk
from doselab.models.diagnostics.confounding import Sensitivity, sensitivity
from doselab.models.diagnostics.digest import data_digest

__all__ = [
    "Assessment",
    "Concern",
    "Sensitivity",
    "curve_risk",
    "data_digest",
    "sensitivity",
]
