"""The one way to ask an assistant, for sweeps, judges, the probe, the gate and the service.

A request reserves the most that it can cost before it is sent. Its real cost then replaces the
reserve, even if the request failed. If that cost is unknown, the reserve stays charged.
"""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from evaluator.answers.mapping import reported_cost
from evaluator.asking.ledger import Ledger, Request
from evaluator.assistants.base import (
    AskError,
    Assistant,
    CostOptions,
    Failure,
    Reply,
)
from evaluator.assistants.kinds import kind_of, price_of
from evaluator.assistants.reserves import Reserves, most_prompt_tokens
from evaluator.assistants.retry import RetryPolicy, with_retries
from evaluator.prompts.prompt import Prompt
from evaluator.setups.setup import Setup

logger = logging.getLogger(__name__)


class CapLostError(AskError):
    """A request's cost is unknown and unbounded, so asking on could pass the cost cap."""


class Client:
    """Asks one setup's assistant, and charges a ledger.

    `ask` waits between its attempts. A sweep instead calls `reserve` and `send` for each attempt,
    so that another request can use the slot meanwhile. Both keep to a `RetryPolicy`.
    """

    def __init__(
        self,
        setup: Setup,
        assistant: Assistant,
        ledger: Ledger | None = None,
        reserves: Reserves | None = None,
    ) -> None:
        self.setup, self.assistant = setup, assistant
        self.reserves = reserves or Reserves(setup)
        self._ledger = ledger or Ledger()
        self._caps_cost = self._ledger.caps.max_cost is not None
        self._price_in_doubt = kind_of(setup.model).makes_own_requests
        """Until its first reply, an own assistant may report a cost above its stated price."""
        self._reserve_is_a_guess = False
        """The reserve is a cost from before a restart, which may have been another setup's."""
        if self.goes_alone and not (price_of(setup) or setup.max_request_cost):
            # Otherwise each restart would send one request with nothing reserved for it.
            earlier_cost = self._ledger.earlier_cost()
            self.reserves.billed(earlier_cost)
            self._reserve_is_a_guess = bool(earlier_cost)
        self._cap_lost: dict[str, CapLostError] = {}
        """The error to raise for the rest of a period, by that period of the ledger."""
        self._shielded: asyncio.Task[list[Reply]] | None = None
        self._warned = False

    async def ask(self, prompt: Prompt, count: int = 1, *, patience_s: float) -> list[Reply]:
        """`count` independent replies. Raises AskError once retrying is pointless."""
        policy = RetryPolicy(patience_s)
        replies: list[Reply] = []
        while missing := count - len(replies):
            attempt = partial(self._attempt, prompt, min(missing, self.assistant.batch_size))
            replies += await with_retries(attempt, policy)
        return replies

    async def _attempt(self, prompt: Prompt, count: int) -> list[Reply]:
        async def reserve_and_send() -> list[Reply]:
            return await self.send(self.reserve(prompt, count))

        if not self.goes_alone:
            return await reserve_and_send()
        self.warn_if_alone(self.setup.name)
        await self._ledger.unbounded_request.acquire()
        sending = asyncio.create_task(reserve_and_send())
        sending.add_done_callback(lambda _: self._ledger.unbounded_request.release())
        if self.reserves.of(0).cost:
            return await sending
        # Nothing is reserved, so the request must finish and be billed even if it is cancelled.
        self._shielded = sending
        return await asyncio.shield(sending)

    def reserve(
        self, prompt: Prompt, count: int, *, spare: float = 0.0, repeated: bool = False
    ) -> Request:
        """Up to `spare` more dollars may be reserved for each reply, to allow it more tokens."""
        period, tokens = self._ledger.period, most_prompt_tokens(prompt)
        if lost := self._cap_lost.get(period):
            raise lost.with_traceback(None)
        reserve = self.reserves.of(tokens, spare if self._caps_cost else 0)
        options = CostOptions(reserve.reply_tokens if self._caps_cost else None, repeated)
        request = Request(prompt, count, options, tokens, reserve.cost, period)
        self._ledger.reserve(request)
        return request

    async def send(
        self, request: Request, store: Callable[[list[Reply]], None] = lambda _: None
    ) -> list[Reply]:
        """Make one attempt and bill it. `store` runs in the same transaction as the billing."""
        try:
            replies = await self.assistant.ask_with(request.options, request.prompt, request.count)
        except AskError as error:
            self._bill_failure(request, error)
            raise
        except BaseException:
            self._ledger.settle(request, [None] * request.count, self.reserves.learnt)
            raise
        replies = [replace(reply, cost=self._cost_in(reply.text, reply.cost)) for reply in replies]
        costs = [reply.cost for reply in replies]
        for reply in replies:
            self.reserves.answered(reply)
        with self._ledger.transaction():
            store(replies)
            self._ledger.settle(request, costs, self.reserves.learnt)
        self._price_in_doubt = False
        if any(cost is not None for cost in costs):
            self._reserve_is_a_guess = False
        elif self._reserve_is_a_guess or not request.reserved_each:
            self._stop_if_unbounded(request)
        return replies

    def _cost_in(self, output: str, otherwise: float | None) -> float | None:
        cost = reported_cost(output, self.setup.answer_map)
        return otherwise if cost is None else cost

    def _bill_failure(self, request: Request, error: AskError) -> None:
        cost = self._cost_in(error.output, error.cost)
        self.reserves.billed(cost)
        self.reserves.failed(error, request.options.reply_tokens, request.most_prompt_tokens)
        each = None if cost is None else cost / request.count
        with self._ledger.transaction():
            self._ledger.settle(request, [each] * request.count, self.reserves.learnt)
        # These two failures stop the asking anyway, and their messages say more.
        if cost is not None or error.failure in (Failure.BAD_SETUP, Failure.QUOTA_SPENT):
            return
        # The dearest run so far is no estimate for a run that worked until its time-out.
        killed = error.ran_out_of_time and self.setup.max_request_cost is None
        if killed or "dearest" not in self.reserves.learnt:
            self._stop_if_unbounded(request, error)

    def _stop_if_unbounded(self, request: Request, error: AskError | None = None) -> None:
        """Called after a request of unknown cost that its reserve may not cover."""
        if not (self._caps_cost and self.reserves.why_one_at_a_time):
            return
        if error:
            cause = f"a run failed without reporting its cost ({error})"
        elif self.setup.answer_map and self.setup.answer_map.cost:
            cause = "the reply has no cost at answer_map.cost"
        else:
            cause = f"the price of {self.setup.model} is unknown, and its reply reports no cost"
        cure = "give --max-request-cost" + ("" if error else " or a price, such as --price-request")
        lost = CapLostError(f"--max-cost cannot be kept: {cause}; {cure}", Failure.BAD_SETUP)
        self._cap_lost = {request.period: lost}
        raise lost

    @property
    def goes_alone(self) -> bool:
        """Whether requests must go one at a time, so that only the last can pass the cost cap."""
        unproven = self._price_in_doubt and not self.setup.max_request_cost
        return self._caps_cost and (unproven or bool(self.reserves.why_one_at_a_time))

    def warn_if_alone(self, name: str) -> None:
        if self._caps_cost and not self._warned and (reason := self.reserves.why_one_at_a_time):
            self._warned = True
            logger.warning("%s: %s.", name, reason)

    async def close(self) -> None:
        if self._shielded:
            self._shielded.cancel()
            await asyncio.gather(self._shielded, return_exceptions=True)
        await self.assistant.close()
