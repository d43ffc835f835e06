"""Conditional kernel densities."""

from doselab.models.densities.kde.family import Kde

__all__ = ["Kde"]
