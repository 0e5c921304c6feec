"""Runs one piece of work for each item, a few at once, and reports the progress."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

_Item = TypeVar("_Item")

OnProgress = Callable[[int, int], None]
"""Called with how many items are done, and how many there are."""


async def for_each(
    items: Iterable[_Item],
    total: int,
    work: Callable[[_Item], Awaitable[None]],
    at_once: int,
    on_progress: OnProgress,
) -> None:
    pending, done = iter(items), 0

    async def worker() -> None:
        nonlocal done
        for item in pending:
            on_progress(done, total)
            await work(item)
            done += 1
            on_progress(done, total)

    await asyncio.gather(*(worker() for _ in range(at_once)))
