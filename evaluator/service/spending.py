"""The caps on a day's spend. A request is charged before it is sent, and settled when it ends."""

import asyncio
import logging
import math
import time
from contextlib import nullcontext
from dataclasses import replace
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
from evaluator.assistants.kinds import create_assistant, price_of
from evaluator.assistants.reserves import Reserves, most_prompt_tokens
from evaluator.clock import now
from evaluator.errors import DriftgateError, StoreError
from evaluator.gate.decision import Decision
from evaluator.gate.gate import Gate
from evaluator.gate.inquiry import Asker
from evaluator.prompts.prompt import Prompt
from evaluator.sampler.budget import reports_cost, require_price
from evaluator.service.records import Records
from evaluator.service.telemetry import Telemetry
from evaluator.setups.setup import Setup
from evaluator.store.daily_spend import add_spend, latest_dearest, spend_on

log = logging.getLogger(__name__)

_CAPPED = "another request could pass the day's cap"
_NO_COST = "--max-cost cannot be kept: the reply has no cost at answer_map.cost"
_DAY_S = 86_400
_ROUNDING = 1e-9


class Meter:
    """Services that share a database share its caps."""

    def __init__(
        self, records: Records, max_cost: float | None = None, max_requests: int | None = None
    ) -> None:
        self.records, self.telemetry = records, Telemetry()
        self.caps_cost = max_cost is not None
        self._max_cost = math.inf if max_cost is None else max_cost
        self._max_requests = math.inf if max_requests is None else max_requests

    def charge(self, requests: int, cost: float) -> str:
        """Returns the day that was charged, or raises AskError."""
        day = now().partition("T")[0]
        with self.records.writing() as database:
            sent, spent = spend_on(database, day)
            if sent + requests > self._max_requests:
                message = f"{_CAPPED} of {self._max_requests} requests (see --max-requests)"
                raise AskError(message, Failure.QUOTA_SPENT)
            if spent + cost > self._max_cost + _ROUNDING:
                message = f"{_CAPPED} of ${self._max_cost:g}, with ${spent:.4f} spent"
                raise AskError(f"{message} (see --max-cost)", Failure.QUOTA_SPENT)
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
        return Asker(setup, parallel=self._parallel, create=lambda one: _Metered(one, self.meter))


class _Metered(Assistant):
    def __init__(self, setup: Setup, meter: Meter) -> None:
        self._setup, self._meter = setup, meter
        self._inner = create_assistant(setup)
        self.batch_size = self._inner.batch_size
        self.enumerates_evidence = self._inner.enumerates_evidence
        self._is_priced = price_of(setup) is not None
        self._reserves = Reserves(setup)
        if reports_cost(setup):
            # Or each restart would send one request with nothing reserved for it.
            with meter.records.writing() as database:
                self._reserves.answered(Reply("", cost=latest_dearest(database)))
        self._alone = asyncio.Lock()
        self._says_no_cost = False

    @property
    def _knows_cost(self) -> bool:
        return self._is_priced or "dearest" in self._reserves.learnt

    async def ask(self, prompt: Prompt, count: int = 1) -> list[Reply]:
        # Until a reply has said what it cost, the cap allows one request at a time.
        alone = self._meter.caps_cost and not self._knows_cost
        most_tokens = most_prompt_tokens(prompt)
        async with self._alone if alone else nullcontext():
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
        if self._says_no_cost:
            raise AskError(_NO_COST, Failure.BAD_SETUP)
        day = self._meter.charge(count, count * each)
        # If it is cancelled, or says no cost, its charge stands.
        reserved = each if self._knows_cost else None
        costs = [reserved] * count
        try:
            replies = await self._inner.ask_on(terms, prompt, count)
            costs = [self._cost(reply, reserved) for reply in replies]
        except AskError as error:
            costs = costs if error.cost is None else [error.cost]
            raise
        finally:
            self._settle(day, count * each, costs)
        if self._meter.caps_cost and None in costs:
            self._says_no_cost = True
            raise AskError(_NO_COST, Failure.BAD_SETUP)
        return replies

    def _cost(self, reply: Reply, reserved: float | None) -> float | None:
        said = (
            reported_cost(reply.text, self._setup.answer_map) if reports_cost(self._setup) else None
        )
        cost = reply.cost if said is None else said
        self._reserves.answered(replace(reply, cost=cost))
        return reserved if cost is None else cost

    def _settle(self, day: str, reserved: float, costs: list[float | None]) -> None:
        known = sum(filter(None, costs))
        if known != reserved:
            self._meter.correct(day, known - reserved, self._reserves.learnt.get("dearest", 0))
        self._meter.telemetry.dollars.inc(known)
        self._meter.telemetry.unpriced.inc(costs.count(None))

    def prompt_budget(self) -> int | None:
        return self._inner.prompt_budget()

    def count_tokens(self, text: str) -> int:
        return self._inner.count_tokens(text)

    def require_images(self, whose: str) -> None:
        self._inner.require_images(whose)

    def limit_calls(self, most: int) -> None:
        self._inner.limit_calls(most)

    async def close(self) -> None:
        await self._inner.close()
