"""A policy that stops when the verdict is likely, in calibration, in replay and live."""

import asyncio
import json
import random

import pytest

from evaluator import Gate
from evaluator.assistants.base import Assistant, Reply
from evaluator.calibration.calibrate import calibrate
from evaluator.calibration.certify import Target
from evaluator.calibration.labelled import load_calibration_data
from evaluator.calibration.verdicts import cell_verdicts
from evaluator.gate.rule import StoppingRule
from evaluator.gate.score import Claim
from evaluator.reporting.decision_text import score_text
from tests.support.gate import TRACE, TRUTH, cells, policy_for, reply, rival, store_cells


def mixed_cell(chance):
    steadiness = chance.betavariate(1.2, 0.7)
    others = [rival(), rival(fault_location="app.js:3"), rival(fault_location="z.js:3"), "not JSON"]
    return [reply() if chance.random() < steadiness else chance.choice(others) for _ in range(10)]


@pytest.fixture
def calibrated(database):
    chance = random.Random(0)
    crashes = cells(*((1, mixed_cell(chance), TRUTH) for _ in range(80)))
    stored = store_cells(database, crashes)
    data = load_calibration_data(database, stored, claim=Claim.REGION, places=2)
    return crashes, stored, calibrate(data, Target(0.1))


class OutOfOrder(Assistant):
    """The nth request gets the nth answer, after a random delay."""

    def __init__(self, answers, chance):
        self._answers, self._chance = iter(answers), chance

    async def ask(self, prompt, count=1):
        answer = next(self._answers)
        await asyncio.sleep(self._chance.random() / 100)
        return [Reply(answer if isinstance(answer, str) else json.dumps(answer))]


def test_calibration_replay_and_the_live_gate_agree_in_any_order(calibrated, database, monkeypatch):
    crashes, stored, calibration = calibrated
    policy, tally = calibration.policy, calibration.lead.tally
    replayed = list(cell_verdicts(database, stored.sweep, policy).values())
    shown = [cell for cell in replayed if cell.verdict == "locate"]
    assert (len(shown), sum(not cell.verdict_correct for cell in shown)) == (
        tally.shown,
        tally.wrong,
    )
    assert sum(cell.answers_used for cell in replayed) == policy.expected.answers
    assert policy.certified
    assert 0 < len(shown) < 80
    assert tally.answers_per_verdict < 6

    setup, chance = stored.setup.model_copy(update={"imported": False}), random.Random(1)
    for (sample, answers), expected in list(zip(crashes, replayed, strict=True))[:40]:
        assistant = OutOfOrder(answers, chance)
        monkeypatch.setattr("evaluator.gate.asker.create_assistant", lambda _, a=assistant: a)
        gate = Gate(setup=setup, policy=policy, parallel=True)
        for decision in (gate.diagnose(sample.trace), gate.decide(sample.trace, answers)):
            assert (decision.verdict, decision.places) == (expected.verdict, expected.places)
            assert decision.answers_used == expected.answers_used


def test_calibrate_shows_the_answers_that_a_verdict_takes(calibrated, driftgate):
    early, unstopped = (
        driftgate("calibrate", "s", "--claim", "region", "--json", *flags).json
        for flags in ((), ("--ask-all",))
    )
    assert early["answers_per_verdict"] < unstopped["answers_per_verdict"] == 10
    assert early["alternatives"]["ask_all"]["shown"] == unstopped["shown"]


@pytest.mark.parametrize(
    ("answers", "verdict", "used"),
    [
        ([reply()] * 10, "show", 3),
        (["not JSON"] * 10, "uncertain", 2),
        ([reply(), rival()] * 5, "uncertain", 2),
    ],
)
def test_it_stops_once_the_verdict_is_likely(answers, verdict, used):
    policy = policy_for(stopping=StoppingRule.early(10))
    decision = Gate(policy=policy).decide(TRACE, answers)
    assert (decision.verdict, decision.answers_used) == (verdict, used)


def test_a_decision_says_which_signals_moved_it():
    weights = {"place_votes": 1, "directness": 1}
    policy = policy_for(weights=weights, claim=Claim.REGION, repeats=2, threshold=0.9)
    hedged = reply(fault_hypothesis="Perhaps the item has no sku.")
    assert score_text(Gate(policy=policy).decide(TRACE, [hedged] * 2)) == (
        "Score: 0.88, against a threshold of 0.9. It lost 0.12 on few hedging words (0.75). "
        "Full marks: votes for the places listed."
    )
