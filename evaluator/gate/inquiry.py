"""Asks a setup about one crash, a few answers at a time, until the verdict is settled."""

import asyncio
import threading
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from operator import attrgetter

from evaluator.answers.answer import Answer, RawAnswer
from evaluator.answers.story_judge import grouping_prompt
from evaluator.assistants.base import AskError, Assistant, Failure
from evaluator.assistants.envelopes import final_message
from evaluator.assistants.kinds import create_assistant
from evaluator.assistants.retry import ask_with_retries
from evaluator.code.checkout import Checkout
from evaluator.gate.hearing import open_hearing
from evaluator.gate.rule import Rule, Verdict
from evaluator.prompts.build import build_prompt
from evaluator.prompts.prompt import Prompt
from evaluator.results.analysis import CellContext, analyse_answers, story_likenesses
from evaluator.results.cell import count_cached, is_invalid_prose
from evaluator.results.followups import follow_up
from evaluator.setups.setup import Setup

PATIENCE_S = 20.0
"""How long a failing provider is retried. Someone is waiting, unlike in a sweep."""
_USUAL_CONCURRENCY = 64

_Replies = tuple[list[RawAnswer], AskError | None]


class Inquiry:
    """One thread at a time adds to it. Another may call `standing` meanwhile, as at a deadline."""

    def __init__(self, context: CellContext, rule: Rule, checkout: Checkout | None) -> None:
        """`checkout` is given when the assistant may have read more of it than the sample holds."""
        self.context = context
        self.rule = rule
        self._checkout = checkout
        self._hearing = open_hearing(rule, sources_may_grow=bool(checkout))
        self._raws: dict[int, RawAnswer] = {}
        self._heard: list[RawAnswer] = []
        self._unheard: dict[int, Answer] = {}
        """They came before their turn."""
        self._changing = threading.Lock()
        """Never held while a model reads."""

    @property
    def received(self) -> int:
        return len(self._raws)

    @property
    def verdict(self) -> Verdict | None:
        return self._hearing.verdict

    def wanted(self) -> int:
        """How many answers to request next: none once the verdict is settled."""
        return self._hearing.wanted()

    def standing(self) -> tuple[list[Answer], Verdict | None]:
        """The verdict and the answers that it rests on or, without one, all that have come."""
        with self._changing:
            verdict = self._hearing.verdict
            answers = [*self._hearing.answers, *(() if verdict else self._unheard.values())]
            return sorted(map(copy, answers), key=attrgetter("repeat")), verdict

    def add(self, raw: RawAnswer) -> None:
        self._raws = self._raws | {raw.repeat: raw}
        if not self._hearing.in_order:
            self._hear(raw)
            return
        self._catch_up()
        if raw.repeat > len(self._heard) and not self.verdict:
            [answer] = analyse_answers([raw], self.context, trust_stated=True)
            with self._changing:
                self._unheard[raw.repeat] = answer

    @property
    def stories_wanted(self) -> list[Answer]:
        """The answers to compare now: for the verdict or, once that is in, to list the rivals."""
        hearing = self._hearing
        is_due = hearing.awaits_stories or (hearing.verdict and hearing.lacks_stories)
        return [answer for answer in hearing.answers if answer.hypothesis] if is_due else []

    def compare_stories(self, told: list[Answer], grouping: str | None = None) -> None:
        likenesses = story_likenesses(told, self.context, grouping)
        with self._changing:
            for answer, likeness in zip(told, likenesses, strict=True):
                answer.likeness = likeness
            self._hearing.weigh()
        if self._hearing.in_order:
            self._catch_up()

    def _catch_up(self) -> None:
        while not (self.verdict or self._hearing.awaits_stories):
            if (raw := self._raws.get(len(self._heard) + 1)) is None:
                return
            self._hear(raw)

    def _hear(self, raw: RawAnswer) -> None:
        """Each is analysed once, unless a later one brings in a file that it may have quoted."""
        hearing, earlier, raws = self._hearing, self._heard, [raw]
        self._heard = [*earlier, raw]
        if self._checkout:
            held = dict(self.context.cited_files)
            cited = self._checkout.files_cited(raw.message, self.context.sample) | held
            if cited != held:
                self.context = replace(self.context, cited_files=cited)
                hearing = open_hearing(self.rule, sources_may_grow=True)
                earlier, raws = [], sorted(self._heard, key=attrgetter("repeat"))
        # An answer that states its category needs no model to read one.
        answers = analyse_answers(raws, self.context, trust_stated=True, earlier=earlier)
        with self._changing:
            for answer in answers:
                hearing.add(answer)
            self._hearing = hearing
            self._unheard.pop(raw.repeat, None)

    @property
    def model_versions(self) -> tuple[str, ...]:
        provenances = (raw.reply.provenance for raw in self._raws.values() if raw.reply.provenance)
        return tuple(sorted({one.model_version for one in provenances if one.model_version}))

    def caveats(self, answers: Sequence[Answer], calibrated_versions: Collection[str]) -> list[str]:
        """What makes these answers worth less than their agreement suggests."""
        caveats = []
        if self.context.prompt and self.context.prompt.trimmed:
            caveats.append(f"The crash was trimmed to fit the model: {self.context.prompt.trimmed}")
        if count_cached(answers):
            caveats.append(
                "Some replies are copies from a cache, so their agreement is no evidence."
            )
        if 2 * sum(is_invalid_prose(self._raws[one.repeat], one) for one in answers) > len(answers):
            caveats.append(
                "Most replies are prose, not JSON. To read prose, use a setup whose arm is "
                "free-text (--arm free-text)."
            )
        if calibrated_versions and (new := {*self.model_versions} - {*calibrated_versions}):
            caveats.append(
                f"The policy was not calibrated on {min(new)}, which answered. Calibrate again."
            )
        return caveats


async def _off_the_loop(work: Callable[[], None]) -> None:
    """In a thread of its own: a pool's would all wait on a model that is being downloaded."""
    done: Future[None] = Future()

    def run() -> None:
        if done.set_running_or_notify_cancel():
            try:
                work()
            except BaseException as error:
                done.set_exception(error)
            else:
                done.set_result(None)

    # Python aborts if it exits while a daemon thread is inside a model.
    threading.Thread(target=run, name="driftgate-reading", daemon=False).start()
    await asyncio.wrap_future(done)


class Asker:
    def __init__(
        self, setup: Setup, *, parallel: bool, create: Callable[[Setup], Assistant] | None = None
    ) -> None:
        create = create or create_assistant
        self.setup = setup
        self._parallel = parallel
        self._assistant = create(setup)
        self._judge = create(setup.judge) if setup.judge else None
        concurrency = setup.limits.concurrency or _USUAL_CONCURRENCY
        self._slots = asyncio.Semaphore(concurrency)
        for assistant in filter(None, (self._assistant, self._judge)):
            assistant.limit_calls(concurrency)
        self._requests: set[asyncio.Task[_Replies]] = set()

    async def ask(self, inquiry: Inquiry) -> AskError | None:
        """Returns the failure that ended the asking, if any. A wrong setup is raised."""
        prompt = build_prompt(inquiry.context.sample, self.setup, self._assistant)
        inquiry.context = replace(inquiry.context, prompt=prompt)
        return await self._collect(inquiry, prompt)

    async def _collect(self, inquiry: Inquiry, prompt: Prompt) -> AskError | None:
        while count := inquiry.wanted():
            first = inquiry.received + 1
            end = inquiry.rule.repeats + 1 if self._parallel else first + count
            if failure := await self._ask_together(inquiry, prompt, range(first, end)):
                if failure.failure is Failure.BAD_SETUP:
                    raise failure
                return failure
        if inquiry.stories_wanted:
            # The verdict is in, and stands without the list of rivals.
            with suppress(AskError):
                await self._compare_stories(inquiry)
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
                raws, failed = await request
                failure = failed or failure
                for raw in raws:
                    await self._add(inquiry, raw)
                if inquiry.verdict:
                    return None
        except AskError as error:
            return error
        finally:
            for unfinished in requests:
                unfinished.cancel()
        return failure

    async def _add(self, inquiry: Inquiry, raw: RawAnswer) -> None:
        await _off_the_loop(partial(inquiry.add, raw))
        while not inquiry.verdict and inquiry.stories_wanted:
            await self._compare_stories(inquiry)

    async def _compare_stories(self, inquiry: Inquiry) -> None:
        told, grouping = inquiry.stories_wanted, None
        if self._judge and (question := grouping_prompt(inquiry.context.sample, told)):
            async with self._slots:
                [reply] = await ask_with_retries(self._judge, question, patience_s=PATIENCE_S)
            grouping = final_message(reply.text)
        await _off_the_loop(partial(inquiry.compare_stories, told, grouping))

    async def _request(self, inquiry: Inquiry, prompt: Prompt, repeats: range) -> _Replies:
        """Repeats are numbered as they are asked, so that a quick reply wins no tie."""
        raws: list[RawAnswer] = []
        try:
            async with self._slots:
                replies = await ask_with_retries(
                    self._assistant, prompt, len(repeats), patience_s=PATIENCE_S
                )
            for repeat, reply in zip(repeats, replies, strict=True):
                raw = RawAnswer(repeat, reply)
                if self._judge:
                    raw = await follow_up(raw, inquiry.context, self._judge, patience_s=PATIENCE_S)
                raws.append(raw)
        except AskError as error:
            return raws, error
        return raws, None
