"""Parsing of the values that several commands take."""

from collections.abc import Sequence
from typing import Any

from doselab.models.errors import InputError


def split_numbers(flag: str, value: str) -> list[float]:
    try:
        return [float(number) for number in value.split(",")]
    except ValueError:
        raise InputError(f"{flag} takes numbers separated by commas, not {value!r}.") from None


def parse_assignments(
    flag: str, values: Sequence[str] | None, *, example: str, depth: int = 1
) -> dict[str, Any]:
    """`ipw.degree=2` becomes {"ipw": {"degree": 2}}. Values are YAML, and semicolons separate assignments."""
    import yaml

    from doselab.configs.schema import override

    assigned: dict[str, Any] = {}
    for assignment in filter(str.strip, ";".join(values or ()).split(";")):
        key, equals, text = assignment.partition("=")
        if not equals or len(parts := key.strip().split(".")) < depth:
            raise InputError(f"{flag} takes assignments such as {example}, not {assignment!r}.")
        try:
            value = yaml.safe_load(text)
        except yaml.YAMLError:
            raise InputError(f"Cannot read the value in {flag} {assignment!r}.") from None
        for part in reversed(parts):
            value = {part: value}
        assigned = override(assigned, value)
    return assigned
