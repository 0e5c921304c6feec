import asyncio
import time
from email.utils import formatdate

import pytest

from evaluator.asking.client import Client
from evaluator.assistants import retry
from evaluator.assistants.base import AskError, Assistant, Failure, ModeRefusedError, Reply
from evaluator.assistants.failures import retry_after
from evaluator.assistants.retry import RetryPolicy
from evaluator.prompts.prompt import Prompt
from evaluator.setups.setup import Setup

DOWN = AskError("down", Failure.TRANSIENT)


class Scripted(Assistant):
    def __init__(self, *failures, batch_size=1):
        self.failures, self.batch_size, self.counts = list(failures), batch_size, []

    async def ask(self, prompt, count=1):
        self.counts.append(count)
        if self.failures:
            raise self.failures.pop(0)
        return [Reply("ok")] * count


def ask(assistant, count, patience_s=60):
    client = Client(Setup(name="m", model="cmd:m"), assistant)
    return asyncio.run(client.ask(Prompt([]), count, patience_s=patience_s))


def test_retries_and_splits_into_batches(monkeypatch):
    monkeypatch.setattr(retry, "FIRST_WAIT_S", 0.001)
    assistant = Scripted(DOWN, batch_size=4)
    assert (len(ask(assistant, 10)), assistant.counts) == (10, [4, 4, 4, 2])


def test_a_rejected_key_costs_one_request():
    assistant = Scripted(*[AskError("key", Failure.BAD_SETUP)] * 5)
    with pytest.raises(AskError, match="key"):
        ask(assistant, 5)
    assert assistant.counts == [1]


def test_finding_the_schema_mode_needs_no_patience():
    assert ask(Scripted(ModeRefusedError("no", Failure.TRANSIENT, 0)), 1, patience_s=0)


def test_waits_double_up_to_a_limit():
    waits = [RetryPolicy().wait_after(DOWN, failures) for failures in (1, 3, 5, 5000)]
    assert waits == pytest.approx([0.25, 1, 4, 30], rel=0.25)


def test_patience_is_counted_from_the_last_answer(monkeypatch):
    policy = RetryPolicy(600)

    def fail_at(second):
        monkeypatch.setattr(retry.time, "monotonic", lambda: second)
        policy.wait_after(DOWN, 1)

    fail_at(0)
    fail_at(599)
    policy.answered()
    fail_at(700)
    with pytest.raises(AskError, match="no answer for 600 s") as stop:
        fail_at(1301)
    assert stop.value.exit_status == 3


def test_retry_after_in_each_form():
    date = formatdate(time.time() + 1000, usegmt=True)
    assert retry_after({"Retry-After": date}) == pytest.approx(1000, abs=100)
    assert retry_after({"retry-after-ms": "1500", "retry-after": "2"}) == 1.5
    assert retry_after({"retry-after": "nan"}) is None
