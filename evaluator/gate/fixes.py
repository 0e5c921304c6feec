"""Tries the patches of one crash's answers, before the rule sees those answers."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from evaluator.common.threads import in_thread
from evaluator.gate.collector import AnswerCollector
from evaluator.results.followups import patch_of

if TYPE_CHECKING:
    from evaluator.depth.patches import PatchTester

TryPatch = Callable[[int], Awaitable[None]]


@asynccontextmanager
async def trying_patches(
    tester: "PatchTester | None", collector: AnswerCollector
) -> AsyncIterator[TryPatch]:
    """Yields a function that gives a received reply, by its repeat, its `fix_passed`."""
    trials = tester.trials(collector.context.sample) if tester else None

    async def try_patch(repeat: int) -> None:
        raw = collector.replies[repeat]
        if trials and (patch := await in_thread(patch_of, raw, collector.context)):
            collector.receive(replace(raw, fix_passed=await trials.passes(patch)))

    # The tests run with no patch while the first requests are in flight.
    checking = asyncio.create_task(trials.check()) if trials and collector.rule.asks else None
    try:
        yield try_patch
    finally:
        if checking:
            checking.cancel()


async def try_received(tester: "PatchTester", collector: AnswerCollector) -> None:
    async with trying_patches(tester, collector) as try_patch:
        for repeat in collector.replies:
            await try_patch(repeat)
