"""A request to stop, as an exception, so that runs end and temporary files go."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn


class Terminated(KeyboardInterrupt):
    """The process was told to stop, or its terminal closed."""

    def __init__(self, number: int = signal.SIGTERM) -> None:
        super().__init__(signal.Signals(number).name)
        self.exit_status = 128 + number


@contextmanager
def signals_raising() -> Iterator[None]:
    def stop(number: int, _: object) -> NoReturn:
        raise Terminated(number)

    # Only the main thread may handle signals, and the choice of a host program, or of nohup, stays.
    in_main = threading.current_thread() is threading.main_thread()
    stopping = [number for number in signal.Signals if in_main and number.name in ("SIGTERM", "SIGHUP")]
    taken = [number for number in stopping if signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
