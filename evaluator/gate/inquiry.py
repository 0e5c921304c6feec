"""Asks a setup about one crash, a few answers at a time, until the verdict is settled."""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import replace

from evaluator.answers.answer import Answer, RawAnswer
from evaluator.assistants.base import AskError, Assistant, Failure
from evaluator.assistants.kinds import create_assistant
from evaluator.assistants.retry import ask_with_retries
from evaluator.code.checkout import Checkout
from evaluator.gate.rule import Rule, Verdict, answers_to_ask, settled_verdict
from evaluator.prompts.build import build_prompt
from evaluator.prompts.prompt import Prompt
from evaluator.results.analysis import CellContext, analyse_answers
from evaluator.results.cell import count_cached, is_invalid_prose
from evaluator.results.followups import follow_up
from evaluator.setups.setup import Setup

PATIENCE_S = 20.0
"""How long a failing provider is retried. Someone is waiting, unlike in a sweep."""
_USUAL_CONCURRENCY = 64


class Inquiry:
    """One thread adds answers. Another may read `answers` at any time, as at a deadline."""

    def __init__(self, context: CellContext, rule: Rule, checkout: Checkout | None) -> None:
        """`checkout` is given when the assistant may have read more of it than the sample holds."""
        self.context = context
        self.rule = rule
        self.answers: list[Answer] = []
        self._checkout = checkout
        self._raws: list[RawAnswer] = []

    def add(self, raws: list[RawAnswer]) -> None:
        """Each is analysed once, unless a later one brings in a file that it may have quoted."""
        earlier, self._raws = self._raws, sorted([*self._raws, *raws], key=_by_repeat)
        cited = dict(self.context.cited_files)
        if self._checkout:
            for raw in raws:
                cited = self._checkout.files_cited(raw.reply.text, self.context.sample) | cited
        kept = self.answers
        if cited != self.context.cited_files:
            self.context = replace(self.context, cited_files=cited)
            kept, earlier, raws = [], [], self._raws
        # The embedding model may have to be downloaded, so it reads only uncategorised answers.
        analysed = analyse_answers(raws, self.context, trust_stated=True, earlier=earlier)
        self.answers = sorted([*kept, *analysed], key=_by_repeat)

    def verdict(self, answers: list[Answer]) -> Verdict | None:
        return settled_verdict(answers, self.rule, sources_may_grow=bool(self._checkout))

    def wanted(self) -> int:
        """How many answers to request next: none once the verdict is settled."""
        if self.verdict(self.answers):
            return 0
        return answers_to_ask(self.answers, self.rule, sources_may_grow=bool(self._checkout))

    @property
    def model_versions(self) -> tuple[str, ...]:
        provenances = (raw.reply.provenance for raw in self._raws if raw.reply.provenance)
        return tuple(sorted({one.model_version for one in provenances if one.model_version}))

    def caveats(self, calibrated_versions: Collection[str]) -> list[str]:
        """What makes these answers worth less than their agreement suggests."""
        caveats = []
        if self.context.prompt and self.context.prompt.trimmed:
            caveats.append(f"The crash was trimmed to fit the model: {self.context.prompt.trimmed}")
        if count_cached(self.answers):
            caveats.append(
                "Some replies are copies from a cache, so their agreement is no evidence."
            )
        # In this order, since a reply may arrive meanwhile.
        answers = self.answers
        raws = {raw.repeat: raw for raw in self._raws}
        if 2 * sum(is_invalid_prose(raws[one.repeat], one) for one in answers) > len(answers):
            caveats.append(
                "Most replies are prose, not JSON. To read prose, use a setup whose arm is "
                "free-text (--arm free-text)."
            )
        if calibrated_versions and (new := {*self.model_versions} - {*calibrated_versions}):
            caveats.append(
                f"The policy was not calibrated on {min(new)}, which answered. Calibrate again."
            )
        return caveats


def _by_repeat(answer: Answer | RawAnswer) -> int:
    return answer.repeat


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
