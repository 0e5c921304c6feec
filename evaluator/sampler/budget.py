"""The caps on a whole sweep. A request's cost is reserved before it is sent, and then settled."""

import math

from evaluator.answers.mapping import reported_cost
from evaluator.assistants.base import cost_of
from evaluator.assistants.kinds import price_of
from evaluator.errors import InputError
from evaluator.sampler.options import SweepOptions
from evaluator.setups.setup import Setup
from evaluator.store.activity import charge, spend, unpriced_usage
from evaluator.store.answers import raw_answers
from evaluator.store.cells import setup_cells
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup, StoredSweep

_ROUNDING = 1e-9


def reports_cost(setup: Setup) -> bool:
    return bool(setup.answer_map and setup.answer_map.cost)


def require_price(setup: Setup) -> None:
    if price_of(setup) is None and not reports_cost(setup):
        raise InputError(
            f"--max-cost cannot be kept, as the price of {setup.model} is unknown: give "
            "--price-input and --price-output, or --price-request, or cap with --max-requests"
        )


class Budget:
    def __init__(self, database: Database, sweep: StoredSweep, options: SweepOptions) -> None:
        self._database = database
        self._max_requests = math.inf if options.max_requests is None else options.max_requests
        self._max_cost = math.inf if options.max_cost is None else options.max_cost
        self.caps_cost = options.max_cost is not None
        self.capped = self.caps_cost or options.max_requests is not None
        spent = spend(database, sweep)
        self.requests, self.cost, self.reserved = spent.requests, spent.cost, spent.reserved

    def catch_up(self, stored: StoredSetup) -> None:
        """Charge for the answers that came before the setup had a price, or a map to its cost."""
        setup, price = stored.setup, price_of(stored.setup)
        priced = price or reports_cost(setup)
        if not (priced and (usage := unpriced_usage(self._database, stored))):
            return
        cost = self._reported(stored) if reports_cost(setup) else 0
        if price and not cost:
            requests, read, written = usage
            cost = (cost_of(price, read, written) or 0) + (requests - 1) * price.per_request
        self._charge(stored, cost=cost)

    def _reported(self, stored: StoredSetup) -> float:
        return sum(
            reported_cost(raw.reply.text, stored.setup.answer_map) or 0
            for cell in setup_cells(self._database, stored)
            for raw in raw_answers(self._database, cell.id)
            if not raw.part
        )

    @property
    def money_left(self) -> float:
        return self._max_cost - self.cost - self.reserved + _ROUNDING

    def affordable(self, each: float, held_requests: int, held_cost: float) -> float:
        """How many requests at this cost fit, beside what is held for earlier cells."""
        by_count = self._max_requests - self.requests - held_requests
        money = self.money_left - held_cost
        if money == math.inf or (each == 0 and money >= 0):
            return by_count
        return min(by_count, money // each) if each else 0

    def reserve(self, stored: StoredSetup, requests: int, cost: float) -> None:
        """It counts against the cap, in later runs too, until it is settled."""
        self._charge(stored, requests=requests, reserved=cost)

    def settle(self, stored: StoredSetup, reserved: float, cost: float | None) -> None:
        """Put what was billed in a reserve's place. With None, for unknown, the reserve stands."""
        if cost is not None:
            self._charge(stored, cost=cost, reserved=-reserved)

    def _charge(
        self, stored: StoredSetup, *, requests: int = 0, cost: float = 0.0, reserved: float = 0.0
    ) -> None:
        if requests or cost or reserved:
            charge(self._database, stored, requests=requests, cost=cost, reserved=reserved)
            self.requests += requests
            self.cost += cost
            self.reserved += reserved

    def reached(self) -> str:
        if self.requests >= self._max_requests:
            return f"the cap of {self._max_requests} requests is reached; raise --max-requests"
        unknown = f", ${self.reserved:.4f} is reserved for requests whose cost is not known"
        return (
            f"${self.cost:.4f} is spent{unknown if self.reserved > _ROUNDING else ''}, and another "
            f"request could pass the cap of ${self._max_cost:g}; raise --max-cost"
        )
