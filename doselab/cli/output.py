"""--json: one object on stdout, and everything meant for people on stderr."""

import json
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from typing import Annotated, Any

from typer import Option

AsJson = Annotated[bool, Option("--json", help="Print the result as one JSON object, also on failure.")]


def with_output(as_json: bool, job: Callable[[], Mapping[str, Any]]) -> None:
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        result = job()
    if as_json:
        print_json(result)


def print_json(result: Mapping[str, Any]) -> None:
    """A figure that is not finite becomes null."""
    text = json.dumps(result, default=lambda value: value.tolist())
    print(json.dumps(json.loads(text, parse_constant=lambda _: None), indent=2))
