"""What a row owes to its unit and its period: their usual doses, and their levels."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from doselab.models.arrays import Floats, Ints, Mask
from doselab.models.data.panel import Panel


@dataclass(frozen=True, eq=False, kw_only=True)
class Levels:
    """Numbered as in a `Panel`. What is NaN is a gap, and is filled from the rest of the row."""

    places: tuple[int, ...]
    starts: Ints
    figures: Floats  # (3, levels): the usual dose, the level, and the level's variance

    def expanded(self, codes: Floats) -> tuple[Floats, Floats]:
        """The covariates with usual doses for codes and then a column for each level, and their variance."""
        panel = Panel(self.places, self.starts, np.empty(0, int), self.figures[0]).for_codes(codes)
        covariates = np.hstack([panel.with_usual_doses(codes), self.figures[1][panel.levels].T])
        return covariates, panel.sum_of(np.nan_to_num(self.figures[2]))

    def keeping(self, kept: list[Mask]) -> Self:
        """With just those levels of each factor."""
        factors = (self.figures[:, start:end] for start, end in pairwise(self.starts))
        parts = [figures[:, np.append(own, True)] for figures, own in zip(factors, kept, strict=True)]
        return replace(
            self, starts=np.cumsum([0, *(part.shape[1] for part in parts)]), figures=np.hstack(parts)
        )
