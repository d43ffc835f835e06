"""Whether a curve can be believed: balance, overlap, calibration, ranking and sensitivity."""

from doselab.models.diagnostics.assess import assess, assess_design, curve_risk
from doselab.models.diagnostics.assessment import Assessment, Concern
from doselab.models.diagnostics.digest import data_digest
from doselab.models.diagnostics.sensitivity import Sensitivity, sensitivity

__all__ = [
    "Assessment",
    "Concern",
    "Sensitivity",
    "assess",
    "assess_design",
    "curve_risk",
    "data_digest",
    "sensitivity",
]
