"""The outcome model μ(t, x): a ridge regression on a wide dictionary of terms, with trees for what is left."""

from doselab.models.outcome.learning import fit_outcome
from doselab.models.outcome.model import OutcomeModel

__all__ = ["OutcomeModel", "fit_outcome"]
