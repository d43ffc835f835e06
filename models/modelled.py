"""From a table as it was read, with its gaps filled, to the rows that densities and estimators model."""

from doselab.models.arrays import child_seed
from doselab.models.data.sample import Sample
from doselab.models.families.censoring import at_horizons
from doselab.models.panels.usual_doses import with_usual_doses


def as_modelled(filled: Sample, seed: int) -> list[Sample]:
    """One sample, or one for each horizon. Units become usual doses, and censoring is allowed for."""
    return at_horizons(with_usual_doses(filled), child_seed(seed, "censoring"))
