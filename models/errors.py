"""The errors that doselab raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class DoselabError(Exception):
    """A failure whose message tells the user the cause. The command line prints it without a traceback."""


class InputError(DoselabError, ValueError):
    """The user's data or settings cannot be used as given."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the known ones, with the nearest match."""
    choices = list(known)
    nearest = get_close_matches(name, choices, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listed = ", ".join(choices[:30]) + (", ..." if len(choices) > 30 else "")
    return InputError(f"Unknown {kind} {name!r}.{hint}" + (f" Choose from: {listed}." if choices else ""))
