import contextlib

import pytest

from evaluator.assistants import retry
from evaluator.depth.running import require_sandbox
from evaluator.errors import InputError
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


@pytest.fixture
def program(tmp_path):
    """A sample whose crashing and fixed programs can be run."""
    try:
        require_sandbox()
    except InputError as missing:
        pytest.skip(str(missing))
    source = "def mean_of(scores):\n    amount = len(scores)\n    return sum(scores) / amount\n\n\n"
    for tree, call in (("src", "mean_of([])\n"), ("fix", "mean_of([1])\n")):
        (tmp_path / "mean" / tree).mkdir(parents=True)
        (tmp_path / "mean" / tree / "main.py").write_text(source + call)
    (tmp_path / "mean/trace.txt").write_text(
        'Traceback (most recent call last):\n  File "main.py", line 3, in mean_of\n'
        "    return sum(scores) / amount\nZeroDivisionError: division by zero\n"
    )
    (tmp_path / "mean/sample.json").write_text('{"run": {"command": ["python3", "main.py"]}}')
    return tmp_path / "mean"
