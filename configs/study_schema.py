"""What a simulation study's YAML holds."""

from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from doselab.configs.schema import TableConfig
from doselab.models.errors import InputError
from doselab.models.options import Options
from doselab.models.settings import Settings


class DesignGrid(Options):
    """A design, by name or as `module:Class`. Each combination of the values in `grid` is a scenario."""

    design: str
    name: str | None = None  # what its scenarios are called, in place of `design`
    parameters: dict[str, Any] = Field(default_factory=dict)
    grid: dict[str, Annotated[tuple[Any, ...], Field(min_length=1)]] = Field(default_factory=dict)
    published: dict[str, tuple[float, ...]] = Field(default_factory=dict)  # by estimator, then scenario

    @model_validator(mode="before")
    @classmethod
    def _accept_a_bare_name(cls, value: Any) -> Any:
        return {"design": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        if both := sorted(self.parameters.keys() & self.grid.keys()):
            raise InputError(f"{both[0]!r} is in both the parameters and the grid of {self.design}.")
        for estimator, figures in self.published.items():
            if len(figures) != len(self.points):
                raise InputError(f"published.{estimator} needs {len(self.points)} figures, one a scenario.")
        return self

    @property
    def points(self) -> list[dict[str, Any]]:
        return [dict(zip(self.grid, values, strict=True)) for values in product(*self.grid.values())]


class StudyData(TableConfig):
    """The user's table, for designs that are built on one."""

    source: str


class StudyConfig(Settings):
    """The designs, and the settings of every fit, in one flat mapping. `seed` seeds the samples too."""

    name: str = "study"
    experiment: str | None = None
    designs: Annotated[tuple[DesignGrid, ...], Field(min_length=1)]
    data: StudyData | None = None
    replicates: Annotated[int, Field(ge=1)] = 100
    population: Literal["sample", "test"] = "sample"  # the rows that a curve is averaged over
    curve_risk: bool = False
    score: Literal["curve_mse", "shape_mse", "paper_mse"] = "curve_mse"  # what the published figures are

    def settings(self, seed: int) -> Settings:
        values = {name: getattr(self, name) for name in Settings.model_fields if name != "seed"}
        return Settings(seed=seed, **values)
