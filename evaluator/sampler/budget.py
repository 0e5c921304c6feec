"""The caps on a whole sweep. A request's cost is reserved before it is sent, and then settled."""

import math
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager

from evaluator.answers.mapping import reported_cost
from evaluator.asking.ledger import Caps, Ledger, Request
from evaluator.assistants.base import cost_of
from evaluator.assistants.envelopes import read_envelope
from evaluator.assistants.kinds import is_agent, kind_of, price_of
from evaluator.assistants.pricing import agent_price, envelope_cost
from evaluator.assistants.reserves import ROUNDING, maps_cost
from evaluator.common.errors import InputError
from evaluator.sampler.options import SweepOptions
from evaluator.setups.setup import Setup
from evaluator.store.activity import charge, spend, unpriced_usage, update_state
from evaluator.store.answers import raw_answers
from evaluator.store.cells import setup_cells
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup, StoredSweep


def require_price(setup: Setup) -> None:
    """Refuse a cost cap on a setup whose requests could never be priced."""
    kind = kind_of(setup.model)
    if price_of(setup) or maps_cost(setup) or setup.max_request_cost or kind.may_report_cost:
        return
    if is_agent(setup.model) and agent_price(setup):
        return
    model = "name a listed model (agent:NAME/MODEL), " if is_agent(setup.model) else ""
    ceiling = ", or --max-request-cost" if kind.makes_own_requests else ""
    raise InputError(
        f"--max-cost cannot be kept, as the price of {setup.model} is unknown: {model}give "
        f"--price-input and --price-output, or --price-request{ceiling}, or cap with --max-requests"
    )


class Budget:
    def __init__(self, database: Database, sweep: StoredSweep, options: SweepOptions) -> None:
        self.database = database
        self.caps = Caps(options.max_cost, options.max_requests)
        self.caps_cost = options.max_cost is not None
        spent = spend(database, sweep)
        self.requests, self.cost, self.reserved = spent.requests, spent.cost, spent.reserved

    def charge_unpriced_answers(self, stored: StoredSetup) -> None:
        """Charge for the answers that came before the setup had a price, a map or a ceiling."""
        setup, price = stored.setup, price_of(stored.setup)
        if not (usage := unpriced_usage(self.database, stored)):
            return
        requests, read, written = usage
        may_report = maps_cost(setup) or kind_of(setup.model).makes_own_requests
        cost = self._reported(stored) if may_report else 0
        if price and not cost:
            cost = (cost_of(price, read, written) or 0) + (requests - 1) * price.per_request
        reserved = 0 if cost else requests * (setup.max_request_cost or 0)
        self._charge(stored, cost=cost, reserved=reserved)

    def _reported(self, stored: StoredSetup) -> float:
        return sum(
            _cost_in(raw.reply.text, stored.setup) or 0
            for cell in setup_cells(self.database, stored)
            for raw in raw_answers(self.database, cell.id)
            if not raw.part
        )

    @property
    def money_left(self) -> float:
        return self.caps.money_left(self.cost + self.reserved)

    def affordable(self, each: float, earmarked_requests: int, earmarked_cost: float) -> float:
        """How many requests at this cost fit, beside what is earmarked for earlier cells."""
        by_count = self.caps.requests_left(self.requests) - earmarked_requests
        money = self.money_left - earmarked_cost
        if money == math.inf or (each == 0 and money >= 0):
            return by_count
        return min(by_count, money // each) if each else 0

    def reserve(self, stored: StoredSetup, requests: int, cost: float) -> None:
        """The cost counts against the cap, in later runs too, until it is settled."""
        self._charge(stored, requests=requests, reserved=cost)

    def settle(self, stored: StoredSetup, reserved: float, cost: float | None) -> None:
        """Replace a reserve by the real cost. If that is unknown, the reserve stays charged."""
        if cost is not None:
            self._charge(stored, cost=cost, reserved=-reserved)

    def _charge(
        self, stored: StoredSetup, *, requests: int = 0, cost: float = 0.0, reserved: float = 0.0
    ) -> None:
        if requests or cost or reserved:
            charge(self.database, stored, requests=requests, cost=cost, reserved=reserved)
            self.requests += requests
            self.cost += cost
            self.reserved += reserved

    def reached(self) -> str:
        caps = self.caps
        if caps.requests_left(self.requests) <= 0:
            return f"the cap of {caps.max_requests} requests is reached; raise --max-requests"
        unknown = f", ${self.reserved:.4f} is reserved for requests whose cost is not known"
        return (
            f"${self.cost:.4f} is spent{unknown if self.reserved > ROUNDING else ''}, and another "
            f"request could pass the cap of ${caps.max_cost or 0:g}; raise --max-cost"
        )


class SetupLedger(Ledger):
    """Charges a sweep's budget for one setup. The dispatcher checks the caps beforehand."""

    def __init__(self, budget: Budget, stored: StoredSetup, state_key: str) -> None:
        super().__init__(budget.caps)
        self._budget, self._stored, self._state_key = budget, stored, state_key
        self._saved = dict(stored.state.get(state_key, {}))

    def reserve(self, request: Request) -> None:
        self._budget.reserve(self._stored, request.count, request.count * request.reserved_each)

    def settle(
        self, request: Request, costs: Sequence[float | None], learnt: Mapping[str, float]
    ) -> None:
        known = [cost for cost in costs if cost is not None]
        self._budget.settle(self._stored, len(known) * request.reserved_each, sum(known))
        self.save(learnt)

    def save(self, learnt: Mapping[str, object]) -> None:
        """Store what a resumed run must know, such as what a request can cost."""
        if learnt != self._saved:
            self._saved = dict(learnt)
            update_state(self._budget.database, self._stored, {self._state_key: self._saved})

    def transaction(self) -> AbstractContextManager[object]:
        return self._budget.database.transaction()


def _cost_in(text: str, setup: Setup) -> float | None:
    cost = reported_cost(text, setup.answer_map)
    if cost is None and (envelope := read_envelope(text)):
        return envelope_cost(envelope, setup)
    return cost
