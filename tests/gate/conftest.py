import pytest

from evaluator.store.database import open_database


@pytest.fixture
def database(db_path):
    with open_database(db_path, create=True) as opened:
        yield opened
