"""What a gate leaves alone in the program that holds it."""

import asyncio
import json
import os
import subprocess
import sys
import threading
import types
from contextvars import ContextVar

import pytest

from evaluator import Gate
from evaluator.setups.setup import Limits
from tests.support.gate import SCRIPTED, TRACE, Script, reply
from tests.support.stand_in_server import StandInServer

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


HOST = """
import gc, json, logging, os, sys, warnings
from evaluator import Gate

def state():
    level = logging.getLogger("LiteLLM").level
    return [dict(os.environ), repr(warnings.filters), gc.get_freeze_count(), gc.isenabled(), level]

gate = Gate("openai/gpt-4o", api_base=sys.argv[1])
gate.decide("Error: boom", [])
before = state()
used = gate.diagnose("Error: boom").answers_used
from litellm.anthropic_beta_headers_manager import loaded_beta_headers_config
print(json.dumps([before, state(), used, bool(loaded_beta_headers_config())]))
"""


def test_a_hosted_gate_leaves_its_process_as_it_was(tmp_path, request):
    (tmp_path / ".env").write_text("LOADED_BY_LITELLM=1")
    environment = {
        "PATH": os.defpath,
        "PYTHONPATH": str(request.config.rootpath),
        "LITELLM_MODE": "DEV",
    }
    environment |= {"HOME": os.environ["HOME"], "HF_HUB_OFFLINE": "1"}
    with StandInServer() as server:
        command = [sys.executable, "-c", HOST, server.url]
        output = subprocess.check_output(command, env=environment, cwd=tmp_path)
    before, after, used, needs_no_fetch = json.loads(output)
    assert after == before
    assert used > 0
    assert needs_no_fetch
