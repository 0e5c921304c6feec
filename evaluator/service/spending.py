"""The caps on a day's spend.

A diagnosis is admitted only when the whole of it fits. Each of its requests is then charged before
it is sent, and settled when it ends.
"""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from evaluator.answers.mapping import reported_cost
from evaluator.assistants.base import (
    AskError,
    Assistant,
    Failure,
    LimitRefusedError,
    OutgrewLimitError,
    Reply,
    Terms,
)
from evaluator.assistants.billing import Billing, Caps
from evaluator.assistants.kinds import create_assistant, kind_of, price_of
from evaluator.assistants.reserves import TYPICAL_REPLY_TOKENS, Reserves, most_prompt_tokens
from evaluator.common.clock import now
from evaluator.common.errors import DriftgateError, StoreError
from evaluator.gate.asker import Asker
from evaluator.gate.collector import AnswerCollector
from evaluator.gate.decision import Decision
from evaluator.gate.gate import Gate
from evaluator.prompts.prompt import Prompt
from evaluator.sampler.budget import require_price
from evaluator.sampler.judging import questions_for
from evaluator.service.records import Records
from evaluator.service.telemetry import Telemetry
from evaluator.setups.setup import Setup
from evaluator.store.daily_spend import add_spend, latest_dearest, spend_on

log = logging.getLogger(__name__)

_CAPPED = "could pass the day's cap"
_DAY_S = 86_400
_TRIES_HELD = 2
"""A running diagnosis keeps room to retry each request, so that later ones cannot starve it."""


@dataclass(frozen=True, slots=True)
class Need:
    """The most that a diagnosis takes if no request fails."""

    requests: int
    cost: float
    alone: bool = False
    """Nothing bounds that cost, so no other diagnosis may run beside it."""


class Meter:
    """Services that share a database share its caps."""

    def __init__(
        self, records: Records, max_cost: float | None = None, max_requests: int | None = None
    ) -> None:
        self.records, self.telemetry = records, Telemetry()
        self._caps = Caps(max_cost, max_requests)
        self.caps_cost = max_cost is not None
        self.capped = self.caps_cost or max_requests is not None
        self.unbounded_request = asyncio.Lock()
        """Held by the one request of unbounded cost that may be in flight under a cost cap."""
        self._running: list[Need] = []
        self._queue, self._ended = asyncio.Lock(), asyncio.Event()

    @asynccontextmanager
    async def admitted(self, need: Callable[[], Need]) -> AsyncIterator[None]:
        """Waits, first come first served, for what running diagnoses may leave unspent.

        Raises AskError if the diagnosis does not fit even when none is running.
        """
        async with self._queue:
            while True:
                self._ended.clear()
                # Replies that came meanwhile may have shown what a request costs.
                wanted, running = need(), list(self._running)
                if not (running and wanted.alone):
                    refusal = await asyncio.to_thread(self._no_room_for, wanted, running)
                    if refusal is None:
                        break
                    if not running:
                        raise refusal
                await self._ended.wait()
        self._running.append(wanted)
        try:
            yield
        finally:
            self._running.remove(wanted)
            self._ended.set()

    def _no_room_for(self, wanted: Need, running: list[Need]) -> AskError | None:
        requests = wanted.requests + _TRIES_HELD * sum(one.requests for one in running)
        cost = wanted.cost + _TRIES_HELD * sum(one.cost for one in running)
        with self.records.writing() as database:
            return self._refusal("a diagnosis", spend_on(database, _today()), requests, cost)

    def _refusal(
        self, what: str, used: tuple[int, float], requests: int, cost: float
    ) -> AskError | None:
        (sent, spent), caps = used, self._caps
        if requests > caps.requests_left(sent):
            message = (
                f"{what} {_CAPPED} of {caps.max_requests} requests: it may take {requests}, "
                f"and {sent} are sent (see --max-requests)"
            )
        elif cost > caps.money_left(spent):
            message = (
                f"{what} {_CAPPED} of ${caps.max_cost:g}: it may cost ${cost:.4f}, "
                f"and ${spent:.4f} is spent (see --max-cost)"
            )
        else:
            return None
        return AskError(message, Failure.QUOTA_SPENT)

    def charge(self, requests: int, cost: float) -> str:
        """Returns the day that was charged, or raises AskError."""
        day = _today()
        with self.records.writing() as database:
            if refusal := self._refusal("another request", spend_on(database, day), requests, cost):
                raise refusal
            add_spend(database, day, requests, cost)
        self.telemetry.model_requests.inc(requests)
        return day

    def correct(self, day: str, cost: float, dearest: float) -> None:
        """The replies are paid for, so a database that cannot be written must not cost them."""
        try:
            with self.records.writing() as database:
                add_spend(database, day, 0, cost, dearest)
        except StoreError as error:
            log.warning("A request stays charged at its estimate: %s", error)


def _today() -> str:
    return now().partition("T")[0]


def met_the_cap(decision: Decision) -> bool:
    return decision.cut_short == "provider" and _CAPPED in (decision.reason or "")


def seconds_to_next_day() -> int:
    return math.ceil(_DAY_S - time.time() % _DAY_S)


class MeteredGate(Gate):
    """`obstacle` says why it has no setup to ask, if so."""

    def __init__(self, meter: Meter, **options: Any) -> None:
        super().__init__(**options)
        self.meter = meter
        self.obstacle: str | None = None
        try:
            setup = self._asker().setup
        except DriftgateError as error:
            if self._named:
                raise
            self.obstacle = str(error) if self._policy else "the service has no --model or --config"
            return
        for asked in filter(None, (setup, setup.judge)) if meter.caps_cost else ():
            require_price(asked)

    def _new_asker(self, setup: Setup) -> Asker:
        return _MeteredAsker(setup, self.meter)


class _MeteredAsker(Asker):
    _assistant: "_Metered"
    _judge: "_Metered | None"

    def __init__(self, setup: Setup, meter: Meter) -> None:
        super().__init__(setup, create=lambda one: _Metered(one, meter))
        self._meter = meter

    def _admitted(
        self, collector: AnswerCollector, prompt: Prompt
    ) -> AbstractAsyncContextManager[None]:
        if self._meter.capped and collector.rule.threshold is not None:
            return self._meter.admitted(lambda: self._need(collector, prompt))
        return nullcontext()

    def _need(self, collector: AnswerCollector, prompt: Prompt) -> Need:
        repeats, tokens = collector.rule.repeats, most_prompt_tokens(prompt)
        asked = [(self._assistant, repeats, tokens)]
        if self._judge:
            questions = questions_for(self.setup, collector.context.sample, repeats)
            asked.append((self._judge, questions, tokens + repeats * TYPICAL_REPLY_TOKENS))
        return Need(
            sum(count for _, count, _ in asked),
            sum(count * one.billing.least_cost(read) for one, count, read in asked),
            any(one.goes_alone for one, _, _ in asked),
        )


class _Metered(Assistant):
    def __init__(self, setup: Setup, meter: Meter) -> None:
        self._setup, self._meter = setup, meter
        self._inner = create_assistant(setup)
        self.batch_size = self._inner.batch_size
        self.enumerates_evidence = self._inner.enumerates_evidence
        self._is_priced = bool(price_of(setup) or setup.max_request_cost)
        self._reserves = Reserves(setup)
        self.billing = Billing(setup, self._reserves, reported_cost)
        # A stated price holds only if the assistant's first reply reports no cost of its own.
        self._untried = kind_of(setup.model).makes_own_requests and not setup.max_request_cost
        self._has_reported = False
        if self.goes_alone and not self._is_priced:
            # Or each restart would send one request with nothing reserved for it.
            with meter.records.writing() as database:
                self._reserves.billed(latest_dearest(database))
        self._cap_lost: tuple[str, AskError] | None = None
        """The day on which a request's cost could not be accounted for, and why."""
        self._first_request: asyncio.Task[list[Reply]] | None = None
        self._told = False
        self._tell_if_alone()

    @property
    def goes_alone(self) -> bool:
        return self._meter.caps_cost and (self._untried or bool(self.billing.one_at_a_time))

    @property
    def _knows_cost(self) -> bool:
        return self._is_priced or "dearest" in self._reserves.learnt

    def _tell_if_alone(self) -> None:
        if self._meter.caps_cost and self.billing.one_at_a_time and not self._told:
            self._told = True
            log.warning("%s: %s.", self._setup.name, self.billing.one_at_a_time)

    async def ask(self, prompt: Prompt, count: int = 1) -> list[Reply]:
        if not self.goes_alone:
            return await self._ask_with_room(prompt, count)
        self._tell_if_alone()
        turn = self._meter.unbounded_request
        await turn.acquire()
        request = asyncio.create_task(self._ask_with_room(prompt, count))
        request.add_done_callback(lambda _: turn.release())
        if self._knows_cost:
            return await request
        # Nothing could be charged for it if it were cancelled, so it runs on without its client.
        self._first_request = request
        return await asyncio.shield(request)

    async def _ask_with_room(self, prompt: Prompt, count: int) -> list[Reply]:
        most_tokens = most_prompt_tokens(prompt)
        while True:
            reserve = self._reserves.of(most_tokens)
            limit = reserve.reply_tokens if self._meter.caps_cost else None
            try:
                return await self._charged(prompt, count, reserve.cost, Terms(limit))
            except OutgrewLimitError:
                self._reserves.outgrown(limit or 0)
            except LimitRefusedError:
                self._reserves.limit_refused(limit or 0, most_tokens)

    async def _charged(self, prompt: Prompt, count: int, each: float, terms: Terms) -> list[Reply]:
        if self._cap_lost and self._cap_lost[0] == _today():
            raise self._cap_lost[1].with_traceback(None)
        day = self._meter.charge(count, count * each)
        # If it is cancelled, or says no cost, its charge stands.
        costs: list[float | None] = [None] * count
        try:
            replies = list(map(self.billing.priced, await self._inner.ask_on(terms, prompt, count)))
            costs = [reply.cost for reply in replies]
            for reply in replies:
                self._reserves.answered(reply)
        except AskError as error:
            if (cost := self.billing.failure_cost(error)) is None:
                self._stop_if_cap_is_lost(day, each, error)
            else:
                costs = [cost]
                self._reserves.billed(cost)
            raise
        finally:
            self._settle(day, count, each, costs)
        self._untried = False
        self._has_reported |= None not in costs
        if not (self._has_reported or self._is_priced):
            # Its reserve came from an earlier service, which may have asked another setup.
            self._stop_if_cap_is_lost(day, reserved=0)
        return replies

    def _stop_if_cap_is_lost(
        self, day: str, reserved: float, error: AskError | None = None
    ) -> None:
        """After a request of unknown cost."""
        if self._meter.caps_cost and (reason := self.billing.unknown_cost(reserved, error)):
            self._cap_lost = day, reason
            raise reason

    def _settle(self, day: str, count: int, each: float, costs: list[float | None]) -> None:
        billed = sum(each if cost is None else cost for cost in costs)
        if billed != count * each:
            self._meter.correct(day, billed - count * each, self._reserves.learnt.get("dearest", 0))
        self._meter.telemetry.dollars.inc(billed)
        self._meter.telemetry.unpriced.inc(0 if self._knows_cost else costs.count(None))

    def prompt_budget(self) -> int | None:
        return self._inner.prompt_budget()

    def count_tokens(self, text: str) -> int:
        return self._inner.count_tokens(text)

    def require_images(self, whose: str) -> None:
        self._inner.require_images(whose)

    def limit_calls(self, most: int) -> None:
        self._inner.limit_calls(most)

    async def close(self) -> None:
        if self._first_request:
            self._first_request.cancel()
            await asyncio.gather(self._first_request, return_exceptions=True)
        await self._inner.close()
