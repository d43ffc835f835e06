"""What each of the server's workers runs as it starts. Uvicorn's one hook for that is its loop factory."""

import asyncio
import gc


def event_loop() -> asyncio.AbstractEventLoop:
    # At the default of 700, a search of thousands of runs spends most of its time in the collector.
    gc.set_threshold(100_000)
    return asyncio.new_event_loop()
