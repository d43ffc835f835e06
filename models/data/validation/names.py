"""From the names that a user typed to the columns that a table has."""

import csv
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from doselab.models.data.roles import ROLES, Role, Roles
from doselab.models.data.validation.cells import listed
from doselab.models.errors import InputError, unknown

MOST_COMMAS = 10  # in one column's name
LISTED_NAMES = 40


def split_names(text: str) -> list[str]:
    """The names in `a,b,x*`, `"a,b",c` or a JSON list. `Header` rejoins a name cut at its own comma."""
    with suppress(ValueError):
        names = json.loads(text)
        if isinstance(names, list) and all(isinstance(name, str) for name in names):
            return names
    pieces = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True), [])
    return [piece.strip() for piece in pieces if piece.strip()]


def as_names(names: str | Iterable[str] | None) -> list[str]:
    if names is None:
        return []
    if isinstance(names, set | frozenset):  # its order changes from one process to the next
        return sorted(map(str, names))
    return split_names(names) if isinstance(names, str) else [str(name) for name in names]


def fold(name: str) -> str:
    """What is left of a name without its letter case, its spacing and its way of storing accents."""
    plain = _composed(name).casefold().removeprefix("# ")
    return re.sub(r" ?, ?", ",", re.sub(r"[\s_]+", " ", plain))


def _composed(name: str) -> str:
    return unicodedata.normalize("NFKC", name).replace("\ufeff", "").strip()


def _squeeze(folded: str) -> str:
    """Spaces stay between digits, where x1_11 is not x11_1."""
    return re.sub(r"(?<=\D) | (?=\D)", "", folded)


class Header:
    """A table's column names. A name matches exactly, else as folded, else without spaces, else as a glob."""

    def __init__(self, names: Iterable[object]) -> None:
        self.names = [str(name) for name in names]
        self._folded: dict[str, list[int]] = defaultdict(list)
        for position, name in enumerate(self.names):
            if name.strip():
                self._folded[fold(name)].append(position)
        self._squeezed: dict[str, list[int]] = defaultdict(list)
        for name, positions in self._folded.items():
            self._squeezed[_squeeze(name)] += positions

    def find(self, wanted: Sequence[str]) -> list[int]:
        """The positions of the wanted columns, each once, in the order asked for."""
        found: list[int] = []
        for name in self._rejoin(wanted):
            self._refuse_duplicates(name)
            matches = self._named(name) or self._globbed(name)
            if not matches and "," in name and self.count(split_names(name)):
                matches = self.find(split_names(name))
            if not matches:
                raise unknown("column", name, filter(None, self.names))
            found += matches
        for position in found:
            self._refuse_duplicates(self.names[position])
        return list(dict.fromkeys(found))

    def resolve(self, wanted: Sequence[str]) -> tuple[str, ...]:
        return tuple(self.names[position] for position in self.find(wanted))

    def count(self, wanted: Sequence[str]) -> int:
        """How many of the wanted names are here. A glob counts only beside a name: `*` fits any row."""
        names = set(self._rejoin(wanted))
        spelt_out = {name for name in names if self._named(name)}
        globs = [name for name in names - spelt_out if spelt_out and self._globbed(name)]
        return sum(1 + name.count(",") for name in spelt_out) + len(globs)

    def selections(self, wanted: Sequence[str]) -> list[str]:
        """A note on each pattern among the wanted names."""
        patterns = [name for name in dict.fromkeys(self._rejoin(wanted)) if not self._named(name)]
        found = {each: [repr(self.names[at]) for at in self._globbed(each)] for each in patterns}
        return [f"{each!r} selected {listed(names, LISTED_NAMES)}." for each, names in found.items() if names]

    def _refuse_duplicates(self, name: str) -> None:
        if len(matches := self._named(name)) > 1:
            places = " and ".join(str(position + 1) for position in matches[:5])
            raise InputError(f"Duplicate column name {name!r}, in columns {places}. Rename all but one.")

    def _named(self, name: str) -> list[int]:
        alike = self._folded.get(fold(name)) or self._squeezed.get(_squeeze(fold(name)), [])
        return [position for position in alike if self.names[position] == name] or alike

    def _globbed(self, pattern: str) -> list[int]:
        if not set(pattern) & set("*?["):
            return []
        for spelling in (_composed, fold):  # `x*` is not to take X_post beside x1
            # Brackets are more often part of a name, as in "price [usd]*", than a set of characters.
            for glob in (spelling(pattern).replace("[", "[[]"), spelling(pattern)):
                names = enumerate(self.names)
                if matches := [
                    at for at, name in names if name.strip() and fnmatchcase(spelling(name), glob)
                ]:
                    return matches
        return []

    def _rejoin(self, pieces: Sequence[str]) -> list[str]:
        """Neighbours that are a column together, and not each a column alone, become one name again."""
        if not any("," in name for name in self._folded):
            return list(pieces)
        names, start = [], 0
        while start < len(pieces):
            runs = (pieces[start : start + length] for length in range(MOST_COMMAS + 1, 1, -1))
            joined = (run for run in runs if self._named(",".join(run)) and not all(map(self._named, run)))
            run = next(joined, [pieces[start]])
            names.append(",".join(run))
            start += len(run)
        return names


def as_roles(given: Mapping[str, Any]) -> Roles:
    """The roles from a user's keywords, where several names may come as a list or as one text."""
    for name in given.keys() - {role.name for role in ROLES}:
        raise unknown("role", name, (role.name for role in ROLES))
    for role in ROLES:
        if role.required and role.name not in given:
            raise InputError(f"`{role.name}` is required. {role.meaning}")
    return Roles(**{role.name: _as_given(role, given.get(role.name)) for role in ROLES})


def _as_given(role: Role, given: Any) -> Any:
    if role.content == "times":
        return _times(role, given)
    if role.several:
        return tuple(as_names(given))
    if hasattr(given, "__array__") and not np.isscalar(given):
        raise InputError(f"`{role.name}` takes a column's name, not its values. Add them to the frame first.")
    if isinstance(given, list | tuple):
        return _only(role, given, as_names(given))
    return None if given is None else str(given)


def _times(role: Role, given: Any) -> tuple[float, ...]:
    with suppress(ValueError):
        times = np.unique(np.array(as_names(given if np.ndim(given) or given is None else str(given)), float))
        if (np.isfinite(times) & (times > 0)).all():
            return tuple(times.tolist())
    raise InputError(f"`{role.name}` takes times above zero, in the unit of `follow_up`, not {given!r:.60}.")


def resolve_roles(header: Header, given: Roles) -> Roles:
    """The roles under the table's own spelling of each name."""
    found: dict[str, Any] = {}
    for role in ROLES:
        if (names := getattr(given, role.name)) is not None and role.content != "times":
            names = header.resolve(names) if role.several else _only(role, names, header.resolve([names]))
        found[role.name] = names
    # A column with fixed effects needs no other adjustment, though a glob may match it.
    for kind in ("covariates", "categorical"):
        found[kind] = tuple(name for name in found[kind] if name not in found["fixed_effects"])
    if found["outcome"] is None:  # the design stage must not see who had the event, or when
        found |= {"follow_up": None, "horizon": ()}
    found["cluster"] = found["cluster"] or next(iter(found["fixed_effects"]), None)
    _refuse_clashes(roles := Roles(**found))
    _refuse_mixed_outcomes(roles)
    return roles


def _only(role: Role, given: object, names: Sequence[str]) -> str:
    if len(names) != 1:
        raise InputError(
            f"A curve has one {role.name} column, and {given!r} names {len(names)}. "
            f"Choose one {role.name} for each fit."
        )
    return names[0]


def _refuse_clashes(roles: Roles) -> None:
    if not (roles.covariates or roles.fixed_effects):
        raise InputError("No covariates are named. Name the columns that affect both dose and outcome.")
    if roles.dose == roles.outcome:
        raise InputError(f"{roles.dose!r} is both the dose and the outcome. Name two different columns.")
    for role, name in (("dose", roles.dose), ("outcome", roles.outcome)):
        if name is not None and name in (roles.exposure, roles.follow_up, *roles.fixed_effects):
            raise InputError(f"The {role} {name!r} has a second role. Name another column for that.")
        if name in roles.covariates:
            raise InputError(
                f"The {role} {name!r} is among the covariates, and adjusting for it would erase the effect. "
                "Remove it from them, or narrow the glob that matches it."
            )
    for kind, names in (("categorical", roles.categorical), ("numeric", roles.numeric)):
        for name in set(names) - set(roles.covariates):
            raise InputError(f"{name!r} is declared {kind} but is no covariate. Add it to the covariates.")
    for name in set(roles.categorical) & set(roles.numeric):
        raise InputError(f"{name!r} is declared both categorical and numeric. Choose one.")


def _refuse_mixed_outcomes(roles: Roles) -> None:
    if roles.exposure and roles.follow_up:
        raise InputError("Give `exposure` for a rate, or `follow_up` for a risk by a horizon, but not both.")
    if roles.follow_up and not roles.horizon:
        raise InputError("`follow_up` needs a `horizon`: the time by which the risk is counted.")
    if roles.horizon and not roles.follow_up:
        raise InputError("`horizon` needs `follow_up`: the column of times to the event or to censoring.")
    if roles.follow_up in roles.covariates:
        raise InputError(
            f"The follow-up {roles.follow_up!r} is among the covariates, and it is part of the outcome. "
            "Remove it from them, or narrow the glob that matches it."
        )
