"""Sends the gate's requests to a setup's assistant and its judge."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from evaluator.answers.answer import RawAnswer
from evaluator.answers.story_judge import grouping_prompt
from evaluator.asking.client import Client
from evaluator.asking.ledger import Ledger, Need
from evaluator.assistants.base import AskError, Failure
from evaluator.assistants.checkouts import in_checkout
from evaluator.assistants.envelopes import final_message
from evaluator.assistants.kinds import create_assistant, with_usual_concurrency
from evaluator.assistants.reserves import TYPICAL_REPLY_TOKENS, most_prompt_tokens
from evaluator.gate.collector import AnswerCollector
from evaluator.gate.fixes import TryPatch, trying_patches
from evaluator.prompts.build import build_prompt
from evaluator.prompts.prompt import Prompt
from evaluator.results.followups import next_question, questions_for, with_followup
from evaluator.setups.setup import Setup

if TYPE_CHECKING:
    from evaluator.depth.patches import PatchTester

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
            # A wrong setup or a bug is raised before an outage.
            raise min(failures, key=is_provider_failure)

    def cancel(self) -> None:
        _cancel(self._by_repeat)


def _cancel(requests: Iterable[asyncio.Task[None]]) -> None:
    for request in requests:
        if not request.cancelling():  # A second cancellation would interrupt its clean-up.
            request.cancel()


def is_provider_failure(error: BaseException) -> bool:
    """Such a failure gives "uncertain". A wrong setup or a bug is raised to the caller."""
    return isinstance(error, AskError) and error.failure is not Failure.BAD_SETUP


class Asker:
    """A gate's diagnoses share one asker, and so share its connections and limits."""

    def __init__(
        self,
        setup: Setup,
        ledger: Ledger | None = None,
        repo: Path | None = None,
        tester: "PatchTester | None" = None,
    ) -> None:
        """Each request gets a checkout of `repo`, if the setup takes checkouts."""
        self.setup, self._ledger = setup, ledger or Ledger()
        self._repo, self._tester = repo, tester
        concurrency = with_usual_concurrency(setup).limits.concurrency or _USUAL_CONCURRENCY
        self._slots = asyncio.Semaphore(concurrency)

        def client_for(asked: Setup) -> Client:
            client = Client(asked, create_assistant(asked), self._ledger)
            client.assistant.limit_calls(concurrency)
            client.warn_if_alone(asked.name)
            return client

        self._client = client_for(setup)
        self._judge = client_for(setup.judge) if setup.judge else None
        self._in_flight: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def requests_for(self, collector: AnswerCollector) -> AsyncIterator[Requests]:
        """Replies go to the collector. Requests still in flight at the end are cancelled."""
        prompt = build_prompt(collector.context.sample, self.setup, self._client.assistant)
        collector.context = replace(collector.context, prompt=prompt)
        prompt = in_checkout(prompt, collector.context.sample, self.setup, self._repo)

        def start(repeats: range) -> asyncio.Task[None]:
            request = asyncio.create_task(self._ask(collector, prompt, repeats, try_patch))
            self._in_flight.add(request)
            request.add_done_callback(self._in_flight.discard)
            return request

        requests = Requests(start, self._client.assistant.batch_size)
        # A policy with no threshold withholds every diagnosis without asking.
        needs_room = self._ledger.caps.any and collector.rule.asks
        need = partial(self._need, collector, prompt)
        async with (
            self._ledger.admit(need) if needs_room else nullcontext(),
            trying_patches(self._tester, collector) as try_patch,
        ):
            try:
                yield requests
            finally:
                requests.cancel()

    async def group_stories(self, collector: AnswerCollector) -> str | None:
        """The judge's grouping, or None when there is nothing to group."""
        with_hypothesis = [answer for answer in collector.answers if answer.hypothesis]
        question = grouping_prompt(collector.context.sample, with_hypothesis)
        if not (self._judge and question and collector.rule.compares_stories):
            return None
        async with self._slots:
            [reply] = await self._judge.ask(question, patience_s=PATIENCE_S)
        return final_message(reply.text)

    async def close(self) -> None:
        """The process may exit next, so a cancelled request first gets to end what it started."""
        _cancel(self._in_flight)
        await asyncio.gather(*self._in_flight, return_exceptions=True)
        for client in filter(None, (self._client, self._judge)):
            await client.close()

    def _need(self, collector: AnswerCollector, prompt: Prompt) -> Need:
        repeats, tokens = collector.rule.repeats, most_prompt_tokens(prompt)
        cost = repeats * self._client.reserves.least_cost(tokens)
        if not self._judge:
            return Need(repeats, cost, self._client.goes_alone)
        questions = questions_for(self.setup, collector.context.sample, repeats)
        each = self._judge.reserves.least_cost(tokens + repeats * TYPICAL_REPLY_TOKENS)
        alone = self._client.goes_alone or self._judge.goes_alone
        return Need(repeats + questions, cost + questions * each, alone)

    async def _ask(
        self, collector: AnswerCollector, prompt: Prompt, repeats: range, try_patch: TryPatch
    ) -> None:
        async with self._slots:
            replies = await self._client.ask(prompt, len(repeats), patience_s=PATIENCE_S)
        numbered = zip(repeats, replies, strict=True)
        raws = [RawAnswer(repeat, reply, patch=reply.patch) for repeat, reply in numbered]
        # They are paid for, so they are kept even if the judge then fails.
        for raw in raws:
            collector.receive(raw)
        for raw in raws:
            while self._judge and (question := next_question(raw, collector.context)):
                kind, judge_prompt = question
                async with self._slots:
                    [judged] = await self._judge.ask(judge_prompt, patience_s=PATIENCE_S)
                raw = with_followup(raw, kind, judged.text)
                collector.receive(raw)
            await try_patch(raw.repeat)  # It holds no slot, so other requests go on meanwhile.
