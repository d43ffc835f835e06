"""A design that gives a table as a user would have it, to be read as a user's is."""

from abc import abstractmethod
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from doselab.models.arrays import Floats
from doselab.models.data.validation import validate
from doselab.models.data.validation.names import as_roles
from doselab.models.designs.base import Design, Draw
from doselab.models.designs.mechanism import SCORED_DOSES, RowCount


class TableDesign(Design):
    """`damaged=False` gives the whole table of the same replicate, to compare errors with."""

    rows: RowCount = 1000
    damaged: bool = True
    roles: ClassVar[dict[str, Any]] = {}  # beyond "dose", "outcome" and all other columns as covariates

    @abstractmethod
    def table(self, rng: Generator) -> pd.DataFrame: ...

    def damage(self, rng: Generator, table: pd.DataFrame) -> pd.DataFrame:
        """A copy with gaps, codes or typing errors."""
        return table

    @abstractmethod
    def curve(self, t: Floats) -> Floats:
        """E[Y(t)]."""

    def declared_roles(self) -> dict[str, Any]:
        return self.roles

    def draw(self, seed: int) -> Draw:
        drawing, damaging = np.random.default_rng(seed).spawn(2)
        table, roles = self.table(drawing), {"dose": "dose", "outcome": "outcome"} | self.declared_roles()
        roles.setdefault("covariates", [name for name in table if name not in roles.values()])
        read = partial(validate, self.damage(damaging, table) if self.damaged else table, as_roles(roles))
        low, high = np.percentile(table["dose"], [5, 95])
        doses = np.linspace(low, high, SCORED_DOSES)
        return Draw(sample=read(), doses=doses, truth=self.curve, read=read)


def frame(**columns: object) -> pd.DataFrame:
    return pd.DataFrame(columns)


def mean_expit(centre: Floats, sd: float) -> Floats:
    """The mean of expit(centre + sd * Z) over a standard normal Z, by Gauss-Hermite quadrature."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    return np.asarray(
        (expit(np.asarray(centre)[..., None] + sd * nodes) * weights).sum(axis=-1) / weights.sum()
    )
