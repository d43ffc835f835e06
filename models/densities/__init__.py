"""Densities of the dose given the covariates, by name."""

DENSITIES = {
    "auto": "doselab.models.densities.auto:Auto",
    "normal": "doselab.models.densities.normal:Normal",
    "lognormal": "doselab.models.densities.normal:LogNormal",
    "gamma": "doselab.models.densities.gamma:Gamma",
    "tobit": "doselab.models.densities.tobit:Tobit",
    "kde": "doselab.models.densities.kde:Kde",
    "boosted": "doselab.models.densities.boosted:Boosted",
}
