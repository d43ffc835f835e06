"""The automatic choices that turn an ordinary table into a sample, and how a user overrides each."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from doselab.models.options import Options


class Preparation(Options):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # YAML reads a column named 2019 as a number

    missing_covariates: Literal["impute", "indicator"] = "impute"
    imputations: Annotated[int, Field(ge=1, le=100)] | None = None  # by default, more with more gaps
    missing_outcomes: Literal["keep", "drop"] = "keep"  # rows without an outcome or a dose
    detect_codes: bool = True
    missing_codes: dict[str, tuple[float, ...]] = Field(default_factory=dict)  # by column, in place of those
    detect_ids: bool = True
    detect_clusters: bool = True
    wild_values: Literal["set_aside", "keep"] = "set_aside"
    date_order: Literal["dmy", "mdy"] | None = None


# For a table whose rows must all stay as they are.
AS_GIVEN = Preparation(
    missing_covariates="indicator",
    detect_codes=False,
    detect_ids=False,
    detect_clusters=False,
    wild_values="keep",
)
