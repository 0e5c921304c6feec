"""One event loop, in a thread of its own, on which every gate of the process asks.

A caller can then wait with or without a loop of its own, connections outlive a single call, and
a deadline holds even while the loop is busy loading a library or a model.
"""

import asyncio
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, wait
from functools import cache
from typing import Any, TypeVar

Result = TypeVar("Result")

_THREAD_NAME = "driftgate"
# Re-entrant, since a finaliser may submit work at any moment.
_starting = threading.RLock()


@cache
def _loop_of(process_id: int) -> asyncio.AbstractEventLoop:
    """A forked worker inherits no thread, so each process starts its own."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=_THREAD_NAME, daemon=True).start()
    return loop


def submit(work: Coroutine[Any, Any, Result]) -> Future[Result]:
    with _starting:
        loop = _loop_of(os.getpid())
    return asyncio.run_coroutine_threadsafe(work, loop)


def finish(work: Coroutine[Any, Any, None], patience_s: float) -> None:
    """Wait for clean-up, unless a finaliser is running on the loop's own thread."""
    done = submit(work)
    if threading.current_thread().name != _THREAD_NAME:
        wait([done], patience_s)
