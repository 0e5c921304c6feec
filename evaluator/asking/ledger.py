"""The caps on spending, and where a client records what it spends."""

import asyncio
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, nullcontext
from dataclasses import dataclass

from evaluator.assistants.base import CostOptions
from evaluator.assistants.reserves import ROUNDING
from evaluator.prompts.prompt import Prompt


@dataclass(frozen=True, slots=True)
class Caps:
    max_cost: float | None = None
    max_requests: int | None = None

    @property
    def any(self) -> bool:
        return self.max_cost is not None or self.max_requests is not None

    def requests_left(self, sent: int) -> float:
        return math.inf if self.max_requests is None else self.max_requests - sent

    def money_left(self, charged: float) -> float:
        return math.inf if self.max_cost is None else self.max_cost - charged + ROUNDING


@dataclass(frozen=True, slots=True)
class Request:
    """One call to an assistant, for `count` replies."""

    prompt: Prompt
    count: int
    options: CostOptions
    most_prompt_tokens: int
    reserved_each: float
    period: str
    """The ledger's period when the cost was reserved."""


@dataclass(frozen=True, slots=True)
class Need:
    """The most that a diagnosis takes if no request fails."""

    requests: int
    cost: float
    alone: bool
    """Nothing bounds that cost, so no other diagnosis may run beside this one."""


class Ledger:
    """This base class has no caps and records nothing, which suits a plain gate and the probe.

    A sweep records in its setups' rows (`SetupLedger`), and the service by day (`DailyLedger`).
    """

    def __init__(self, caps: Caps | None = None) -> None:
        self.caps = caps or Caps()
        self.unbounded_request = asyncio.Lock()
        """Under a cost cap, only one request of unbounded cost may be in flight."""

    @property
    def period(self) -> str:
        """The caps start afresh when this changes."""
        return ""

    def reserve(self, request: Request) -> None:
        """Charge the most that the request may cost. May raise AskError if a cap forbids it."""

    def settle(
        self, request: Request, costs: Sequence[float | None], learnt: Mapping[str, float]
    ) -> None:
        """Replace each reply's reserve by its cost. Where that is unknown, keep the reserve."""

    def transaction(self) -> AbstractContextManager[object]:
        """Makes storing the replies and settling their cost one write."""
        return nullcontext()

    def admit(self, need: Callable[[], Need]) -> AbstractAsyncContextManager[None]:
        """Keeps room under the caps for a whole diagnosis while it runs."""
        return nullcontext()

    def earlier_cost(self) -> float | None:
        """What a request cost before a restart, possibly with another setup."""
        return None
