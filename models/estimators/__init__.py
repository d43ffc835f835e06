"""Curve estimators, by name."""

ESTIMATORS = {
    "dr": "doselab.models.estimators.dr:DoublyRobust",
    "linear": "doselab.models.estimators.gps.linear:Linear",
    "gbm": "doselab.models.estimators.gps.gbm:Gbm",
    "nn": "doselab.models.estimators.gps.nn:Nn",
    "ipw": "doselab.models.estimators.weighting.ipw:Ipw",
    "unadjusted": "doselab.models.estimators.weighting.unadjusted:Unadjusted",
}
