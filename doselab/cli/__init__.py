"""The command line. Each command is a file here, and imports what it needs only when it runs."""

import atexit
import gc
import io
import logging
import os
import re
import sys
from collections.abc import Callable, Sequence
from functools import wraps
from importlib import import_module
from traceback import format_exception
from typing import Annotated, Any

import typer

from doselab import __version__
from doselab.models.errors import DoselabError, InputError, lacks_room
from doselab.tracking import ADOPTED_VARIABLE

COMMANDS = (
    "demo",
    "fit",
    "diagnose",
    "compare",
    "simulate",
    "promote",
    "retrain",
    "versions",
    "score",
    "server",
    "upload",
    "data",
)


def make_app() -> typer.Typer:
    app = typer.Typer(
        help="Dose-response curves from observational data, tracked with MLflow.",
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name in COMMANDS:
        app.command(name)(_guarded(getattr(import_module(f"doselab.cli.{name}"), name)))
    return app


def _print_version(asked: bool) -> None:
    if asked:
        print(f"doselab {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
    adopt_run: Annotated[bool, typer.Option("--adopt-run", hidden=True)] = False,
) -> None:
    """The options that belong to no command. MLproject gives --adopt-run."""
    if adopt_run:
        os.environ[ADOPTED_VARIABLE] = os.environ.get("MLFLOW_RUN_ID", "")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. The exit status is 2 for a user's mistake, 1 for a failure, 130 or 143 when stopped."""
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
    # MLflow logs a database's error with its traceback, and then raises it for the one message below.
    logging.getLogger("mlflow.store.db.utils").addFilter(_is_no_error)
    gc.set_threshold(100_000)  # at the default, a long search of runs is mostly garbage collection
    atexit.register(gc.freeze)  # or Python spends a second collecting the libraries' objects as it exits
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe's encoding may lack a column name's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = sys.argv[1:] if arguments is None else arguments
    if "--adopt-run" in arguments:  # on Windows, MLflow's quotes around an empty parameter reach the command
        arguments = [re.sub(r'^(--[\w-]+=)?""$', r"\1", each) for each in arguments]
    try:
        typer.main.get_command(make_app()).main(arguments, prog_name="doselab")
    except SystemExit as exit:
        return int(exit.code or 0)
    return 0


def _is_no_error(record: logging.LogRecord) -> bool:
    return record.levelno < logging.ERROR


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(**arguments: Any) -> None:
        try:
            command(**arguments)
        except (typer.Exit, typer.Abort, typer.BadParameter, BrokenPipeError):
            raise
        except (Exception, KeyboardInterrupt) as error:
            raise typer.Exit(_report(error, arguments.get("as_json", False))) from None

    return run


def _report(error: BaseException, as_json: bool) -> int:
    from doselab.cli.output import print_json
    from doselab.pipelines.report.terminal import tell
    from doselab.tracking.store.redaction import redact_message

    notes = getattr(error, "__notes__", [])
    if isinstance(error, KeyboardInterrupt):
        # CPython marks a Ctrl-C inside `exec`, as in many imports, as unhandled, and `python -m` then dies
        # of the signal whatever its exit status. The next `exec` clears the mark.
        exec("")
        lines, status = ["Stopped.", *notes], getattr(error, "exit_status", 130)
    elif isinstance(error, DoselabError):
        lines, status = [f"Error: {error}", *notes], 2 if isinstance(error, InputError) else 1
    elif lacks_room(error):
        remedy = "Free some room there, or set TMPDIR to a folder that has it."
        lines, status = [f"Error: Cannot write a file: {error}. {remedy}", *notes], 1
    else:
        lines, status = ["".join(format_exception(error)).rstrip()], 1
    tell(message := redact_message("\n".join(lines)))
    if as_json:
        print_json(getattr(error, "result", {}) | {"error": message.removeprefix("Error: ")})
    if os.environ.get(ADOPTED_VARIABLE):
        from doselab.tracking.runs.lifecycle import end_launched_run

        end_launched_run(error)
    return status
