import asyncio
import json

import pytest

from evaluator import Gate
from evaluator.answers.answer import RawAnswer
from evaluator.assistants.base import Assistant, Reply
from evaluator.code.checkout import Checkout
from evaluator.crashes.sample import Sample
from evaluator.gate import inquiry
from evaluator.gate.inquiry import Inquiry
from evaluator.gate.rule import DefaultRule
from evaluator.results import analysis
from evaluator.results.analysis import CellContext
from evaluator.setups.setup import Setup
from tests.support.gate import SCRIPTED, TRACE, Script, reply


class Endless(Assistant):
    running = 0

    async def ask(self, prompt, count=1):
        self.running += 1
        try:
            await asyncio.Event().wait()
        finally:
            self.running -= 1


def test_closing_waits_for_cancelled_requests(monkeypatch):
    assistant, setup = Endless(), Setup(name="m", model="cmd:m")
    monkeypatch.setattr(inquiry, "create_assistant", lambda _: assistant)
    context = CellContext(Sample(id="crash", trace="Error"), setup)

    async def running_after_close():
        asker = inquiry.Asker(setup, parallel=True)
        task = asyncio.create_task(asker.ask(Inquiry(context, DefaultRule(), None)))
        while not assistant.running and not task.done():
            await asyncio.sleep(0)
        assert task.cancel()
        await asker.close()
        return assistant.running

    assert asyncio.run(running_after_close()) == 0


@pytest.fixture
def analysed(monkeypatch):
    """The repeat of each reply, every time that one is read."""
    repeats, read_answer = [], analysis.read_answer

    def counting(raw, *rest):
        repeats.append(raw.repeat)
        return read_answer(raw, *rest)

    monkeypatch.setattr(analysis, "read_answer", counting)
    return repeats


@pytest.mark.parametrize("parallel", [False, True])
def test_diagnose_analyses_each_answer_once(analysed, parallel):
    Script.play(*[reply()] * 5)
    assert Gate(setup=SCRIPTED, parallel=parallel).diagnose(TRACE).verdict == "show"
    assert sorted(analysed) == [1, 2, 3, 4, 5]


def test_decide_analyses_each_answer_once_and_embeds_only_the_uncategorised(analysed, monkeypatch):
    embedded = []

    def categorise(causes, _):
        embedded.extend(causes)
        return ["input_validation"] * len(causes)

    monkeypatch.setattr(analysis, "can_embed", lambda: True)
    monkeypatch.setattr(analysis, "categorise", categorise)
    unstated = {"hypothesis": "The price is missing.", "locations": ["cart.js:14"]}
    decision = Gate().decide(TRACE, [*[json.dumps(reply())] * 4, unstated])
    assert decision.agreement.cause_certainty == 1
    assert (analysed, embedded) == ([1, 2, 3, 4, 5], ["The price is missing."])


def test_an_answer_is_read_again_only_when_a_later_one_brings_in_a_file(analysed, tmp_path):
    (tmp_path / "prices.js").write_text("const price = table[item.sku].price;\n")
    quoting = reply(evidence_from_stack=["const price = table[item.sku]"])
    citing = reply(fault_location="prices.js:1")
    context = CellContext(Sample(id="crash", trace=TRACE), SCRIPTED)
    asked = Inquiry(context, DefaultRule(), Checkout(tmp_path, redact=True))
    spans = []
    for repeat, answer in enumerate([quoting, citing, citing], start=1):
        asked.add(RawAnswer(repeat, Reply(json.dumps(answer))))
        answers, _ = asked.standing()
        spans.append(bool(answers[0].evidence[0].span))
    assert (spans, analysed) == ([False, True, True], [1, 1, 2, 3])
