import shutil

import pytest

from dashboard.launch import LaunchOptions
from evaluator.exchange import recorded
from tests.support.browser import chromium, new_context
from tests.support.synthetic_sweeps import drifting_sweep


@pytest.fixture(autouse=True)
def recording(tmp_path, monkeypatch):
    """Where the recorded experiment is looked for. Nothing is there until a test writes it."""
    path = tmp_path / "experiment.jsonl.gz"
    monkeypatch.setattr(recorded, "recording_path", lambda: path)
    monkeypatch.setattr(recorded, "cache_folder", lambda: tmp_path / "cache")
    return path


@pytest.fixture
def launch(db_path):
    return LaunchOptions(db_path)


@pytest.fixture(scope="session")
def _labelled_database(tmp_path_factory):
    path = tmp_path_factory.mktemp("labelled") / "labelled.db"
    drifting_sweep(path, "main", 60, ["alpha", "beta"])
    return path


@pytest.fixture
def labelled(_labelled_database, db_path):
    """The sweep `main`: 60 labelled crashes, 10 answers each from `alpha` and from `beta`."""
    shutil.copy(_labelled_database, db_path)
    return LaunchOptions(db_path)


@pytest.fixture(scope="module")
def browser():
    """Closed with each module: a running Playwright keeps other tests from starting a loop."""
    with chromium() as opened:
        yield opened


@pytest.fixture
def page(browser):
    with new_context(browser) as context:
        yield context.new_page()
