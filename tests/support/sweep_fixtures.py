"""Fixtures for tests that ask through a whole sweep."""

import contextlib

import pytest

from evaluator.assistants import retry
from tests.support.stand_in_server import StandInServer
from tests.support.sweeps import NO_EMBEDDING, write_samples


@pytest.fixture
def short_waits(monkeypatch):
    monkeypatch.setattr(retry, "FIRST_WAIT_S", 0.01)
    monkeypatch.setattr(retry, "LONGEST_WAIT_S", 0.1)


@pytest.fixture
def serve(monkeypatch):
    """Starts stand-in servers, which stop with the test."""
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with contextlib.ExitStack() as servers:
        yield lambda *args, **settings: servers.enter_context(StandInServer(*args, **settings))


@pytest.fixture
def sweep(driftgate, tmp_path, short_waits):
    """Runs `driftgate sweep` on some small samples, under one name."""

    def run(*arguments, samples=3, n=4, name="night"):
        path = write_samples(tmp_path, samples) if isinstance(samples, int) else samples
        naming = ("--name", name) if name else ()
        reading = () if "--categoriser" in arguments else NO_EMBEDDING
        return driftgate("sweep", path, "-n", n, *naming, *reading, *arguments)

    return run
