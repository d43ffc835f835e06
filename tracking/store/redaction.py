"""Keeps passwords out of runs and messages."""

import os
import re
from urllib.parse import unquote

MASK = "***"

# Greedy up to the last "@", since people leave "@" and "/" unescaped in passwords.
_IN_AUTHORITY = re.compile(r"(://[^\s:/]*:)(?!\d+(?:/|\s|$))(\S+)(@)")
_IN_QUERY = re.compile(
    r"((?:[?&;])[\w.-]*(?:password|passwd|pwd|secret|token|signature|sig|credential|key)=)([^\s&;'\"]+)()",
    re.I,
)
_SECRET_VARIABLES = (
    "MLFLOW_TRACKING_PASSWORD",
    "MLFLOW_TRACKING_TOKEN",
    "PGPASSWORD",
    "AWS_SECRET_ACCESS_KEY",
)
_SHORTEST_BARE_SECRET = 8  # a shorter one is likely to be an ordinary word as well


def redact(text: str) -> str:
    """`text` without the passwords and tokens of any URI in it."""
    for pattern in (_IN_AUTHORITY, _IN_QUERY):
        text = pattern.sub(rf"\1{MASK}\3", text)
    return text


def redact_message(text: str) -> str:
    """Also masks the environment's passwords where they stand alone, as another library may quote them."""
    secrets = {os.environ.get(name, "") for name in _SECRET_VARIABLES}
    for name, value in os.environ.items():
        if name.startswith(("MLFLOW_", "DOSELAB_")):
            secrets |= {
                match[2] for pattern in (_IN_AUTHORITY, _IN_QUERY) for match in pattern.finditer(value)
            }
    text = redact(text)
    for secret in sorted(secrets | set(map(unquote, secrets)), key=len, reverse=True):
        if len(secret) >= _SHORTEST_BARE_SECRET:
            text = text.replace(secret, MASK)
    return text
