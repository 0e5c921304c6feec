"""How embedded models are taken in turn, with a double in place of the runtime."""

import asyncio
import json

import pytest

from evaluator.assistants.base import AskError, Assistant, Failure, Reply
from evaluator.sampler import executors
from tests.support.stand_in_server import skeleton

MODELS = ("--model", "local/SmolLM2-135M-Instruct", "--model", "local/SmolLM2-360M-Instruct")


@pytest.fixture
def batches(monkeypatch):
    """Each batch asked: its model, sample, size, and the models loaded at the time."""
    asked, loaded = [], set()

    class Batching(Assistant):
        batch_size = 10

        def __init__(self, setup, _mode):
            self.size = setup.model.split("-")[1]

        async def ask(self, prompt, count=1):
            loaded.add(self.size)
            await asyncio.sleep(0.01)
            asked.append((self.size, prompt.sample["id"], count, len(loaded)))
            return [Reply(json.dumps(skeleton()), cost=0.0)] * count

        async def close(self):
            loaded.discard(self.size)

    monkeypatch.setattr(executors, "create_assistant", Batching)
    return asked


def test_one_model_at_a_time_and_a_cell_at_once(sweep, batches):
    assert sweep(*MODELS, "--max-cost", 0, samples=2, n=10).status == 0
    assert batches == [
        (size, sample, 10, 1) for sample in ("s00", "s01") for size in ("135M", "360M")
    ]


def test_a_batch_shrinks_to_the_budget_and_is_made_up_later(sweep, batches):
    assert sweep(*MODELS, "--max-requests", 13, samples=1, n=10).status == 3
    assert sweep(*MODELS, samples=1, n=10).status == 0
    assert [count for _, _, count, _ in batches] == [10, 3, 7]


def test_a_cell_whose_request_fails_after_the_stop_is_not_finished(sweep, monkeypatch):
    calls, finished = [], []

    class Revoked(Assistant):
        def __init__(self, *_):
            pass

        async def ask(self, prompt, count=1):
            calls.append(prompt)
            if len(calls) == 1:
                return [Reply(json.dumps(skeleton()), cost=0.0)]
            await asyncio.sleep(0.3)
            raise AskError("the key was revoked", Failure.BAD_SETUP)

    monkeypatch.setattr(executors, "create_assistant", Revoked)
    monkeypatch.setattr("evaluator.sampler.answering.CellJob.finish", lambda _: finished.append(1))
    assert sweep("--model", "cmd:true", samples=2, n=2).status == 2
    assert (len(calls), finished) == (4, [])
