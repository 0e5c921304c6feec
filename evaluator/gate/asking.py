"""Asks a setup about one crash, a few answers at a time, until the verdict is settled."""

import asyncio
from dataclasses import replace

from evaluator.answers.answer import RawAnswer
from evaluator.assistants.base import AskError, Failure, Prompt
from evaluator.assistants.factory import create_assistant
from evaluator.assistants.retry import ask_with_retries
from evaluator.gate.inquiry import Inquiry
from evaluator.sampler.followups import follow_up
from evaluator.sampler.prompts.build import build_prompt
from evaluator.setups.setup import Setup

PATIENCE_S = 20.0
"""How long a failing provider is retried. Someone is waiting, unlike in a sweep."""
_USUAL_CONCURRENCY = 64


class Asker:
    def __init__(self, setup: Setup, *, parallel: bool) -> None:
        self.setup = setup
        self._parallel = parallel
        self._assistant = create_assistant(setup)
        self._judge = create_assistant(setup.judge) if setup.judge else None
        self._slots = asyncio.Semaphore(setup.limits.concurrency or _USUAL_CONCURRENCY)
        self._requests: set[asyncio.Task[AskError | None]] = set()

    async def ask(self, inquiry: Inquiry) -> AskError | None:
        """Returns the failure that ended the asking, if any. A wrong setup is raised."""
        prompt = build_prompt(inquiry.context.sample, self.setup, self._assistant)
        inquiry.context = replace(inquiry.context, prompt=prompt)
        while count := inquiry.wanted():
            first = len(inquiry.answers) + 1
            end = inquiry.rule.repeats + 1 if self._parallel else first + count
            if failure := await self._ask_together(inquiry, prompt, range(first, end)):
                if failure.failure is Failure.BAD_SETUP:
                    raise failure
                return failure
        return None

    async def close(self) -> None:
        """The process may exit next, so a cancelled request first gets to end what it started."""
        for request in self._requests:
            if not request.cancelling():
                request.cancel()
        await asyncio.gather(*self._requests, return_exceptions=True)
        for assistant in filter(None, (self._assistant, self._judge)):
            await assistant.close()

    async def _ask_together(
        self, inquiry: Inquiry, prompt: Prompt, repeats: range
    ) -> AskError | None:
        size = self._assistant.batch_size
        requests = [
            asyncio.create_task(self._request(inquiry, prompt, repeats[start : start + size]))
            for start in range(0, len(repeats), size)
        ]
        for started in requests:
            self._requests.add(started)
            started.add_done_callback(self._requests.discard)
        failure = None
        try:
            for request in asyncio.as_completed(requests):
                failure = await request or failure
                if inquiry.verdict(inquiry.answers):
                    return None
        finally:
            for unfinished in requests:
                unfinished.cancel()
        return failure

    async def _request(self, inquiry: Inquiry, prompt: Prompt, repeats: range) -> AskError | None:
        """Repeats are numbered as they are asked, so that a quick reply wins no tie."""
        try:
            async with self._slots:
                replies = await ask_with_retries(
                    self._assistant, prompt, len(repeats), patience_s=PATIENCE_S
                )
            for repeat, reply in zip(repeats, replies, strict=True):
                raw = RawAnswer(repeat, reply)
                if self._judge:
                    raw = await follow_up(raw, inquiry.context, self._judge, patience_s=PATIENCE_S)
                inquiry.add([raw])
        except AskError as error:
            return error
        return None
