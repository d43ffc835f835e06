"""The outcome model μ(t, x): a ridge regression on terms that a search finds."""

from doselab.models.learners.outcome.fitting import fit_outcome
from doselab.models.learners.outcome.model import OutcomeModel

__all__ = ["OutcomeModel", "fit_outcome"]
