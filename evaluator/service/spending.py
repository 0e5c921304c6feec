"""The caps on a day's spend.

A diagnosis is admitted only when the whole of it fits. Each of its requests is then charged before
it is sent, and settled when it ends.
"""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any

from evaluator.asking.ledger import Caps, Ledger, Need, Request
from evaluator.assistants.base import AskError, Failure
from evaluator.common.clock import now
from evaluator.common.errors import DriftgateError, StoreError
from evaluator.gate.decision import Decision
from evaluator.gate.gate import Gate
from evaluator.sampler.budget import require_price
from evaluator.service.records import Records
from evaluator.service.telemetry import Telemetry
from evaluator.store.daily_spend import add_spend, latest_dearest, spend_on

log = logging.getLogger(__name__)

_CAPPED = "could pass the day's cap"
_DAY_S = 86_400
_ATTEMPTS_RESERVED = 2
"""A running diagnosis keeps room to retry each request, so that later ones cannot starve it."""


class DailyLedger(Ledger):
    """Records each day's spend. Services that share a database share its caps."""

    def __init__(
        self, records: Records, max_cost: float | None = None, max_requests: int | None = None
    ) -> None:
        super().__init__(Caps(max_cost, max_requests))
        self.records, self.telemetry = records, Telemetry()
        self._running: list[Need] = []
        self._queue, self._ended = asyncio.Lock(), asyncio.Event()

    @property
    def period(self) -> str:
        return now().partition("T")[0]

    @asynccontextmanager
    async def admit(self, need: Callable[[], Need]) -> AsyncIterator[None]:
        """Waits in arrival order until the diagnosis fits beside those that are running.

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
        requests = wanted.requests + _ATTEMPTS_RESERVED * sum(need.requests for need in running)
        cost = wanted.cost + _ATTEMPTS_RESERVED * sum(need.cost for need in running)
        with self.records.writing() as database:
            return self._refusal("a diagnosis", spend_on(database, self.period), requests, cost)

    def _refusal(
        self, what: str, used: tuple[int, float], requests: int, cost: float
    ) -> AskError | None:
        (sent, spent), caps = used, self.caps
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

    def reserve(self, request: Request) -> None:
        day, count, cost = request.period, request.count, request.count * request.reserved_each
        with self.records.writing() as database:
            if refusal := self._refusal("another request", spend_on(database, day), count, cost):
                raise refusal
            add_spend(database, day, count, cost)
        self.telemetry.model_requests.inc(count)

    def settle(
        self, request: Request, costs: Sequence[float | None], learnt: Mapping[str, float]
    ) -> None:
        each = request.reserved_each
        self.telemetry.dollars.inc(sum(each if cost is None else cost for cost in costs))
        self.telemetry.unpriced.inc(0 if each else costs.count(None))
        if correction := sum(cost - each for cost in costs if cost is not None):
            try:
                with self.records.writing() as database:
                    add_spend(database, request.period, 0, correction, learnt.get("dearest", 0))
            except StoreError as error:
                # The replies are paid for, so a failed write must not lose them.
                log.warning("A request stays charged at its estimate: %s", error)

    def earlier_cost(self) -> float | None:
        with self.records.writing() as database:
            return latest_dearest(database)


def met_the_cap(decision: Decision) -> bool:
    return decision.cut_short == "provider" and _CAPPED in (decision.reason or "")


def seconds_to_next_day() -> int:
    return math.ceil(_DAY_S - time.time() % _DAY_S)


class MeteredGate(Gate):
    """A gate that charges the day's caps. If it has no setup to ask, `obstacle` says why."""

    def __init__(self, ledger: DailyLedger, **options: Any) -> None:
        super().__init__(**options)
        self.ledger = self._ledger = ledger
        self.obstacle: str | None = None
        try:
            setup = self._asker().setup
        except DriftgateError as error:
            if self._named:
                raise
            self.obstacle = str(error) if self._policy else "the service has no --model or --config"
            return
        if ledger.caps.max_cost is not None:
            for asked in setup.with_judge:
                require_price(asked)
