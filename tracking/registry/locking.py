"""One promotion of a model at a time, from any machine. MLflow has no lock, and no compare-and-set."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from random import SystemRandom
from time import sleep, time
from uuid import uuid4

from doselab.tracking.store.connection import StoreError, connect, store_errors

PREFIX = "doselab.lock."
STALE_SECONDS = 120  # a claim is held for a few requests, so an older one is that of a killed process


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Each claimant writes its tag and then reads all, so of two at least one sees the other and yields."""
    client, own, deadline = connect(), PREFIX + uuid4().hex, time() + 2 * STALE_SECONDS
    while time() < deadline:
        try:
            with store_errors():
                client.set_registered_model_tag(name, own, str(round(time())))
                tags = client.get_registered_model(name).tags
            claims = [stamp for key, stamp in tags.items() if key.startswith(PREFIX) and key != own]
            if not any(stamp.isdecimal() and abs(time() - int(stamp)) < STALE_SECONDS for stamp in claims):
                yield
                return
        finally:
            with suppress(StoreError), store_errors():
                client.delete_registered_model_tag(name, own)
        sleep(SystemRandom().uniform(0.1, 1))
    raise StoreError(f"Other promotions of {name!r} kept it locked. Try again.")
