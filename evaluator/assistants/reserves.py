"""The most that one request may cost, and the limit on its reply that makes that true."""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from evaluator.assistants.base import AskError, LimitRefusedError, OutgrewLimitError, Reply, cost_of
from evaluator.assistants.kinds import kind_of, price_of
from evaluator.assistants.pricing import most_tokens, reply_limit, sent_param
from evaluator.prompts.prompt import Prompt
from evaluator.setups.setup import Price, Setup

ROUNDING = 1e-9
TYPICAL_REPLY_TOKENS = 300
_UNKNOWN_COST = 1e-6
"""What must be left under a cap for a first request, whose cost is not known yet."""
_LONG_REPLY_TOKENS = 1000
_THINKING_TOKENS = 16_384
_ROOMIER = 4
"""How many times higher the next token limit is."""
_IMAGE_TOKENS = 1500
_MOST_IMAGE_TOKENS = 5000
_BYTES_PER_TOKEN = 3
_FRAMING_TOKENS = 20


def _blocks(prompt: Prompt) -> Iterator[str | None]:
    """The prompt's texts, and None for each image."""
    yield json.dumps(prompt.schema) if prompt.schema else ""
    for message in prompt.messages:
        content = message["content"]
        yield from [content] if isinstance(content, str) else (part.get("text") for part in content)


def prompt_tokens(prompt: Prompt) -> int:
    """An estimate that errs high, as most tokenizers give about four bytes of code a token."""
    sizes = (
        _IMAGE_TOKENS * _BYTES_PER_TOKEN if text is None else len(text.encode(errors="replace"))
        for text in _blocks(prompt)
    )
    return sum(sizes) // _BYTES_PER_TOKEN + 1


def most_prompt_tokens(prompt: Prompt) -> int:
    counts = (_MOST_IMAGE_TOKENS if text is None else most_tokens(text) for text in _blocks(prompt))
    return max(sum(counts) + _FRAMING_TOKENS, prompt_tokens(prompt))


def maps_cost(setup: Setup) -> bool:
    return bool(setup.answer_map and setup.answer_map.cost)


@dataclass(frozen=True, slots=True)
class Reserve:
    cost: float
    reply_tokens: int | None = None
    """The limit that the request must carry to stay within `cost`, if the setup has none."""


class Reserves:
    """How much to reserve for a setup's requests, learnt from its replies so far.

    A model's longest possible reply may cost more than a whole cap. In that case, if the setup
    has no token limit, the request gets a limit well above any reply so far. A reply that reaches
    this limit is discarded, and requested again with a higher limit.
    """

    def __init__(
        self,
        setup: Setup,
        learnt: dict[str, Any] | None = None,
        price: Callable[[Setup, int], Price | None] = price_of,
    ) -> None:
        self._setup, self._price = setup, price
        self.learnt = {} if learnt is None else learnt
        """`dearest`, `reports_cost`, `longest_reply` and `reply_ceiling`, where they are known."""
        kind = kind_of(setup.model)
        self._own_limit = reply_limit(setup)
        self._can_limit, self._is_own = kind.takes_cost_options, kind.makes_own_requests
        self._ceiling = kind.facts(setup.model).output_tokens
        self._shortest_limit = _LONG_REPLY_TOKENS + _thinking_tokens(setup)

    def of(self, most_prompt_tokens: int, spare: float = 0.0) -> Reserve:
        """The smallest reserve, or one with a higher limit if that costs at most `spare` more."""
        if stated := self._setup.max_request_cost:
            return Reserve(max(stated, self.learnt.get("dearest", 0)))
        price = self._price(self._setup, most_prompt_tokens)
        if self._own_limit:
            return Reserve(self._cost(price, most_prompt_tokens, self._own_limit))
        limit = max(self._shortest_limit, 2 * int(self.learnt.get("longest_reply", 0)))
        if not (self._can_limit and price and price.output_per_million):
            return Reserve(self._cost(price, most_prompt_tokens, limit))
        ceiling = int(self.learnt.get("reply_ceiling", 0)) or self._ceiling
        limits = [limit, _ROOMIER * limit, *([ceiling] if ceiling else [])]
        least, *roomier = (
            Reserve(self._cost(price, most_prompt_tokens, ceiling))
            if ceiling and tokens >= ceiling
            else Reserve(self._cost(price, most_prompt_tokens, tokens), tokens)
            for tokens in limits
        )
        return next((more for more in reversed(roomier) if more.cost <= least.cost + spare), least)

    def roomier(self, most_prompt_tokens: int) -> Reserve:
        """The reserve with the next higher token limit, if the limit is not the user's own."""
        return self.of(most_prompt_tokens, (_ROOMIER - 1) * self.of(most_prompt_tokens).cost)

    def least_cost(self, most_prompt_tokens: int) -> float:
        """What must be left under a cap for one more request."""
        cost = self.of(most_prompt_tokens).cost
        return cost or (_UNKNOWN_COST if self.why_one_at_a_time else 0.0)

    @property
    def why_one_at_a_time(self) -> str | None:
        """A message for the user, if nothing bounds a request's cost."""
        setup, dearest = self._setup, self.learnt.get("dearest", 0)
        if not self._is_own:
            return None
        if setup.max_request_cost is None and (maps_cost(setup) or not self._has_flat_price):
            return (
                "asking one request at a time, to keep --max-cost. To go faster, give "
                "--max-request-cost, the most that one request may cost"
            )
        if setup.max_request_cost and dearest > setup.max_request_cost + ROUNDING:
            return (
                f"asking one request at a time, since one cost ${dearest:g}, which is over "
                "--max-request-cost. To go faster, raise that"
            )
        return None

    @property
    def _has_flat_price(self) -> bool:
        price = self._setup.price
        by_tokens = price and (price.input_per_million or price.output_per_million)
        return bool(price and not by_tokens and "reports_cost" not in self.learnt)

    def _cost(self, price: Price | None, read: int, written: int) -> float:
        premium = price and (price.cache_write_per_million or 0) > price.input_per_million
        listed = cost_of(price, read, written, cache_writes=read if premium else 0)
        return float(max(listed or 0, self.learnt.get("dearest", 0)))

    def answered(self, reply: Reply) -> None:
        self.billed(reply.cost)
        self._keep_highest(longest_reply=reply.output_tokens)

    def billed(self, cost: float | None) -> None:
        flat_price = self._setup.price and self._setup.price.per_request
        reported = self._is_own and cost and cost != flat_price
        self._keep_highest(dearest=cost, reports_cost=1 if reported else None)

    def failed(self, error: AskError, limit: int | None, most_prompt_tokens: int) -> None:
        """Raise the next request's token limit, if this one's `limit` caused the error."""
        if limit and isinstance(error, OutgrewLimitError):
            self._keep_highest(longest_reply=limit)
        elif limit and isinstance(error, LimitRefusedError):
            # A model that has no room for the limit cannot exceed it, so it needs none.
            ceiling = limit + most_prompt_tokens
            self._keep_highest(reply_ceiling=ceiling, longest_reply=math.ceil(ceiling / 2))

    def _keep_highest(self, **seen: float | None) -> None:
        for key, value in seen.items():
            if value and value > self.learnt.get(key, 0):
                self.learnt[key] = value


def _thinking_tokens(setup: Setup) -> int:
    """Claude's allowance for thinking must fit in the limit, or litellm shrinks it."""
    thinking = sent_param(setup, "thinking")
    if isinstance(thinking, dict) and isinstance(stated := thinking.get("budget_tokens"), int):
        return stated
    thinks = "claude" in setup.model.lower() and sent_param(setup, "reasoning_effort")
    return _THINKING_TOKENS if thinks else 0
