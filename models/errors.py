"""The errors that doselab raises on purpose."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import NamedTuple, Self


class DoselabError(Exception):
    """A failure whose message tells the user the cause. The command line prints it without a traceback."""

    @property
    def shareable(self) -> str:
        """The message for a record that others may read."""
        return str(self)


class InputError(DoselabError, ValueError):
    """The user's data or settings cannot be used as given."""

    def __str__(self) -> str:
        return "".join(map(str, self.args))

    def within(self, place: str) -> Self:
        """The same error, said of a file or a component."""
        return type(self)(f"{place}: ", *self.args)


class Cell(NamedTuple):
    column: str
    row: object
    value: object

    def __str__(self) -> str:
        return f"{self.column!r} holds {self.value!r:.80} in row {self.row}"


class CellError(InputError):
    """A cell that cannot be used. The message is made of pieces, each a text or a `Cell`."""

    @property
    def cell(self) -> Cell:
        """The first cell at fault, with its `column`, `row` and `value`."""
        return next(piece for piece in self.args if isinstance(piece, Cell))

    @property
    def shareable(self) -> str:
        return "".join(
            f"{piece.column!r} holds a value in row {piece.row}" if isinstance(piece, Cell) else piece
            for piece in self.args
        )


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the known ones, with the nearest match."""
    choices = list(known)
    nearest = get_close_matches(name, choices, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listed = ", ".join(choices[:30]) + (", ..." if len(choices) > 30 else "")
    return InputError(f"Unknown {kind} {name!r}.{hint}" + (f" Choose from: {listed}." if choices else ""))


@contextmanager
def as_input_errors() -> Iterator[None]:
    """A curve ships without doselab, so it cannot raise our errors."""
    try:
        yield
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(str(error)) from None


def lacks_room(error: BaseException) -> bool:
    is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EFBIG)
    return is_full or "No usable temporary directory" in str(error)
