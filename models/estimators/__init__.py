"""Curve estimators, by name."""

ESTIMATORS = {
    "dr": "doselab.models.estimators.dr:DoublyRobust",
    "linear": "doselab.models.estimators.linear:Linear",
    "gbm": "doselab.models.estimators.gbm:Gbm",
    "nn": "doselab.models.estimators.nn:Nn",
    "ipw": "doselab.models.estimators.ipw:Ipw",
    "unadjusted": "doselab.models.estimators.unadjusted:Unadjusted",
}
