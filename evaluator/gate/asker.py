"""Sends the gate's requests to a setup's assistant and its judge."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import replace

from evaluator.answers.answer import RawAnswer
from evaluator.answers.story_judge import grouping_prompt
from evaluator.assistants.base import AskError, Assistant, Failure
from evaluator.assistants.envelopes import final_message
from evaluator.assistants.kinds import create_assistant
from evaluator.assistants.retry import ask_with_retries
from evaluator.gate.collector import AnswerCollector
from evaluator.prompts.build import build_prompt
from evaluator.prompts.prompt import Prompt
from evaluator.results.followups import follow_up
from evaluator.setups.setup import Setup

PATIENCE_S = 20.0
"""How long a failing provider is retried. Someone is waiting, unlike in a sweep."""
_USUAL_CONCURRENCY = 64


class Requests:
    """The requests about one crash. Repeats are numbered as they are sent."""

    def __init__(self, start: Callable[[range], asyncio.Task[None]], batch_size: int) -> None:
        self._start, self._batch_size = start, batch_size
        self._by_repeat: list[asyncio.Task[None]] = []

    def send(self, count: int) -> None:
        """Request those of the first `count` answers that are not requested yet."""
        while (sent := len(self._by_repeat)) < count:
            repeats = range(sent + 1, min(sent + self._batch_size, count) + 1)
            self._by_repeat += [self._start(repeats)] * len(repeats)

    async def wait_for(self, count: int) -> None:
        """A failure is raised once the others have ended, since their replies are paid for."""
        results = await asyncio.gather(*self._by_repeat[:count], return_exceptions=True)
        if failures := [result for result in results if result is not None]:
            raise min(failures, key=is_provider_failure)

    def cancel(self) -> None:
        for request in self._by_repeat:
            if not request.cancelling():
                request.cancel()


def is_provider_failure(error: BaseException) -> bool:
    """Such a failure gives "uncertain". A wrong setup or a bug is raised to the caller."""
    return isinstance(error, AskError) and error.failure is not Failure.BAD_SETUP


class Asker:
    """One serves all the diagnoses of a gate, so that they share its connections and limits."""

    def __init__(self, setup: Setup, create: Callable[[Setup], Assistant] | None = None) -> None:
        create = create or create_assistant
        self.setup = setup
        self._assistant = create(setup)
        self._judge = create(setup.judge) if setup.judge else None
        concurrency = setup.limits.concurrency or _USUAL_CONCURRENCY
        self._slots = asyncio.Semaphore(concurrency)
        for assistant in filter(None, (self._assistant, self._judge)):
            assistant.limit_calls(concurrency)
        self._in_flight: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def requests_for(self, collector: AnswerCollector) -> AsyncIterator[Requests]:
        """Replies go to the collector. Requests still in flight at the end are cancelled."""
        prompt = build_prompt(collector.context.sample, self.setup, self._assistant)
        collector.context = replace(collector.context, prompt=prompt)

        def start(repeats: range) -> asyncio.Task[None]:
            request = asyncio.create_task(self._ask(collector, prompt, repeats))
            self._in_flight.add(request)
            request.add_done_callback(self._in_flight.discard)
            return request

        requests = Requests(start, self._assistant.batch_size)
        async with self._admitted(collector, prompt):
            try:
                yield requests
            finally:
                requests.cancel()

    async def group_stories(self, collector: AnswerCollector) -> str | None:
        """The judge's grouping, or None when there is nothing to group."""
        with_hypothesis = [answer for answer in collector.answers if answer.hypothesis]
        question = grouping_prompt(collector.context.sample, with_hypothesis)
        if not (self._judge and question and collector.rule.stories):
            return None
        async with self._slots:
            [reply] = await ask_with_retries(self._judge, question, patience_s=PATIENCE_S)
        return final_message(reply.text)

    async def close(self) -> None:
        """The process may exit next, so a cancelled request first gets to end what it started."""
        for request in self._in_flight:
            if not request.cancelling():
                request.cancel()
        await asyncio.gather(*self._in_flight, return_exceptions=True)
        for assistant in filter(None, (self._assistant, self._judge)):
            await assistant.close()

    def _admitted(
        self, collector: AnswerCollector, prompt: Prompt
    ) -> AbstractAsyncContextManager[None]:
        return nullcontext()

    async def _ask(self, collector: AnswerCollector, prompt: Prompt, repeats: range) -> None:
        async with self._slots:
            replies = await ask_with_retries(
                self._assistant, prompt, len(repeats), patience_s=PATIENCE_S
            )
        for repeat, reply in zip(repeats, replies, strict=True):
            raw = RawAnswer(repeat, reply)
            if self._judge:
                raw = await follow_up(raw, collector.context, self._judge, patience_s=PATIENCE_S)
            collector.receive(raw)
