"""Conditional kernel densities."""

from doselab.models.densities.kde.conditional import ConditionalKDE
from doselab.models.densities.kde.family import Kde

__all__ = ["ConditionalKDE", "Kde"]
