"""Parsing of the values that several commands take."""

from collections.abc import Sequence
from typing import Any

from doselab.models.errors import InputError


def split_numbers(flag: str, value: str) -> list[float]:
    try:
        return [float(number) for number in value.split(",")]
    except ValueError:
        raise InputError(f"{flag} takes numbers separated by commas, not {value!r}.") from None


def parse_options(assignments: Sequence[str] | None) -> dict[str, Any]:
    """`ipw.degree=2` becomes {"ipw": {"degree": 2}}. Values are YAML, and semicolons separate assignments."""
    import yaml

    from doselab.configs.schema import override

    options: dict[str, Any] = {}
    for assignment in filter(str.strip, ";".join(assignments or ()).split(";")):
        key, equals, text = assignment.partition("=")
        if not equals or "." not in key:
            raise InputError(f"--option takes NAME.SETTING=VALUE, such as ipw.degree=2, not {assignment!r}.")
        try:
            value = yaml.safe_load(text)
        except yaml.YAMLError:
            raise InputError(f"Cannot read the value of --option {assignment!r}.") from None
        for part in reversed(key.strip().split(".")):
            value = {part: value}
        options = override(options, value)
    return options
