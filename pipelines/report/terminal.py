"""What the user sees while waiting, on stderr, and tables of results, on stdout."""

import logging
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import timedelta
from threading import Event, Thread
from time import monotonic
from typing import TYPE_CHECKING, Any

from doselab.models.runtime.progress import Advance, listening

if TYPE_CHECKING:
    import pandas as pd
    from rich.table import Table

QUIET_SECONDS = 2.0
LINE_SECONDS = 10.0  # between lines, when stderr is a file or a pipe

_showing: ContextVar[bool] = ContextVar("showing_progress", default=False)


@dataclass(eq=False)
class _Stage:
    title: str
    total: int | None
    done: int = 0
    started: float = field(default_factory=monotonic)

    def advance(self, steps: int) -> None:
        self.done += steps

    def status(self) -> str:
        spent = monotonic() - self.started
        if not (self.total and self.done):
            return f"{timedelta(seconds=round(spent))} so far"
        left = timedelta(seconds=round(spent * max(self.total - self.done, 0) / self.done))
        return f"{self.done:,} of {self.total:,}, {left} left"


class _Display:
    """The stages under way, outermost first. A thread draws them, so the work never waits."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self.stages: list[_Stage] = []
        self.write = write
        self.finished = Event()

    @contextmanager
    def stage(self, title: str, total: int | None) -> Iterator[Advance]:
        self.stages.append(stage := _Stage(printable(title), total))
        try:
            yield stage.advance
        finally:
            self.stages.remove(stage)

    def draw(self) -> None:
        if self.finished.wait(QUIET_SECONDS):
            return
        if sys.stderr.isatty():
            self._draw_bars()
        else:
            self._write_lines()

    def _write_lines(self) -> None:
        while True:
            if stages := list(self.stages):
                self.write(" > ".join(f"{stage.title} ({stage.status()})" for stage in stages))
            if self.finished.wait(LINE_SECONDS if stages else 0.5):
                return

    def _draw_bars(self) -> None:
        from rich.console import Console
        from rich.live import Live

        console = Console(stderr=True, markup=False, emoji=False, highlight=False)
        with Live(console=console, get_renderable=self._bars, transient=True, redirect_stdout=False):
            self.finished.wait()

    def _bars(self) -> "Table":
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        grid = Table.grid(padding=(0, 2))
        for stage in list(self.stages):
            grid.add_row(stage.title, ProgressBar(stage.total, stage.done, width=24), stage.status())
        return grid


@contextmanager
def show_progress(logged: bool = False) -> Iterator[None]:
    """Show the stages begun inside the block, once it has lasted a while. Print results after it.

    Without a terminal they are lines on stderr or, in a user's own program, `logged` at INFO.
    """
    if _showing.get():
        yield
        return
    display, token = _Display(logging.getLogger("doselab").info if logged else tell), _showing.set(True)
    drawer = Thread(target=display.draw, name="progress", daemon=True)
    drawer.start()
    try:
        with listening(display.stage):
            yield
    finally:
        display.finished.set()
        drawer.join()
        _showing.reset(token)


def printable(text: str) -> str:
    """`text` with its control characters spelt out, so that no column name can steer the terminal."""
    return "".join(repr(c)[1:-1] if (c < " " and c != "\n") or "\x7f" <= c <= "\x9f" else c for c in text)


def tell(message: str) -> None:
    """A line for the user that is not a result."""
    print(printable(message), file=sys.stderr, flush=True)


def print_table(
    frame: "pd.DataFrame", title: str | None = None, formats: Mapping[str, Callable[[float], str]] = {}
) -> None:
    """Print every row and column. Numbers get four significant figures, unless their column has a format."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name, dtype in frame.dtypes.items():
        justify: Any = "right" if dtype.kind in "iuf" else "left"
        table.add_column(printable(str(name)), justify=justify)
    writers = [formats.get(str(name), _cell) for name in frame.columns]
    for row in frame.astype(object).where(frame.notna(), None).itertuples(index=False):
        table.add_row(
            *("" if cell is None else write(cell) for write, cell in zip(writers, row, strict=True))
        )
    if title:
        print(printable(title))
    # Never squeezed to the terminal's width, which would break numbers and run ids in two.
    console = Console(markup=False, emoji=False, highlight=False, width=10_000)
    with console.capture() as drawn:  # rich would end the program at a closed pipe
        console.print(table)
    print(drawn.get(), end="", flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
    return printable(str(value))
