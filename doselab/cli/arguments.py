"""Parsing of the values that several commands take."""

from collections.abc import Sequence
from inspect import Parameter
from typing import Annotated, Any

from typer import Option

from doselab.models.data.roles import ROLES, Role
from doselab.models.errors import InputError

Names = list[str] | None


def flag(metavar: str, help: str, *spellings: str) -> Any:
    return Option(*spellings, metavar=metavar, help=help, show_default=False)


Prepare = Annotated[Names, flag("KEY=VALUE", "Override a choice about gaps, codes, ids, dates or clusters.")]

Sheet = Annotated[str, flag("NAME", "The sheet of a workbook.")]
DecimalMark = Annotated[str, flag("MARK", "The decimal mark, . or , where the file leaves it open.")]
Encoding = Annotated[str, flag("NAME", "That of a text file, such as cp1252 (default: detected).")]
PAYOFF = "value=-4,value_per_dose=1"
Payoff = Annotated[
    str,
    flag(
        "KEY=VALUE,...", "Maximise outcome × (value + value_per_dose × dose) − cost × dose, within a budget."
    ),
]


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """Those that have a value. MLproject passes an empty one for a parameter that was left out."""
    return {key: value for key, value in flags.items() if value not in (None, "", [], {})}


def names(values: Sequence[str] | None) -> list[str]:
    """The names in a repeated, comma-separated flag."""
    from doselab.pipelines.tables import split_names

    return [name for value in values or () if value for name in split_names(value)]


def role_flag(role: Role) -> Parameter:
    """For `takes_roles`."""
    kind, default, metavar = (Names, None, "A,B,'X*'") if role.several else (str, "", "COLUMN")
    metavar = "5,10" if role.content == "times" else metavar
    annotation = Annotated[kind, flag(metavar, role.meaning, role.flag)]  # type: ignore[valid-type]
    return Parameter(role.name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def role_keys(flags: dict[str, Any]) -> dict[str, Any]:
    """The config's keys for the role flags that were given."""
    return given(flags | {role.name: names(flags.get(role.name)) for role in ROLES if role.several})


def split_numbers(flag: str, value: str) -> list[float]:
    try:
        return [float(number) for number in value.split(",")]
    except ValueError:
        raise InputError(f"{flag} takes numbers separated by commas, not {value!r}.") from None


def preparation(values: Sequence[str] | None) -> dict[str, Any]:
    """The config's `prepare`, from --prepare."""
    return parse_assignments("--prepare", values, example="detect_clusters=false")


def labels_of(values: Sequence[str] | None) -> dict[str, str]:
    """The config's `labels`, from --label. The text is taken as it is."""
    pairs = [value.partition("=") for value in values or () if value]
    if wrong := [key for key, equals, _ in pairs if not equals]:
        raise InputError(f"--label takes assignments such as dose_unit=mg, not {wrong[0]!r}.")
    return {key.strip(): text.strip() for key, _, text in pairs}


def trims(dose: str, gps: str) -> dict[str, list[float]]:
    """The config's `trim`, from --trim-dose and --trim-gps."""
    asked = given({"dose": dose, "gps": gps})
    return {key: split_numbers(f"--trim-{key}", value) for key, value in asked.items()}


def settings_of(flag: str, text: str, example: str) -> dict[str, Any]:
    """`shift=-1,floor=0` as a mapping."""
    return parse_assignments(flag, text.split(","), example=example)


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
