"""The user's own words for the dose and the outcome."""

from pydantic import ConfigDict

from doselab.models.options import Options


class Labels(Options):
    """What plots and reports call the dose and the outcome, in place of their columns' names."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    dose: str = ""
    dose_unit: str = ""
    outcome: str = ""
    outcome_unit: str = ""
