import asyncio

from evaluator.assistants.base import Assistant
from evaluator.crashes.sample import Sample
from evaluator.gate import inquiry
from evaluator.gate.inquiry import Inquiry
from evaluator.gate.rule import DefaultRule
from evaluator.results.analysis import CellContext
from evaluator.setups.setup import Setup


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
