import asyncio

import pytest

from evaluator.asking.client import CapLostError, Client
from evaluator.asking.ledger import Caps, Ledger
from evaluator.assistants.base import Assistant, Failure, OutgrewLimitError, Reply
from evaluator.prompts.prompt import Prompt
from evaluator.setups.setup import Price, Setup

HOSTED = Setup(name="m", model="openai/x", price=Price(output_per_million=10))
OWN = Setup(name="m", model="cmd:m")


class Recording(Ledger):
    period = "Monday"

    def __init__(self):
        super().__init__(Caps(max_cost=1))
        self.settled = []

    def settle(self, request, costs, learnt):
        self.settled.append((request.options.reply_tokens, costs))


class Scripted(Assistant):
    def __init__(self, *outcomes):
        self.outcomes = list(outcomes)

    async def ask(self, prompt, count=1):
        if isinstance(outcome := self.outcomes.pop(0), Exception):
            raise outcome
        return [outcome]


def ask(client):
    return asyncio.run(client.ask(Prompt([]), patience_s=0))


def test_a_reply_that_reaches_the_caps_limit_is_billed_and_asked_again_with_more_room():
    cut_off, ledger = OutgrewLimitError("too long", Failure.TRANSIENT), Recording()
    cut_off.cost = 0.01
    [reply] = ask(Client(HOSTED, Scripted(cut_off, Reply("whole", cost=0.015)), ledger))
    assert reply.text == "whole"
    assert ledger.settled == [(1000, [0.01]), (2000, [0.015])]


def test_an_unpriced_reply_stops_the_asking_until_the_next_period():
    ledger, assistant = Recording(), Scripted(Reply("unpriced"), Reply("priced", cost=0.1))
    client = Client(OWN, assistant, ledger)
    for _ in range(2):
        with pytest.raises(CapLostError, match="--max-cost cannot be kept"):
            ask(client)
    assert len(assistant.outcomes) == 1
    ledger.period = "Tuesday"
    assert ask(client)[0].text == "priced"


def test_with_no_cap_an_unpriced_reply_is_an_answer():
    assert ask(Client(OWN, Scripted(Reply("unpriced")))) == [Reply("unpriced")]
