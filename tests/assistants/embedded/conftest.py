import pytest

from tests.support.tiny_model import write_tiny_model


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    monkeypatch.setenv("DRIFTGATE_THREADS", "1")


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    return write_tiny_model(tmp_path_factory.mktemp("tiny"))
