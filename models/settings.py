"""The statistical settings of a fit, the same for Python, the command line and configs."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from doselab.models.data.naming import Labels
from doselab.models.data.preparation import Preparation
from doselab.models.data.trimming import Trim
from doselab.models.densities import DENSITIES
from doselab.models.densities.base import Density
from doselab.models.errors import InputError, unknown
from doselab.models.estimands.curve import LEVEL
from doselab.models.estimators import ESTIMATORS
from doselab.models.estimators.base import Estimator
from doselab.models.families.kinds import FamilyName
from doselab.models.learners.specification import Learner
from doselab.models.options import Options, build


class Split(Options):
    """Rows for training and for tuning. The rest are the test rows, whose curve is reported."""

    train: Annotated[int, Field(ge=20)]
    validation: Annotated[int, Field(ge=0)] = 0


class Settings(Options):
    estimators: Annotated[tuple[str, ...], Field(min_length=1)] = ("dr",)
    learner: Learner = None  # short for the option of "dr" of that name
    family: FamilyName = "auto"  # likewise
    density: str = "auto"
    options: dict[str, dict[str, Any]] = Field(default_factory=dict)  # by estimator or density name
    atoms: Literal["auto"] | tuple[float, ...] | None = "auto"
    doses: tuple[float, ...] | None = None  # the doses to report; by default every node of the curve
    intervals: bool = True
    level: Annotated[float, Field(ge=0.5, le=0.999)] = LEVEL  # of the intervals and bands
    resamples: Annotated[int, Field(ge=20)] = 200
    labels: Labels = Labels()
    prepare: Preparation = Preparation()
    trim: Trim | None = None
    split: Split | None = None
    seed: Annotated[int, Field(ge=0)] = 0

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for name in self.estimators:
            if name not in ESTIMATORS:
                raise unknown("estimator", name, ESTIMATORS)
            if self.estimators.count(name) > 1:
                raise InputError(f"The estimator {name!r} is listed twice.")
        if self.learner is not None and "dr" not in self.estimators:
            raise InputError("A learner is the outcome model of 'dr', which is not among the estimators.")
        if self.family != "auto" and "dr" not in self.estimators:
            raise InputError(
                "A family is that of the outcome model of 'dr', which is not among the estimators."
            )
        if self.density not in (densities := [*DENSITIES, "oracle", "custom"]):
            raise unknown("density", self.density, densities[:-1])
        for name, options in self.options.items():
            build("estimator or density", ESTIMATORS | DENSITIES, name, options)
        return self

    def make_estimator(self, name: str) -> Estimator:
        options = self.options.get(name, {})
        if name == "dr" and self.learner is not None:
            options = options | {"learner": self.learner}
        if name == "dr" and self.family != "auto":
            options = options | {"family": self.family}
        estimator: Estimator = build("estimator", ESTIMATORS, name, options)
        return estimator

    def make_density(self) -> Density:
        if self.density == "oracle":
            raise InputError("The 'oracle' density is known only in simulations. Use 'auto' on real data.")
        if self.density == "custom":
            raise InputError("A 'custom' density is a Python object: pass it as DoseResponse(density=...).")
        density: Density = build("density", DENSITIES, self.density, self.options.get(self.density, {}))
        return density
