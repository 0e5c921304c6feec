"""What a gate leaves alone in the program that holds it."""

import asyncio
import sys
import threading
import types
from contextvars import ContextVar

import pytest

from evaluator import Gate
from evaluator.setups.setup import Limits
from tests.support.gate import SCRIPTED, TRACE, Script, reply

tenant = ContextVar("tenant", default=None)


def gate_of(function, monkeypatch):
    monkeypatch.setitem(sys.modules, "mine", types.SimpleNamespace(ask=function))
    return Gate(setup=SCRIPTED.model_copy(update={"model": "python:mine:ask"}))


def test_an_async_assistant_runs_on_each_callers_loop_and_in_its_context(monkeypatch):
    seen = set()

    async def ask(_):
        seen.add((asyncio.get_running_loop(), tenant.get()))
        return reply()

    async def call(name):
        seen.clear()
        tenant.set(name)
        assert (await gate.adiagnose(TRACE)).verdict == "show"
        assert seen == {(asyncio.get_running_loop(), name)}

    gate = gate_of(ask, monkeypatch)
    asyncio.run(call("first"))
    asyncio.run(call("second"))


def test_a_caller_that_leaves_cancels_its_async_assistant(monkeypatch):
    async def call():
        begun, cancelled = asyncio.Event(), asyncio.Event()

        async def ask(_):
            try:
                begun.set()
                await asyncio.Event().wait()
            finally:
                cancelled.set()

        asking = asyncio.create_task(gate_of(ask, monkeypatch).adiagnose(TRACE))
        await begun.wait()
        asking.cancel()
        await cancelled.wait()
        return asking.cancelled()

    assert asyncio.run(call())


@pytest.mark.parametrize("way", ["sync", "async"])
def test_a_plain_function_sees_the_callers_context(monkeypatch, way):
    seen = set()
    gate = gate_of(lambda _: seen.add(tenant.get()) or reply(), monkeypatch)

    async def call():
        tenant.set("acme")
        return gate.diagnose(TRACE) if way == "sync" else await gate.adiagnose(TRACE)

    assert (asyncio.run(call()).verdict, seen) == ("show", {"acme"})


def test_stalled_calls_keep_to_the_limit_and_free_it_when_they_end():
    over = threading.Event()
    asked = Script.play(*[lambda: over.wait() and reply()] * 200)
    gate = Gate(setup=SCRIPTED.model_copy(update={"limits": Limits(concurrency=4)}))
    try:
        for _ in range(30):
            assert gate.diagnose(TRACE, deadline_s=0.02).cut_short == "deadline"
        assert len(asked) <= 4
    finally:
        over.set()
    assert gate.diagnose(TRACE).verdict == "show"
