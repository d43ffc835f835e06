"""Which column plays which part. Keywords, flags, config keys and run parameters all come from `Roles`."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import MISSING, dataclass, field, fields
from inspect import Parameter, cleandoc, signature
from typing import Any, Literal, NamedTuple, TypeVar, get_origin

Function = TypeVar("Function", bound=Callable[..., Any])
Content = Literal["numbers", "labels", "either", "times"]  # times are values, and name no column
OUTCOME_ROLES = ("outcome", "follow_up", "horizon")  # which the design stage does not read


def _role(meaning: str, content: Content) -> dict[str, str]:
    return {"meaning": meaning, "content": content}


@dataclass(frozen=True, kw_only=True)
class Roles:
    """Column names: as the user gave them, or as the table spells them once resolved."""

    dose: str = field(metadata=_role("The dose.", "numbers"))
    outcome: str | None = field(metadata=_role("The outcome.", "numbers"))  # None at the design stage
    covariates: tuple[str, ...] = field(
        default=(), metadata=_role("The confounders to adjust for. Only a panel may have none.", "either")
    )
    categorical: tuple[str, ...] = field(
        default=(), metadata=_role("Covariates whose numbers are category codes.", "labels")
    )
    numeric: tuple[str, ...] = field(
        default=(), metadata=_role("Covariates whose whole numbers are amounts, not ids or dates.", "either")
    )
    weights: str | None = field(default=None, metadata=_role("Sampling weights.", "numbers"))
    cluster: str | None = field(
        default=None, metadata=_role("Groups of rows that are not independent.", "labels")
    )
    exposure: str | None = field(
        default=None,
        metadata=_role("Person-time, population or trials. The outcome then counts events.", "numbers"),
    )
    follow_up: str | None = field(
        default=None,
        metadata=_role("The time to the event or to censoring. The outcome then flags the event.", "numbers"),
    )
    horizon: tuple[float, ...] = field(
        default=(), metadata=_role("The curve is the risk of the event by this time, or by each.", "times")
    )
    fixed_effects: tuple[str, ...] = field(
        default=(),
        metadata=_role(
            "Units or periods that each have a level. The first is the default cluster.", "labels"
        ),
    )

    def columns(self, *contents: Content) -> Iterator[str]:
        """The names in the roles that hold those contents."""
        for role in ROLES:
            if role.content in contents and (given := getattr(self, role.name)) is not None:
                yield from given if role.several else [given]


class Role(NamedTuple):
    """One field of `Roles`, for the interfaces that are derived from it."""

    name: str
    meaning: str
    content: Content
    several: bool
    required: bool

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")


ROLES = tuple(
    Role(each.name, **each.metadata, several=get_origin(each.type) is tuple, required=each.default is MISSING)
    for each in fields(Roles)
)


def takes_roles(
    parameter: Callable[[Role], Parameter], without: Collection[str] = ()
) -> Callable[[Function], Function]:
    """Show a function's `**roles` as a keyword for each role, and describe them where its docstring asks."""
    roles = [role for role in ROLES if role.name not in without]

    def decorate(function: Any) -> Any:
        own = signature(function)
        kept = [each for each in own.parameters.values() if each.kind != each.VAR_KEYWORD]
        at = sum(each.kind != each.KEYWORD_ONLY for each in kept)
        function.__signature__ = own.replace(parameters=[*kept[:at], *map(parameter, roles), *kept[at:]])
        described = "\n".join(f"{role.name}\n    {role.meaning}" for role in roles)
        function.__doc__ = cleandoc(function.__doc__ or "").replace("{roles}", described)
        return function

    return decorate
