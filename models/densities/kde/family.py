"""The `kde` density and its settings."""

from typing import Annotated, Literal

from pydantic import Field

from doselab.models.data.sample import Sample
from doselab.models.densities.base import Density, FittedDensity

Kernel = Literal["epanechnikov", "gaussian"]


class Kde(Density):
    """A conditional kernel density whose bandwidths maximise the leave-out likelihood."""

    kernel: Kernel = "epanechnikov"
    restarts: Annotated[int, Field(ge=1)] = 5
    transform: bool = True  # straighten skewed and heavy-tailed columns first
    max_rows: Annotated[int, Field(ge=100)] = 20_000  # a larger sample is thinned to this many kernels
    # The dose's and then each covariate's, in place of a search and of any transform.
    bandwidths: tuple[Annotated[float, Field(gt=0, allow_inf_nan=True)], ...] | None = None

    def fit(self, sample: Sample, seed: int) -> FittedDensity:
        from doselab.models.densities.kde.fitted import FittedKde

        return FittedKde.fit(self, sample, seed)
