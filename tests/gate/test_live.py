import asyncio
import json
import subprocess
import sys

import pytest

from evaluator import Gate
from evaluator.assistants.base import Assistant
from evaluator.code import checkout
from evaluator.crashes.sample import Sample
from evaluator.gate.asker import Asker
from evaluator.gate.collector import AnswerCollector
from evaluator.gate.live import ask_until_decided
from evaluator.gate.rule import DEFAULT_RULE
from evaluator.results import analysis
from evaluator.results.analysis import CellContext
from evaluator.setups.setup import Setup
from tests.results.test_story_categories import ONE_STORY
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
    context = CellContext(Sample(id="crash", trace="Error"), setup)
    monkeypatch.setattr("evaluator.gate.asker.create_assistant", lambda _: assistant)

    async def running_after_close():
        asker = Asker(setup)
        collector = AnswerCollector(context, DEFAULT_RULE, None)
        task = asyncio.create_task(ask_until_decided(asker, collector, parallel=True))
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


def test_a_cited_file_grounds_quotes_with_one_reading_and_one_listing(
    analysed, tmp_path, monkeypatch
):
    (tmp_path / "prices.js").write_text("const price = table[item.sku].price;\n")
    listings, listed = [], checkout.unignored_files
    monkeypatch.setattr(
        checkout, "unignored_files", lambda root: listings.append(1) or listed(root)
    )
    quoting = reply(evidence_from_stack=["const price = table[item.sku]"])
    Script.play(quoting, *[quoting | {"fault_location": "prices.js:1"}] * 4)
    decision = Gate(setup=SCRIPTED, repo=tmp_path).diagnose(TRACE)
    assert (decision.verdict, decision.agreement.jaccard) == ("show", 1)
    assert (analysed, listings) == ([1, 2, 3, 4, 5], [1])


def test_texts_of_one_story_are_not_withheld_for_their_first_two_categories():
    rows = [{"hypothesis": text} for text in (ONE_STORY * 3)[:5]]
    decision = Gate().decide(TRACE, rows)
    assert (decision.answers_used, decision.agreement.cause_certainty) == (5, 1)


def test_deciding_loads_no_sandbox_importer_or_sweep():
    code = (
        "import sys; from evaluator import Gate\n"
        "Gate().decide('TypeError: x', [{'locations': ['a.js:1']}] * 5); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    unwanted = ("depth.sandbox", "exchange", "sampler", "harvest", "calibration")
    assert "evaluator.gate.rule" in loaded
    assert not {f"evaluator.{name}" for name in unwanted} & {*loaded}
