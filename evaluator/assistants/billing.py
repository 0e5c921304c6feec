"""The rules that keep a cost cap, for sweeps and the service alike.

A request reserves the most that it can cost before it is sent. A known cost then takes the
reserve's place, even for a failed request. While the cost is unknown, the reserve stands.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from evaluator.assistants.base import AskError, Failure, Reply
from evaluator.assistants.kinds import kind_of
from evaluator.assistants.reserves import Reserves
from evaluator.setups.setup import AnswerMap, Setup

ROUNDING = 1e-9
_UNKNOWN_COST = 1e-6
"""What must be left under a cap for a first request, whose cost nobody knows yet."""

CostReader = Callable[[str, AnswerMap | None], float | None]


@dataclass(frozen=True, slots=True)
class Caps:
    max_cost: float | None = None
    max_requests: int | None = None

    def requests_left(self, sent: int) -> float:
        return math.inf if self.max_requests is None else self.max_requests - sent

    def money_left(self, charged: float) -> float:
        return math.inf if self.max_cost is None else self.max_cost - charged + ROUNDING


def maps_cost(setup: Setup) -> bool:
    return bool(setup.answer_map and setup.answer_map.cost)


class Billing:
    """Prices one setup's requests, and says how they may be sent under a cost cap."""

    def __init__(self, setup: Setup, reserves: Reserves, mapped_cost: CostReader) -> None:
        """`mapped_cost` reads the cost at the path that an answer map gives."""
        self._setup, self._reserves, self._mapped_cost = setup, reserves, mapped_cost
        self._is_own = kind_of(setup.model).makes_own_requests

    @property
    def one_at_a_time(self) -> str | None:
        """Why, if nothing bounds a request's cost. Then only the last request can pass a cap."""
        setup, dearest = self._setup, self._reserves.learnt.get("dearest", 0)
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
        return bool(price and not by_tokens and "reports_cost" not in self._reserves.learnt)

    def least_cost(self, most_prompt_tokens: int) -> float:
        """What must be left under a cap for one more request."""
        cost = self._reserves.of(most_prompt_tokens).cost
        return cost or (_UNKNOWN_COST if self.one_at_a_time else 0.0)

    def priced(self, reply: Reply) -> Reply:
        cost = self._mapped_cost(reply.text, self._setup.answer_map)
        return reply if cost is None else replace(reply, cost=cost)

    def failure_cost(self, error: AskError) -> float | None:
        cost = self._mapped_cost(error.output, self._setup.answer_map)
        return error.cost if cost is None else cost

    def unknown_cost(self, reserved: float, error: AskError | None = None) -> AskError | None:
        """Why a cap cannot be kept after a request of unknown cost, unless its reserve covers it.

        The dearest request so far stands in for a ceiling, but not for a run that timed out,
        which worked for longer than any of them.
        """
        if error and error.failure in (Failure.BAD_SETUP, Failure.QUOTA_SPENT):
            return None  # It stops the asking anyway, and says more.
        killed = error and error.ran_out_of_time and self._setup.max_request_cost is None
        covered = "dearest" in self._reserves.learnt if error else reserved > 0
        if not self.one_at_a_time or (covered and not killed):
            return None
        if error:
            cause = f"a run failed without reporting its cost ({error})"
        elif maps_cost(self._setup):
            cause = "the reply has no cost at answer_map.cost"
        else:
            cause = f"the price of {self._setup.model} is unknown, and its reply reports no cost"
        cure = "give --max-request-cost" + ("" if error else " or a price, such as --price-request")
        return AskError(f"--max-cost cannot be kept: {cause}; {cure}", Failure.BAD_SETUP)
