import errno
import json
import os
import socket
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from evaluator.answers import entailment
from evaluator.answers.embedding import EmbeddingUnavailableError
from evaluator.cli.main import run
from evaluator.store.database import open_database

settings.register_profile(
    "driftgate",
    deadline=None,
    derandomize=True,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("driftgate")


@pytest.fixture(autouse=True)
def db_path(tmp_path, monkeypatch):
    """Every test gets a database of its own, so that none can touch the user's."""
    path = tmp_path / "test.db"
    monkeypatch.setenv("DRIFTGATE_DB", str(path))
    return path


@pytest.fixture(autouse=True, scope="session")
def no_real_agents(tmp_path_factory):
    """Hides any installed coding agent, which would use its owner's login and money."""
    folder = tmp_path_factory.mktemp("no-agents")
    for name in ("claude", "codex", "gemini"):
        (folder / name).write_text("#!/bin/sh\necho 'tests never run a real agent' >&2\nexit 127\n")
        (folder / name).chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(folder), prepend=os.pathsep)
        yield


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """No command that a test runs may listen where other machines can reach it."""
    create_server = socket.create_server

    def checked(address, **options):
        if address[0] not in ("127.0.0.1", "localhost", "::1"):
            raise OSError(errno.EACCES, "tests listen on loopback only")
        return create_server(address, **options)

    monkeypatch.setattr(socket, "create_server", checked)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def driftgate(capsys):
    """Run the real command in this process."""

    def invoke(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return invoke


@pytest.fixture(scope="session")
def shared():
    """Third-party data that is measured in place and never committed."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the third-party data sets are not at ../shared")
    return folder


@pytest.fixture
def no_entailment_model(monkeypatch):
    def unavailable(*_):
        raise EmbeddingUnavailableError("the entailment model could not be loaded")

    for name in ("infer", "infer_cached", "require"):
        monkeypatch.setattr(entailment, name, unavailable)


@pytest.fixture
def database(db_path):
    with open_database(db_path, create=True) as opened:
        yield opened
