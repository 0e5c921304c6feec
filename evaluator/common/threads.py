"""Runs coroutines for callers that have no event loop, and blocking work for those that do."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

_Result = TypeVar("_Result")

_LOOP_THREAD = "driftgate"
# Re-entrant, since a finaliser may submit work at any moment.
_starting = threading.RLock()


def in_background(work: Coroutine[Any, Any, _Result]) -> Future[_Result]:
    """Run on this process's background event loop, with the caller's context variables."""
    with _starting:
        loop = _background_loop(os.getpid())
    return asyncio.run_coroutine_threadsafe(work, loop)


def is_background_thread() -> bool:
    return threading.current_thread().name == _LOOP_THREAD


@cache
def _background_loop(process_id: int) -> asyncio.AbstractEventLoop:
    """A forked worker inherits no thread, so each process starts its own."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=_LOOP_THREAD, daemon=True).start()
    return loop


async def in_thread(work: Callable[..., _Result], *arguments: Any) -> _Result:
    """Use a new thread, since all of a shared pool's could be waiting for one model's download."""
    thread = ThreadPoolExecutor(1, "driftgate-reading")
    try:
        return await asyncio.wrap_future(thread.submit(work, *arguments))
    finally:
        thread.shutdown(wait=False)
